"""An agent's module-level state is reset between games."""

import pytest

from agents import evaluate, run_tournament

GAME_COUNT = 4
# Its moves depend on `visits`, so state from an earlier game would also change its scores.
EXPLORER = """\
import collections
obs_type = "state"
visits = collections.Counter()
def act(view):
    assert view.time > 0 or not visits
    visits[view.node] += 1
    return min(view.legal_moves, key=lambda move: visits[view.neighbour(view.node, move)])
"""


@pytest.fixture
def explorer_path(tmp_path):
    path = tmp_path / "explorer.py"
    path.write_text(EXPLORER, encoding="utf-8")
    return path


def compute_scores(agent, worker_count):
    return evaluate(agent, games=GAME_COUNT, workers=worker_count).per_game["score"].tolist()


def test_scores_do_not_depend_on_the_worker_count(explorer_path):
    assert compute_scores(explorer_path, worker_count=1) == compute_scores(explorer_path, worker_count=2)


def test_tournament_scores_match_evaluate(explorer_path, tmp_path):
    (standing,) = run_tournament(explorer_path, tmp_path / "board", games=GAME_COUNT, move_ms=10_000).agents
    assert standing.faults == {}
    assert standing.scores == compute_scores(explorer_path, worker_count=1)
