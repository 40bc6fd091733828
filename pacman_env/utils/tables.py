"""Plain-text tables for terminals and notebooks."""

import unicodedata
from collections.abc import Sequence


def format_text_table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Format rows as aligned columns, two spaces apart.

    Args:
        rows: The cells of each row, including the header row if there is one.
        alignments: One character per column: `<` aligns it left, and `>` aligns it right.

    Returns:
        One line per row, without trailing spaces or a final newline.

    Raises:
        ValueError: If a row does not have one cell per character of `alignments`.
    """
    widths = [max(map(_get_display_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [_pad_cell(*column) for column in zip(row, widths, alignments, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _pad_cell(cell: str, width: int, alignment: str) -> str:
    padding = " " * (width - _get_display_width(cell))
    return cell + padding if alignment == "<" else padding + cell


def _get_display_width(text: str) -> int:
    """Count terminal columns: 2 for an East Asian wide character, and 0 for a combining mark."""
    spacing_characters = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in spacing_characters)
