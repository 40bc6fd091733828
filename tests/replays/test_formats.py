"""The replay file format: its size, and the migration of version 1."""

import msgspec
import numpy as np

from agents.evaluation import evaluate
from replays.formats import compress_steps
from replays.playback import open_replay
from tests.helpers.commands import SMALL_MAZE


def test_longest_game_fits_in_20_kb(long_replay_path):
    replay = open_replay(long_replay_path).replay
    assert replay.ticks == 24_000
    assert long_replay_path.stat().st_size < 20_000
    rng = np.random.default_rng(0)
    replay.moves = compress_steps(rng.integers(4, size=24_000), rng.integers(3, size=24_000))
    assert len(msgspec.json.encode(replay)) < 19_500


def reopen_as_version_1(directory, mazes):
    """Save the replay in `directory` as version 1 with `mazes`, and return the game of the reopened file."""
    (path,) = directory.iterdir()
    replay = open_replay(path).replay
    replay.game.mazes = mazes
    replay.version = 1
    replay.digest = replay.compute_digest()
    replay.save(path)
    return open_replay(path).game


def test_version_1_drops_maze_that_no_level_reaches(tmp_path):
    report = evaluate("starter", games=1, record=tmp_path)
    game = reopen_as_version_1(tmp_path, ("1", "2", "3", "4", SMALL_MAZE))
    assert game.state.score == report.mean_score
    assert game.options.mazes == ("1", "2", "3", "4")


def test_version_1_ignores_blank_line_in_maze(tmp_path):
    evaluate("starter", games=1, mazes=SMALL_MAZE, record=tmp_path)
    game = reopen_as_version_1(tmp_path, (SMALL_MAZE.replace("#\n-", "#\n         \n-"),))
    assert game.graph.grid.height == 7
