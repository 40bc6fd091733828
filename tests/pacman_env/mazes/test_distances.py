"""The distance lookups, checked against a breadth-first search."""

import numpy as np
import pytest

from pacman_env.compiled.jit import kernel
from pacman_env.mazes.distances import get_path_distance, get_route_distance
from pacman_env.mazes.tables import load_mazes
from tests.helpers.commands import SMALL_MAZE
from tests.helpers.mazes import MazeOracle, draw_lattice


@kernel
def _fill_distances(mazes, node, move, path_distances, route_distances):
    edge = mazes[0].edges[node, move]
    for target in range(len(path_distances)):
        path_distances[target] = get_path_distance(mazes[0], node, target)
        route_distances[target] = get_route_distance(mazes[0], edge.corridor, edge.steps_left, target)


@pytest.mark.parametrize("source", ["3", "4", SMALL_MAZE, draw_lattice(4, 2)], ids=["3", "4", "small", "lattice"])
def test_distances_match_a_search(source):
    (graph,), mazes = load_mazes((source,))
    oracle = MazeOracle(graph)
    path_distances, route_distances = np.zeros((2, len(graph.points)), int)
    for nodes, moves in graph.corridors[::7]:
        offset = len(moves) // 2
        node = nodes[offset]
        move = moves[offset]
        _fill_distances(mazes, node, move, path_distances, route_distances)
        assert dict(enumerate(path_distances.tolist())) == oracle.compute_path_distances(node)
        expected = oracle.compute_steps(node, move)
        nodes_behind = set(nodes[: offset + 1])
        for target in set(range(len(graph.points))) - nodes_behind:
            assert route_distances[target] == expected[target]
