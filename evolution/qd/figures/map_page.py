"""The map as a self-contained HTML page, on which a click on a cell shows its elite."""

import io
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from matplotlib import colormaps
from PIL import Image

from evolution.qd.domain import Domain, has_override
from evolution.qd.elite_map import EliteMap
from evolution.qd.figures.layout import Layout
from evolution.qd.figures.pictures import (
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    SKETCH_MARGIN,
    get_sketch_lines,
    render_picture,
)
from evolution.qd.figures.plots import COLORMAP, compute_color_range
from evolution.qd.genome_space import GenomeSpace
from evolution.qd.solutions import NO_PARENT
from pacman_env.utils.pages import encode_data_url, render_page

# Beyond these counts the page would load too slowly, so it omits that detail, which `evolution.elite` still exports.
MAX_PICTURES = 2_000
MAX_SKETCHES = 20_000
MAX_ANCESTORS = 400_000
_THUMBNAIL_SIZE = 160  # pixels
_MAX_DISPLAYED_GENES = 40
_MAX_DISPLAYED_CHARACTERS = 300
_SKETCH_SCALE = 255  # a coordinate is stored as one byte
_COLOR_COUNT = 64


def render_map_page(domain: Domain, elite_map: EliteMap) -> str:
    """Return the HTML of the page for `elite_map`, with the pictures or sketches that `domain` draws."""
    genomes = elite_map.decode_genomes(GenomeSpace(domain))
    header = elite_map.header
    elites = elite_map.elites
    layout = Layout(elite_map)
    is_detailed = elites.size <= MAX_SKETCHES
    has_pictures = has_override(domain, "picture") and elites.size <= MAX_PICTURES
    data = {
        "scoreName": header.score_name,
        "featureNames": [] if header.cell_names else [feature.name for feature in header.features],
        "cellNames": header.cell_names,
        "axes": [layout.x_axis._asdict(), layout.y_axis._asdict()],
        "layout": layout.rows.tolist(),
        "range": compute_color_range([elite_map]),
        "colors": colormaps[COLORMAP](np.linspace(0, 1, _COLOR_COUNT), bytes=True)[:, :3].tolist(),
        "cells": elite_map.cells.tolist(),
        "scores": elites.scores.tolist(),
        "features": elites.features.round(5).tolist(),
        "pictures": [_encode_thumbnail(domain, genome) for genome in genomes] if has_pictures else [],
        "sketches": [_encode_sketch(domain, genome) for genome in genomes] if is_detailed else [],
        "sketchStyle": {"colors": (NEGATIVE_COLOR, POSITIVE_COLOR), "margin": SKETCH_MARGIN, "scale": _SKETCH_SCALE},
        "genomes": [_summarize_genome(genome) for genome in genomes] if is_detailed else [],
        "ancestry": _encode_ancestry(elite_map, layout),
    }
    # Converting through msgspec turns the sketches' bytes into base64, and non-finite numbers into null.
    json_data = msgspec.json.decode(msgspec.json.encode(data))
    return render_page(Path(__file__).with_suffix(".html"), title=elite_map.title, data=json_data)


def _encode_thumbnail(domain: Domain, genome: Any) -> str:
    picture = render_picture(domain, genome, _THUMBNAIL_SIZE)
    if picture is None:
        return ""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=80)
    return encode_data_url(buffer.getvalue(), "image/jpeg")


def _encode_sketch(domain: Domain, genome: Any) -> bytes:
    """Return five bytes per line: x1, y1, x2, y2, and whether the weight is positive."""
    lines = get_sketch_lines(domain, genome)
    coordinates = lines[:, :4].clip(0, 1) * _SKETCH_SCALE + 0.5
    return np.column_stack([coordinates, lines[:, 4] > 0]).astype(np.uint8).tobytes()


def _summarize_genome(genome: Any) -> str:
    if not isinstance(genome, np.ndarray) or genome.dtype.kind not in "biuf":
        return repr(genome)[:_MAX_DISPLAYED_CHARACTERS]
    summary = " ".join(f"{gene:.3g}" for gene in genome.ravel()[:_MAX_DISPLAYED_GENES].tolist())
    return f"{summary} ..." if genome.size > _MAX_DISPLAYED_GENES else summary


def _encode_ancestry(elite_map: EliteMap, layout: Layout) -> dict[str, Any] | None:
    """Return the ancestry with row indices in place of ids, or None if it is too large."""
    ancestry = elite_map.ancestry
    if len(ancestry.ids) > MAX_ANCESTORS:
        return None
    parent_rows = np.searchsorted(ancestry.ids, ancestry.parents)
    return {
        "elites": np.searchsorted(ancestry.ids, elite_map.elites.ids).tolist(),
        "parents": np.where(ancestry.parents == NO_PARENT, -1, parent_rows).tolist(),
        "points": layout.to_coordinates(ancestry.features).round(3).tolist(),
    }
