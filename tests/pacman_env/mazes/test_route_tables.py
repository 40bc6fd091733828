"""The algorithms for large mazes produce the same route tables as those for small mazes."""

import numpy as np
import pytest

from pacman_env.mazes import route_tables
from pacman_env.mazes.tables import load_mazes


@pytest.mark.parametrize("diagonal", [0, route_tables.UNREACHABLE])
def test_dijkstra_and_floyd_warshall_agree(diagonal, monkeypatch):
    rng = np.random.default_rng(0)
    edge_lengths = np.where(rng.random((60, 60)) < 0.04, rng.integers(1, 30, (60, 60)), route_tables.UNREACHABLE)
    np.fill_diagonal(edge_lengths, diagonal)
    expected = route_tables.compute_shortest_walks(edge_lengths)
    monkeypatch.setattr(route_tables, "_MAX_DENSE_VERTICES", 0)
    monkeypatch.setattr(route_tables, "_CHUNK_ENTRIES", 500)
    assert (expected == route_tables.UNREACHABLE).any()
    assert route_tables.compute_shortest_walks(edge_lengths).tolist() == expected.tolist()


def test_tables_do_not_depend_on_the_chunk_size(monkeypatch):
    _, expected = load_mazes(("2",))
    monkeypatch.setattr(route_tables, "_CHUNK_ENTRIES", 5_000)
    _, actual = load_mazes(("2", "3"))
    assert (actual[0]["routes"] == expected[0]["routes"]).all()
    pill_count = expected[0]["pill_count"]
    assert (actual[0]["pill_order"][:, :pill_count] == expected[0]["pill_order"][:, :pill_count]).all()
