"""`evaluate` and its report."""

import json
import pickle
import re

import msgspec
import pytest

from agents import evaluate
from pacman_env import GameOptions, InputError
from replays import open_replay
from tests.helpers.commands import LURING_NETWORK, MULTITASK_NETWORK


def test_report_depends_on_the_seed_and_not_on_the_worker_count():
    serial = evaluate(LURING_NETWORK, games=40, workers=1)
    parallel = evaluate(LURING_NETWORK, games=40, workers=3)
    assert msgspec.structs.replace(parallel, seconds=serial.seconds) == serial
    assert evaluate(LURING_NETWORK, games=40, seed=1).mean_score != serial.mean_score


def test_built_in_agents_rank_as_expected():
    random, starter, example = (evaluate(name, games=200).mean_score for name in ("random", "starter", "example"))
    assert 0 < 10 * random < starter < example / 4


@pytest.mark.parametrize(
    ("name", "published_score"),
    [
        pytest.param("champion", 20_500, marks=pytest.mark.slow),
        ("champion-blended", 20_500),
        pytest.param("champion-interleaved", 25_700, marks=pytest.mark.slow),
    ],
)
def test_shipped_champion_beats_the_published_score(name, published_score):
    report = evaluate(name, games=200, seed=101)
    assert report.mean_score - report.margin_95 > published_score


def test_only_blended_games_have_blended_ticks():
    interleaved = evaluate(MULTITASK_NETWORK, GameOptions(mode="interleaved"), games=50)
    blended = evaluate(MULTITASK_NETWORK, GameOptions(mode="blended"), games=50)
    assert interleaved.blended_share == 0
    assert blended.blended_share > 0
    assert 0 < interleaved.thrashing_rate < 0.01


def test_report_shows_each_module_role_beside_its_usage():
    report = evaluate(MULTITASK_NETWORK, games=3)
    assert json.loads(msgspec.json.encode(report))["module_roles"] == ["otherwise", "any_edible == 1"]
    assert re.search(rf"0: +{report.module_usage[0]:.1%}  otherwise\n +1: +[\d.]+%  any_edible == 1\n", str(report))


def test_per_game_columns_survive_pickling_and_match_the_replays(tmp_path):
    report = evaluate(LURING_NETWORK, games=6, record=tmp_path)
    games = pickle.loads(pickle.dumps(report)).per_game
    for index in range(6):
        state = open_replay(tmp_path / f"game-{index:04d}.replay").game.state
        for name in ("seed", "score", "pill_score", "ghost_score", "deaths"):
            assert games[name][index] == state[name]
        assert games["ticks"][index] == state.time
        assert games["last_maze"][index] == state.maze + 1
    assert (games["module_0_ticks"] + games["module_1_ticks"] == games["ticks"]).all()


def test_concurrent_evaluations_cannot_record_into_one_directory(tmp_path):
    def start_second_evaluation(observation):
        evaluate("random", games=1, record=tmp_path)

    with pytest.raises(InputError, match="in use by another command"):
        evaluate(start_second_evaluation, games=1, record=tmp_path)
    assert not list(tmp_path.iterdir())
