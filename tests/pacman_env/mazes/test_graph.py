"""The graph of a maze: its size, its lair exit, and the mazes that are rejected as unplayable."""

import pytest

from pacman_env.mazes.graph import maze_graph
from pacman_env.mazes.symbols import CELL_UNITS
from pacman_env.mazes.tables import load_mazes
from pacman_env.options import ARCADE_MAZES
from pacman_env.utils.errors import InputError
from tests.helpers.commands import SMALL_MAZE
from tests.helpers.mazes import LINE_MAZE, LOOP_MAZE, PEN_MAZE, draw_lattice, draw_open_area

LAIR_EXIT_CASES = {
    "one-marker": (LINE_MAZE, (6, 1)),
    "farthest-marker": (PEN_MAZE, (10, 1)),
    "farthest-numbered-marker": (LINE_MAZE.replace("P..o.G", "P3.4.."), (4, 1)),
    "midpoint-of-adjacent-markers": (LINE_MAZE.replace(".G", "GG"), (5.5, 1)),
    "farthest-cell-without-a-marker": (LOOP_MAZE.replace("G", "."), (4, 3)),
    "nearest-cell-to-a-sealed-marker": ("%%%%%%%\n%P....%\n%%%%%%%\n%% G %%\n%%%%%%%\n", (3, 1)),
    "native-format": (SMALL_MAZE.replace("#o..G", "#G..G"), (1, 1)),
}
UNPLAYABLE_CASES = {
    "no-start": (SMALL_MAZE.replace("P", "."), "line 1, column 1: the maze has no start"),
    "no-lair-exit": (SMALL_MAZE.replace("G", "."), "no lair exit"),
    "two-starts": (SMALL_MAZE.replace("#o..G", "#P..G"), "line 6, column 5: a second start"),
    "unreachable-pill": (SMALL_MAZE + "###.#####\n#########\n", "line 8, column 4: unreachable pill"),
    "unreachable-power-pill": (SMALL_MAZE + "###o#####\n#########\n", "line 8, column 4: unreachable pill"),
    "unreachable-berkeley-pill": ("%%%%%\n%P%.%\n%%%%%\n", "line 2, column 4: unreachable pill"),
    "one-cell": ("%%%\n%P%\n%%%\n", "no pills"),
    "only-power-pills": (SMALL_MAZE.replace(".", "-"), "no pills"),
    "junction-limit": (draw_open_area(33, 32), r"line \d+, column \d+: the maze is over the limit of 1,024 junctions"),
    "node-limit-room": (draw_open_area(126, 126), r"line \d+, column \d+: the maze is over the limit of 8,000 nodes"),
    "node-limit-lattice": (draw_lattice(13, 9), r"line \d+, column \d+: the maze is over the limit of 8,000 nodes"),
}


def test_arcade_mazes_have_the_published_sizes():
    graphs, _ = load_mazes(ARCADE_MAZES)
    sizes = [(len(graph.points), graph.junction_count, len(graph.pills), len(graph.power_pills)) for graph in graphs]
    assert sizes == [(1292, 38, 220, 4), (1318, 36, 240, 4), (1379, 44, 238, 4), (1308, 40, 234, 4)]
    assert {graph.points[graph.start] for graph in graphs} == {(54, 92)}
    assert {graph.points[graph.lair_exit] for graph in graphs} == {(54, 44)}


@pytest.mark.parametrize(("text", "expected_cell"), LAIR_EXIT_CASES.values(), ids=LAIR_EXIT_CASES)
def test_ghost_markers_determine_one_lair_exit(text, expected_cell):
    graph = maze_graph(text)
    x, y = graph.points[graph.lair_exit]
    assert (x / CELL_UNITS, y / CELL_UNITS) == expected_cell


def test_sealed_ghost_marker_becomes_the_lair_and_other_sealed_cells_become_walls():
    rows = maze_graph("%%%%%%%%\n%P.....%\n%%%%%%%%\n% % G %%\n%%%%%%%%\n").grid.rows
    assert rows[3] == "###LLL##"


@pytest.mark.parametrize(("text", "message"), UNPLAYABLE_CASES.values(), ids=UNPLAYABLE_CASES)
def test_unplayable_maze_is_rejected_with_its_location(text, message):
    with pytest.raises(InputError, match=message):
        load_mazes((text,))
