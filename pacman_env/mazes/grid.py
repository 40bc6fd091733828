"""Read and parse the two text formats of a maze: the project's own, and the Berkeley Pacman projects' `.lay` files.

A *drawing* is the text of a maze. A *source* is a drawing, a path, an arcade maze's number, or `random:` and seeds.
"""

import re
import textwrap
import zlib
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pacman_env.directions import OFFSETS, Direction
from pacman_env.mazes.pools import is_generated, is_pool, parse_seeds
from pacman_env.mazes.symbols import CORRIDOR, EMPTY, LAIR, LAIR_EXIT, PILL, POWER_PILL, START, WALL
from pacman_env.options import ARCADE_MAZES, RULE_SETS
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import MEGABYTE, read_text

Cell = tuple[int, int]  # column, row

MAX_SIDE = 128  # in cells

_BERKELEY_WALL = "%"
_BERKELEY_SYMBOLS = {_BERKELEY_WALL: WALL, " ": EMPTY, PILL: PILL, POWER_PILL: POWER_PILL, START: START}
_BERKELEY_SYMBOLS |= dict.fromkeys("G1234", LAIR_EXIT)
_SHIFT = re.compile(
    r"SHIFT\s+ROW\s+(?P<row>\d{1,3})\s+COLUMN\s+(?P<column>\d{1,3})\s+"
    r"(?P<direction>UP|RIGHT|DOWN|LEFT)\s+(?P<steps>[12])"
)


@dataclass(frozen=True, repr=False)
class Grid:
    """The cells of a drawing.

    Attributes:
        rows: A string of cell symbols for each row.
        line_numbers: The 1-based line of each row in the text.
        indent: The number of characters that were removed from the start of each row.
        shifts: The (dx, dy) offset, in steps, of each cell in a shifted corridor.
        is_berkeley: Whether the text is a Berkeley layout.
    """

    rows: list[str]
    line_numbers: list[int]
    indent: int
    shifts: dict[Cell, tuple[int, int]]
    is_berkeley: bool = False

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.rows[0])

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.rows)

    def find_cells(self, symbols: str) -> list[Cell]:
        """Return the cells that contain any of `symbols`, in row-major order."""
        return [(x, y) for y, row in enumerate(self.rows) for x, symbol in enumerate(row) if symbol in symbols]

    def is_corridor(self, cell: Cell) -> bool:
        """Return whether `cell` is inside the grid and walkable."""
        x, y = cell
        return 0 <= x < self.width and 0 <= y < self.height and self.rows[y][x] in CORRIDOR

    def make_error(self, cell: Cell, message: str) -> InputError:
        """Return an error with `message`, prefixed by the line and column of `cell` in the text."""
        x, y = cell
        return InputError(f"line {self.line_numbers[y]}, column {self.indent + x + 1}: {message}")


def maze_text(source: str) -> str:
    """Return the drawing of a maze.

    Args:
        source: An arcade maze's number, a path, `random:SEED`, or a drawing, which is returned unchanged.

    Raises:
        InputError: If `source` is a pool, has an invalid seed, or names a file that cannot be read.
    """
    if "\n" in source:
        return source
    if is_pool(source):
        raise InputError(f"{source} is a pool of mazes; expected a single seed")
    if is_generated(source):
        from pacman_env.mazes.generator import generate_maze  # it imports NumPy

        return generate_maze(parse_seeds(source)[0])
    path = Path(__file__).with_name(f"{source}.txt") if source in ARCADE_MAZES else source
    return "\n".join(read_text(path, MEGABYTE).splitlines()) + "\n"


def is_maze_file(source: str) -> bool:
    """Return whether `source` is a path, as opposed to an arcade maze, generated mazes or a drawing."""
    return not (source in ARCADE_MAZES or "\n" in source or is_generated(source))


