"""Recording of games, directly and through `evaluate`."""

from itertools import product

import numpy as np
import pytest

from agents.evaluation import evaluate
from pacman_env.game import Game
from pacman_env.options import MODES, RULE_SETS, SCRIPTED_TEAMS, GameOptions
from pacman_env.utils.errors import InputError
from replays.playback import open_replay
from replays.recording import Recorder, record_game
from replays.simulation import Playback
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE, run_command


@pytest.mark.parametrize(("game_count", "min_total"), [(2, 48), pytest.param(42, 1_000, marks=pytest.mark.slow)])
def test_replays_of_every_variant_verify(game_count, min_total, tmp_path):
    agents = [LURING_NETWORK, "starter", "random"]
    verified_count = 0
    for index, (mode, rules, team) in enumerate(product(MODES, RULE_SETS, SCRIPTED_TEAMS)):
        options = GameOptions(mode=mode, rules=rules, ghosts=team)
        directory = tmp_path / str(index)
        report = evaluate(agents[index % len(agents)], options, games=game_count, seed=index, record=directory)
        scores = [open_replay(path).game.state.score for path in directory.iterdir()]
        assert np.mean(scores) == report.mean_score
        verified_count += len(scores)
    assert verified_count >= min_total


@pytest.mark.parametrize(("keep", "field"), [("best", "max_score"), ("worst", "min_score"), ("median", "median_score")])
def test_keep_selects_one_game(keep, field, tmp_path):
    report = evaluate(LURING_NETWORK, games=7, record=tmp_path, keep=keep)
    assert [open_replay(path).replay.score for path in tmp_path.iterdir()] == [getattr(report, field)]
    with pytest.raises(InputError, match="already contains"):
        evaluate(LURING_NETWORK, games=7, record=tmp_path)


def test_replay_verifies_without_its_maze_file(tmp_path):
    maze_path = tmp_path / "maze.txt"
    maze_path.write_text(SMALL_MAZE, encoding="utf-8")
    report = evaluate("starter", GameOptions(mazes=(maze_path,)), games=1, record=tmp_path)
    maze_path.unlink()
    assert f"score {report.max_score}" in run_command("replays.verify", tmp_path)


def test_replay_reproduces_random_maze_order(tmp_path):
    report = evaluate("starter", games=8, maze_order="random", record=tmp_path)
    last_mazes = [open_replay(path).game.state.maze + 1 for path in sorted(tmp_path.iterdir())]
    assert last_mazes == report.per_game["last_maze"].tolist()
    assert len(set(last_mazes)) > 2


def test_game_without_ticks_is_valid_replay():
    assert Playback(record_game(Game())).replay.ticks == 0


def test_recorder_overwrites_only_first_path_and_numbers_later_games(tmp_path):
    for name in ("game.replay", "game-2.replay"):
        (tmp_path / name).write_bytes(b"original")
    recorder = Recorder(tmp_path / "game.replay", "player", overwrite=True)
    game = Game()
    for _ in range(2):
        game.step(1)
        recorder.save_game(game)
    assert open_replay(tmp_path / "game.replay").replay.ticks == 1
    assert (tmp_path / "game-2.replay").read_bytes() == b"original"
    assert open_replay(tmp_path / "game-3.replay").replay.ticks == 2
