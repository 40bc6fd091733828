"""Images of elites, singly or as a gallery."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw

from evolution.qd.archives.elite_store import EMPTY
from evolution.qd.domain import Domain
from evolution.qd.elite_map import EliteMap
from evolution.qd.figures.layout import Layout
from evolution.qd.genome_space import GenomeSpace
from evolution.qd.guards import get_display_name, wrap_with_copies
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POSITIVE_COLOR = "#d9730d"
NEGATIVE_COLOR = "#2069c9"
SKETCH_MARGIN = 0.06  # as a fraction of the image's size
_SUPERSAMPLING = 2  # antialiases a sketch's lines
_PIXELS_PER_INCH = 110
_TILE_SIZE = 112  # pixels
_TILE_GAP = 4  # pixels
_CAPTION_HEIGHT = 28  # pixels
_MAX_CAPTION_LENGTH = 17  # characters
_MAX_REGIONS_PER_AXIS = 12
_NAMED_CELL_COLUMNS = 10
_MAX_NAMED_CELLS = 60


def render_picture(domain: Domain, genome: Any, size: int) -> Array | None:
    """Call `domain.picture`, and convert its result.

    Args:
        domain: The domain.
        genome: One of its genomes.
        size: The width and height, in pixels.

    Returns:
        RGB bytes of shape (size, size, 3), or None if the domain has no picture of `genome`.

    Raises:
        InputError: The result is not an image.
    """
    raw_picture = wrap_with_copies(domain.picture)(genome, size)
    if raw_picture is None:
        return None
    picture = np.asarray(raw_picture)
    has_image_shape = picture.size and picture.ndim > 1 and picture.shape[2:] in ((), (3,), (4,))
    is_integer = picture.dtype.kind in "iu"
    max_value = 255 if is_integer else 1
    if not (has_image_shape and picture.dtype.kind in "biuf" and 0 <= picture.min() <= picture.max() <= max_value):
        raise InputError(
            f"{get_display_name(domain.picture)} must return an RGB image of bytes, or of floats from 0 to 1, "
            f"not {picture.dtype} of shape {picture.shape}"
        )
    if not is_integer:
        picture = picture * 255 + 0.5
    image = Image.fromarray(picture.astype(np.uint8)).convert("RGB")
    return np.asarray(image.resize((size, size), Image.Resampling.NEAREST))


def get_sketch_lines(domain: Domain, genome: Any) -> Array:
    """Return `domain.sketch(genome)` as an array of shape (line_count, 5).

    Raises:
        InputError: The result is not a list of lines.
    """
    raw_lines = wrap_with_copies(domain.sketch)(genome)
    try:
        return np.array(raw_lines, float).reshape(len(raw_lines), 5)
    except TypeError, ValueError:
        raise InputError(
            f"{get_display_name(domain.sketch)} must return a list of lines (x1, y1, x2, y2, weight), "
            f"not {' '.join(repr(raw_lines).split()):.60}"
        ) from None


def picture_of(domain: Domain, genome: Any, size: int) -> Array:
    """Render a genome with the domain's `picture`, or else its `sketch`.

    Args:
        domain: The domain.
        genome: One of its genomes.
        size: The width and height, in pixels.

    Returns:
        RGB bytes of shape (size, size, 3).

    Raises:
        InputError: The domain has neither a picture nor a sketch of `genome`.
    """
    picture = render_picture(domain, genome, size)
    if picture is not None:
        return picture
    image = Image.new("RGB", (_SUPERSAMPLING * size, _SUPERSAMPLING * size), "white")
    line_width = max(2, size // 128)
    for x1, y1, x2, y2, weight in _require_sketch_lines(domain, genome):
        endpoints = SKETCH_MARGIN + np.array([x1, 1 - y1, x2, 1 - y2]) * (1 - 2 * SKETCH_MARGIN)
        ImageDraw.Draw(image).line((endpoints * _SUPERSAMPLING * size).tolist(), _get_line_color(weight), line_width)
    return np.asarray(image.reduce(_SUPERSAMPLING))


def genome_figure(domain: Domain, genome: Any, size: int = 480) -> Figure:
    """Plot a genome as `picture_of` renders it, but with a sketch as vector graphics.

    Args:
        domain: The domain.
        genome: One of its genomes.
        size: The width and height, in pixels.

    Returns:
        A matplotlib figure.

    Raises:
        InputError: The domain has neither a picture nor a sketch of `genome`.
    """
    from pacman_env.utils.figures import make_figure

    size_in_inches = size / _PIXELS_PER_INCH
    figure, (axes,) = make_figure(1, 1, size_in_inches, size_in_inches)
    picture = render_picture(domain, genome, size)
    if picture is not None:
        axes.imshow(picture, interpolation="none")
    else:
        for x1, y1, x2, y2, weight in _require_sketch_lines(domain, genome):
            axes.plot((x1, x2), (y1, y2), color=_get_line_color(weight))
        limits = (-SKETCH_MARGIN, 1 + SKETCH_MARGIN)
        axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.set_axis_off()
    return figure


def gallery(domain: Domain, elite_map: EliteMap) -> Figure:
    """Plot the picture of the best elite in each region of a map, or of the 60 best elites if the cells have names.

    Args:
        domain: The domain, which should define `picture`.
        elite_map: A map of that domain.

    Returns:
        A matplotlib figure, in which the regions are arranged as in the heat map.
    """
    from pacman_env.utils.figures import escape_mathtext, make_figure

    if elite_map.header.cell_names:
        rows = _arrange_by_score(elite_map.elites.scores)
        x_label = y_label = ""
    else:
        layout = Layout(elite_map)
        rows = _find_best_per_region(_drop_empty_lines(layout.rows[::-1]), elite_map.elites.scores)
        x_label = layout.x_axis.label
        y_label = layout.y_axis.label
    genomes = elite_map.decode_genomes(GenomeSpace(domain))
    x_stride = _TILE_SIZE + _TILE_GAP
    y_stride = _TILE_SIZE + _CAPTION_HEIGHT + _TILE_GAP
    width = rows.shape[1] * x_stride
    height = max(rows.shape[0], 1) * y_stride
    mosaic = np.full((height, width, 3), 255, np.uint8)
    figure, (axes,) = make_figure(1, 1, max(width / _PIXELS_PER_INCH + 0.3, 4), height / _PIXELS_PER_INCH + 0.6)
    for (y, x), row in np.ndenumerate(rows):
        if row == EMPTY:
            continue
        left = x * x_stride
        top = y * y_stride
        picture = render_picture(domain, genomes[row], _TILE_SIZE)
        if picture is not None:
            mosaic[top : top + _TILE_SIZE, left : left + _TILE_SIZE] = picture
        caption = escape_mathtext(_format_caption(elite_map, row))
        axes.text(left, top + _TILE_SIZE + 2, caption, va="top", size=7, in_layout=False)
    axes.imshow(mosaic)
    axes.set(xticks=[], yticks=[], xlabel=escape_mathtext(x_label), ylabel=escape_mathtext(y_label), frame_on=False)
    axes.set_title(escape_mathtext(f"Elites, each with its {elite_map.header.score_name}"))
    return figure


def _require_sketch_lines(domain: Domain, genome: Any) -> Array:
    lines = get_sketch_lines(domain, genome)
    if not len(lines):
        raise InputError(f"the domain {type(domain).__name__} has no picture or sketch of this elite")
    return lines


def _get_line_color(weight: float) -> str:
    return POSITIVE_COLOR if weight > 0 else NEGATIVE_COLOR


def _format_caption(elite_map: EliteMap, row: int) -> str:
    cell = elite_map.cells[row]
    cell_names = elite_map.header.cell_names
    label = cell_names[cell][:_MAX_CAPTION_LENGTH] if cell_names else f"cell {cell}"
    score = elite_map.elites.scores[row]
    score_text = f"{score:,.0f}" if 1e3 <= abs(score) < 1e9 else f"{score:.3g}"
    return f"{label}\n{score_text}"


def _arrange_by_score(scores: Array) -> Array:
    """Return a matrix with the rows of the best elites in reading order, padded with `EMPTY`."""
    best_rows = np.argsort(-scores, kind="stable")[:_MAX_NAMED_CELLS]
    padding = [EMPTY] * (-len(best_rows) % _NAMED_CELL_COLUMNS)
    return np.append(best_rows, padding).astype(int).reshape(-1, _NAMED_CELL_COLUMNS)


def _drop_empty_lines(rows: Array) -> Array:
    """Return `rows` without its horizontal and vertical lines that contain no elite."""
    is_filled = rows != EMPTY
    if not is_filled.any():
        return rows
    return rows[np.ix_(is_filled.any(axis=1), is_filled.any(axis=0))]


def _find_best_per_region(rows: Array, scores: Array) -> Array:
    """Downsample `rows` to the row of the best elite in each rectangular region."""
    y_bands, x_bands = (np.array_split(np.arange(length), min(length, _MAX_REGIONS_PER_AXIS)) for length in rows.shape)
    padded_scores = np.append(scores, -math.inf)  # `EMPTY` indexes the last entry
    best_rows = np.empty((len(y_bands), len(x_bands)), int)
    for y, x in np.ndindex(len(y_bands), len(x_bands)):
        region = rows[np.ix_(y_bands[y], x_bands[x])].ravel()
        best_rows[y, x] = region[padded_scores[region].argmax()]
    return best_rows