def inline_maze_files(sources: Sequence[str]) -> tuple[str, ...]:
    """Return `sources` with each path replaced by its drawing, so that stored files are self-contained.

    In each drawing, rows of spaces are replaced by dashes, because editors strip trailing whitespace.

    Raises:
        InputError: If a file cannot be read, or a line of spaces is ambiguous.
    """
    return tuple(
        _replace_space_rows(maze_text(source)) if is_maze_file(source) or "\n" in source else source
        for source in sources
    )


def validate_inline_mazes(sources: Sequence[str]) -> None:
    """Check maze `sources` that were read from a stored file.

    Raises:
        InputError: If a source is a path.
    """
    for source in sources:
        if is_maze_file(source):
            raise InputError(
                "a stored maze must be a drawing, an arcade maze's number or generated from a seed, "
                f"not {source!r:.200}"
            )


def migrate_mazes_from_v1(sources: Sequence[str], rules: object) -> tuple[str, ...]:
    """Return the current equivalent of the maze `sources` in a file of format version 1 with the rule set `rules`.

    In version 1, a line of spaces was always blank, and the list could have more mazes than the rule set has levels.
    """
    if rule_set := RULE_SETS.get(str(rules)):
        sources = sources[: rule_set.levels]
    return tuple(re.sub(r"(?m)^ +(?=;|\r?$)", "", source) if "\n" in source else source for source in sources)


def maze_name(source: str) -> str:
    """Return the display name of a maze.

    Args:
        source: An arcade maze's number, a path, `random:` and seeds, or a drawing.

    Returns:
        For a drawing, its size and checksum, such as `drawn-9x7-3fa2c1`. Otherwise `source` itself.

    Raises:
        InputError: If a drawing cannot be parsed.
    """
    if "\n" not in source:
        return source
    grid = parse_grid(source)
    content = repr((grid.rows, sorted(grid.shifts.items())))
    checksum = zlib.crc32(content.encode()) >> 8
    return f"drawn-{grid.width}x{grid.height}-{checksum:06x}"


def parse_grid(text: str) -> Grid:
    """Return the cells of the drawing `text`.

    Raises:
        InputError: If `text` is empty, too large or invalid. The message starts with the line and column.
    """
    lines = _get_content_lines(_replace_space_rows(text))
    row_lines = _select_row_lines(lines)
    if not row_lines:
        raise InputError("line 1, column 1: the maze is empty")
    indented_rows = list(row_lines.values())
    rows = textwrap.dedent("\n".join(indented_rows)).split("\n")
    grid = Grid(
        rows=rows[: MAX_SIDE + 1],
        line_numbers=list(row_lines),
        indent=len(indented_rows[0]) - len(rows[0]),
        shifts={},
        is_berkeley=_is_berkeley(row_lines),
    )
    _validate_symbols(grid)
    width = max(map(len, rows))
    if grid.is_berkeley:
        grid.rows[:] = _convert_berkeley_rows(rows, width)
    else:  # editors strip trailing spaces, so a short row is padded with corridor
        grid.rows[:] = [row.ljust(width).replace(" ", EMPTY) for row in rows]
    for line_number in sorted(lines.keys() - row_lines.keys()):
        _apply_shift(grid, line_number, lines[line_number].strip())
    return grid


def _is_berkeley(row_lines: dict[int, str]) -> bool:
    """Detect the format by the more frequent wall symbol, so that a stray one is reported as an unknown symbol."""
    text = "".join(row_lines.values())
    return text.count(_BERKELEY_WALL) > text.count(WALL)


def _convert_berkeley_rows(rows: list[str], width: int) -> list[str]:
    """Translate the symbols. Pad a short row with walls if it ends in one, and drop excess walls from a long row."""
    rows = ["".join(_BERKELEY_SYMBOLS[symbol] for symbol in row) for row in rows]
    content_width = max(len(row.rstrip(WALL)) for row in rows)
    width = min(width, content_width + 1)
    return [row.ljust(width, WALL if row.endswith(WALL) else EMPTY)[:width] for row in rows]


def _get_content_lines(text: str) -> dict[int, str]:
    """Return the non-blank lines by their 1-based number, in upper case and without comments."""
    lines = (line.partition(";")[0].rstrip().upper() for line in text.splitlines())
    return {line_number: line for line_number, line in enumerate(lines, 1) if line}


