"""A report as one self-contained page, with its figures and tables as files beside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from evolution.runs.directory import write_table
from pacman_env.utils.commands import FIGURE_FORMATS
from pacman_env.utils.figures import encode_figure
from pacman_env.utils.files import write_file
from pacman_env.utils.pages import render_page
from pacman_env.utils.tables import format_text_table

PAGE = "report.html"
Table = list[dict[str, Any]]

_TEMPLATE = Path(__file__).with_name("report.html")
_MAX_ROWS_SHOWN = 60
_FILE_MARKER = re.compile(r'<div id="([\w-]+\.\w+)">')  # how a page lists the files that were written with it


@dataclass
class Section:
    """A part of the page, omitted if it is empty. The keys of `figures` and `tables` are their files' stems."""

    title: str
    text: str
    figures: Mapping[str, Figure] = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)


def write_page(
    report_directory: Path, title: str, paragraphs: Sequence[str], sections: Sequence[Section], format: str = "png"
) -> Path:
    """Write the page, its tables and its figures, and delete the files that only an earlier report had.

    Args:
        report_directory: The directory for all the files.
        title: The page's title.
        paragraphs: The text above the first section.
        sections: The sections, in order.
        format: The format of the figure files. The page itself embeds them as PNG.

    Returns:
        The path of the page.
    """
    page_path = report_directory / PAGE
    previous_page = page_path.read_text("utf-8", "replace") if page_path.exists() else ""
    previous_files = set(_FILE_MARKER.findall(previous_page))
    images = {}
    written_files = []
    for section in sections:
        for name, figure in section.figures.items():
            images[name] = encode_figure(figure)
            written_files += _write_figure(report_directory, name, figure, images[name], format)
        for name, rows in section.tables.items():
            previous_files.add(f"{name}.csv")
            if rows:
                write_table(report_directory / f"{name}.csv", rows)
                written_files.append(f"{name}.csv")
    for file_name in previous_files.difference(written_files):
        (report_directory / file_name).unlink(missing_ok=True)
    page = render_page(
        _TEMPLATE,
        title=title,
        paragraphs=paragraphs,
        sections=[section for section in sections if section.figures or any(section.tables.values())],
        images=images,
        written_files=written_files,
        max_rows=_MAX_ROWS_SHOWN,
        format_cell=_format_cell,
    )
    write_file(page_path, page)
    return page_path


def format_table(rows: Table) -> str:
    """Format `rows` as a text table with their keys as the header. Text is aligned left, and other values right."""
    cells = [[_format_cell(value) for value in row.values()] for row in rows]
    alignments = "".join("<" if isinstance(value, str) else ">" for value in rows[0].values())
    return format_text_table([list(rows[0]), *cells], alignments)


def _write_figure(report_directory: Path, name: str, figure: Figure, png: bytes, requested_format: str) -> list[str]:
    """Write a figure in `requested_format` and in every format that it already has. Return the file names."""
    file_names = []
    for format in FIGURE_FORMATS:
        path = report_directory / f"{name}.{format}"
        if format == requested_format or path.exists():
            write_file(path, png if format == "png" else encode_figure(figure, format))
            file_names.append(path.name)
    return file_names


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.3g}"
    return "" if value is None else str(value)
