"""Parsing of the two text formats."""

from textwrap import indent

import pytest

from pacman_env.mazes.graph import maze_graph
from pacman_env.mazes.grid import inline_maze_files
from pacman_env.mazes.tables import load_mazes
from pacman_env.utils.errors import InputError
from tests.helpers.commands import SMALL_MAZE
from tests.helpers.mazes import PEN_MAZE

TUNNEL_ROW = "-.......-"  # of SMALL_MAZE


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n; a comment, façade\n\n" + text.replace("\n", "  \n\n"),
        lambda text: indent(text, "    "),
        lambda text: text.swapcase().rstrip(),
        lambda text: text.replace("-\n", "\n").replace("-", " "),
    ],
    ids=["bom-and-crlf", "comments-and-blank-lines", "indented", "swapped-case", "spaces"],
)
def test_formatting_does_not_change_a_maze(reformat, tmp_path):
    path = tmp_path / "maze.txt"
    path.write_bytes(reformat(SMALL_MAZE).encode())
    (actual, expected), _ = load_mazes((str(path), SMALL_MAZE))
    for field in ("points", "corridors", "pills", "power_pills", "start", "lair_exit"):
        assert getattr(actual, field) == getattr(expected, field)


def test_berkeley_layout_is_translated_cell_by_cell():
    graph = maze_graph(PEN_MAZE)
    assert graph.grid.rows == [
        "#############",
        "#O....#G--G##",
        "#.###.##--###",
        "#...........#",
        "#.####.####.#",
        "#..###P##...#",
        "#############",
    ]
    assert (graph.junction_count, graph.dead_end_count, len(graph.pills), len(graph.power_pills)) == (9, 5, 25, 1)


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "   \n  \n").rstrip(),
        lambda text: indent(text.swapcase(), "  "),
        lambda text: text.replace("G  G%%", "2  1%"),
    ],
    ids=["bom-and-crlf", "blank-lines", "indented-and-swapped-case", "numbered-ghosts"],
)
def test_formatting_does_not_change_a_berkeley_layout(reformat, tmp_path):
    path = tmp_path / "pen.lay"
    path.write_bytes(reformat(PEN_MAZE).encode())
    (drawing,) = inline_maze_files([str(path)])
    assert maze_graph(drawing).grid.rows == maze_graph(PEN_MAZE).grid.rows


@pytest.mark.parametrize(
    "reformat",
    [str, lambda text: text.replace("\n", "\r\n"), lambda text: indent(text, "\t", bool)],
    ids=["unchanged", "crlf", "tab-indented"],
)
def test_row_of_spaces_is_a_corridor(reformat):
    with_spaces = reformat(SMALL_MAZE.replace(TUNNEL_ROW, " " * 9))
    with_dashes = SMALL_MAZE.replace(TUNNEL_ROW, "-" * 9)
    (inlined,) = inline_maze_files([with_spaces])
    (actual, actual_inlined, expected), _ = load_mazes((with_spaces, inlined, with_dashes))
    assert actual.grid.height == 7
    assert actual.grid.rows == expected.grid.rows
    assert actual_inlined.grid.rows == expected.grid.rows


@pytest.mark.parametrize("line", ["   ", " " * 9 + "; a comment"])
def test_ambiguous_line_of_spaces_is_rejected_only_inside_the_maze(line):
    with pytest.raises(InputError, match="line 4, column 1: these spaces may be a row of corridor or a blank line"):
        load_mazes((SMALL_MAZE.replace(TUNNEL_ROW, line),))
    (graph,), _ = load_mazes((f"{line}\n{SMALL_MAZE}{line}\n",))
    assert graph.grid.height == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%%%%%\n%P.#%\n%%%%%\n", "line 2, column 4: unknown symbol '#'; a Berkeley layout has"),
        (SMALL_MAZE.replace("o#", "%#"), "line 6, column 8: unknown symbol '%'; expected #"),
        (SMALL_MAZE.replace("o#", "x#"), "line 6, column 8: unknown symbol 'X'"),
        (SMALL_MAZE + "shift row 1 column 1 up 1\n", "line 8, column 1: there is no corridor"),
        (SMALL_MAZE + "shift it\n", "line 8, column 1: expected a shift"),
        ("#" * 500 + "\n", "line 1, column 129: the maze is over the limit"),
        ("\n", "empty"),
    ],
    ids=["berkeley-symbol", "berkeley-wall", "symbol", "shifted-wall", "shift-syntax", "too-wide", "empty"],
)
def test_invalid_text_is_rejected_with_its_location(text, message):
    with pytest.raises(InputError, match=message):
        load_mazes((text,))