def _select_row_lines(lines: dict[int, str]) -> dict[int, str]:
    return {line_number: line for line_number, line in lines.items() if not line.lstrip().startswith("SHIFT")}


def _replace_space_rows(text: str) -> str:
    """Replace each full-width line of spaces between two rows by dashes. Raise `InputError` for an ambiguous one."""
    row_lines = _select_row_lines(_get_content_lines(text))
    if not row_lines or _is_berkeley(row_lines):
        return text
    margin = min((row[: len(row) - len(row.lstrip())] for row in row_lines.values()), key=len)
    full_width = max(map(len, row_lines.values()))
    row_line_numbers = list(row_lines)
    lines = text.splitlines(keepends=True)
    for line_number, line in enumerate(lines, 1):
        content, semicolon, _ = line.rstrip("\r\n").partition(";")
        is_all_spaces = len(content) > len(margin) and not content[len(margin) :].strip(" ")
        is_full_width = len(content) >= full_width
        if not is_all_spaces or (semicolon and not is_full_width):
            continue
        next_row_index = bisect(row_line_numbers, line_number)
        if is_full_width and not semicolon and 0 < next_row_index < len(row_line_numbers):
            lines[line_number - 1] = margin + EMPTY * (full_width - len(margin)) + line[len(content) :]
            continue
        adjacent_line_numbers = row_line_numbers[max(next_row_index - 1, 0) : next_row_index + 1]
        adjacent_rows = [row_lines[adjacent][len(margin) :] for adjacent in adjacent_line_numbers]
        if any(row.strip(WALL + LAIR) for row in adjacent_rows):
            raise InputError(
                f"line {line_number}, column 1: these spaces may be a row of corridor or a blank line; "
                f"draw the row with {EMPTY}, or delete them"
            )
    return "".join(lines)


def _validate_symbols(grid: Grid) -> None:
    if grid.is_berkeley:
        valid_symbols = "".join(_BERKELEY_SYMBOLS)
        hint = "a Berkeley layout has % . o P G 1 2 3 4 and spaces"
    else:
        valid_symbols = f"{WALL}{LAIR}{CORRIDOR} "
        hint = "expected # . o - P G L or a space"
    for y, row in enumerate(grid.rows):
        for x, symbol in enumerate(row):
            if max(x, y) >= MAX_SIDE:
                raise grid.make_error((x, y), f"the maze is over the limit of {MAX_SIDE} rows and {MAX_SIDE} columns")
            if symbol not in valid_symbols:
                raise grid.make_error((x, y), f"unknown symbol {symbol!r}; {hint}")


def _apply_shift(grid: Grid, line_number: int, line: str) -> None:
    """Parse a shift directive, and offset the straight corridor through its cell."""
    location = f"line {line_number}, column 1"
    match = _SHIFT.fullmatch(line)
    if not match:
        raise InputError(f"{location}: expected a shift of 1 or 2 steps, like 'shift row 13 column 7 right 1'")
    origin = (int(match["column"]) - 1, int(match["row"]) - 1)
    if not grid.is_corridor(origin):
        raise InputError(f"{location}: there is no corridor to shift in row {match['row']}, column {match['column']}")
    dx, dy = OFFSETS[Direction[match["direction"]]]
    if (dx and origin[0] in (0, grid.width - 1)) or (dy and origin[1] in (0, grid.height - 1)):
        raise InputError(f"{location}: a corridor that runs along the edge cannot be shifted")
    step_count = int(match["steps"])
    for sign in (1, -1):  # the corridor is perpendicular to the shift
        cell = origin
        while grid.is_corridor(cell):
            previous_dx, previous_dy = grid.shifts.get(cell, (0, 0))
            grid.shifts[cell] = (dx * step_count or previous_dx, dy * step_count or previous_dy)
            cell = (cell[0] + sign * dy, cell[1] + sign * dx)
