"""Create, encode and save Matplotlib figures, without pyplot or a display."""

import html
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from pacman_env.utils.commands import FIGURE_FORMATS
from pacman_env.utils.errors import validate_choice
from pacman_env.utils.files import AnyPath, write_file
from pacman_env.utils.pages import encode_data_url

# Without dates, versions or random ids, equal figures produce equal files.
_METADATA: dict[str, Any] = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_RC_PARAMS: Any = {"svg.hashsalt": "figure", "pdf.fonttype": 42}  # 42 is TrueType; journals reject Type 3 fonts


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:  # a notebook displays a plain Figure only after pyplot has been used
        return encode_figure(self)


def make_figure(row_count: int, column_count: int, width: float = 4.2, height: float = 3.5) -> tuple[Figure, list[Any]]:
    """Create a figure with a grid of subplots.

    Args:
        row_count: The number of rows of subplots.
        column_count: The number of columns of subplots.
        width: The width of each subplot, in inches.
        height: The height of each subplot, in inches.

    Returns:
        The figure, and its axes in row-major order.
    """
    figure = _NotebookFigure((width * column_count, height * row_count), dpi=110, layout="constrained")
    axes_grid = figure.subplots(row_count, column_count, squeeze=False)
    return figure, list(axes_grid.ravel())


def validate_figure_format(file_format: str) -> str:
    """Return `file_format` in lowercase. Raises `InputError` unless it is png, svg or pdf."""
    return validate_choice(file_format, FIGURE_FORMATS, "figure format")


def encode_figure(figure: Figure, file_format: str = "png") -> bytes:
    """Return `figure` as the content of a file. Raises `InputError` unless `file_format` is png, svg or pdf."""
    file_format = validate_figure_format(file_format)
    buffer = io.BytesIO()
    with matplotlib.rc_context(_RC_PARAMS):
        figure.savefig(buffer, format=file_format, metadata=_METADATA[file_format])
    return buffer.getvalue()


def save_figure(figure: Figure, path: AnyPath) -> None:
    """Write a figure atomically. Equal figures produce equal files.

    Args:
        figure: A Matplotlib figure.
        path: The output file, which is replaced if it exists. Its suffix selects the format.

    Raises:
        InputError: If the suffix is not `.png`, `.svg` or `.pdf`.
        OSError: If the file cannot be written.
    """
    file_format = Path(path).suffix.removeprefix(".")
    write_file(path, encode_figure(figure, file_format))


def render_notebook_summary(lines: Iterable[str], figure: Figure) -> str:
    """Return the HTML for a `_repr_html_` method: `lines` as plain text, above `figure` as an embedded PNG."""
    text = html.escape("\n".join(lines))
    image_url = encode_data_url(encode_figure(figure), "image/png")
    return f'<pre>{text}</pre><img src="{image_url}" alt="a figure of these results" style="max-width:100%">'


def escape_mathtext(label: str) -> str:
    """Escape the dollar signs in a user's `label`, a pair of which Matplotlib would parse as mathtext."""
    return label.replace("$", r"\$")
