"""The mazes named `random:SEED`."""

import hashlib

import numpy as np
import pytest

from pacman_env.mazes import generate_maze, maze_graph


@pytest.mark.parametrize(
    ("seeds", "expected_digest"),
    [
        ([0], "e146054973b6b6f1"),
        ([7], "fb4658910cee9270"),
        ([10**17], "88ec2452f3c07ea4"),
        (range(1_000, 1_200), "ce35c0000812e364"),
    ],
)
def test_maze_of_a_seed_is_stable(seeds, expected_digest):
    """Replays and runs store only the seed."""
    drawings = "".join(map(generate_maze, seeds))
    assert hashlib.sha256(drawings.encode()).hexdigest()[:16] == expected_digest


@pytest.mark.parametrize("seed", range(12))
def test_generated_maze_has_the_properties_of_an_arcade_maze(seed):
    graph = maze_graph(generate_maze(seed))
    rows = graph.grid.rows
    assert rows == generate_maze(seed).split(), "unreachable cells were turned into walls"
    assert rows == [row[::-1] for row in rows]
    assert (graph.grid.width, graph.grid.height) == (28, 31)
    assert graph.dead_end_count == 0
    assert len(graph.power_pills) == 4
    assert 200 <= len(graph.pills) <= 250
    assert any(row[0] == "-" for row in rows), "there is no tunnel"
    assert len(graph.grid.find_cells("L")) == 18
    is_corridor = np.isin([list(row) for row in rows], list("#L"), invert=True)
    is_open_square = is_corridor[1:, 1:] & is_corridor[:-1, 1:] & is_corridor[1:, :-1] & is_corridor[:-1, :-1]
    assert not is_open_square.any()
