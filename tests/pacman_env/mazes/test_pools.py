"""Pools of generated mazes, whose tables are filled on first use."""

import gc
import pickle
import sys
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from agents.evaluation import evaluate
from evolution.modular.methods import TrainSettings
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.modular.training import train
from evolution.runs.settings_files import read_settings_file
from pacman_env.game import Game
from pacman_env.mazes import fill, generate_maze, maze_graph, tables
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError
from replays.playback import open_replay
from replays.view.occupancy import count_occupancy
from tests.helpers.commands import SMALL_MAZE, run_python

ENVIRONMENT_ID = "pacman_env:MsPacMan-Blended-v0"


def clear_table_caches():
    """Make the next game load its tables as a new process would."""
    tables._build_mazes.cache_clear()
    tables._pools.clear()


@pytest.mark.parametrize(
    ("mazes", "message"),
    [
        *((text, "expected a seed like random:7") for text in ("random:", "random:9-3", "random:-1", "random:0..9")),
        ("random:0-10000", "at most 10,000 mazes, not 10,001"),
        (Path("random:1"), "random:1: No such file"),
    ],
)
def test_invalid_seeds_are_rejected(mazes, message):
    with pytest.raises(InputError, match=message):
        Game(GameOptions(mazes=mazes))


def test_only_the_sampled_mazes_are_filled():
    game = Game(GameOptions(mazes=[SMALL_MAZE, "Random:500-1499"]))
    filled_indices = {0}  # the drawing is filled in advance
    for seed in range(6):
        game.reset(seed)
        maze_index = int(game.state.maze)
        filled_indices.add(maze_index)
        assert game.graph.grid.rows == generate_maze(499 + maze_index).split()
        assert game.state.pills_left == len(game.graph.pills)
    assert len(filled_indices) == 7
    assert max(filled_indices) > 255
    assert set(np.flatnonzero(game.mazes["is_filled"])) == filled_indices
    assert game.mazes.nbytes < 0.9e9


def test_game_in_a_pool_matches_the_game_in_its_sampled_mazes(tmp_path):
    options = GameOptions(mazes="random:0-19")
    report = evaluate("champion", options, games=8, workers=2, record=tmp_path)
    assert report.mazes == ("random:0-19",)
    assert report.levels_cleared > 0

    game = Game(options)
    sampled_mazes = []
    for level in range(4):
        game.reset(int(report.per_game["seed"][0]), level)
        sampled_mazes.append(f"random:{game.state.maze}")
    assert evaluate("champion", mazes=sampled_mazes, games=1).mean_score == report.per_game["score"][0]

    clear_table_caches()
    playbacks = [open_replay(path) for path in sorted(tmp_path.glob("*.replay"))]
    assert [playback.game.state.score for playback in playbacks] == report.per_game["score"].tolist()
    graphs_by_title = count_occupancy(playbacks).graphs
    assert len(graphs_by_title) == 6
    for title, graph in graphs_by_title.items():
        seed = int(title[:-1].split(":")[1])
        assert graph.grid.rows == generate_maze(seed).split()


def test_training_on_a_pool_is_independent_of_the_worker_count(tmp_path, monkeypatch):
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 4)
    path = tmp_path / "run.toml"
    path.write_text("mazes = 'random:20-39'\nmethod = '2M'\npopulation = 6\ngames = 2", encoding="utf-8")
    settings = TrainSettings(**read_settings_file(path, GAME_SETTINGS_RULES), generations=2)
    summaries = []
    for worker_count in (1, 3):
        clear_table_caches()
        result = train(settings, workers=worker_count)
        assert result.fresh.mazes == ("random:20-39",)
        summaries.append((result.champion.links, result.log[-1]["ticks"], result.fresh.mean_score))
    assert summaries[0] == summaries[1]


@pytest.mark.parametrize("obs_type", ["sensors", "grid", "rgb"])
def test_native_and_sync_vector_environments_sample_the_same_mazes(obs_type):
    options = {"mazes": "random:0-19", "obs_type": obs_type, "frameskip": 100}
    native_envs = gym.make_vec(ENVIRONMENT_ID, 2, "vector_entry_point", **options)
    sync_envs = gym.make_vec(ENVIRONMENT_ID, 2, "sync", **options)
    assert (native_envs.reset(seed=0)[0] == sync_envs.reset(seed=0)[0]).all()
    maze_indices = set()
    for _ in range(12):
        assert (native_envs.step([0, 0])[0] == sync_envs.step([0, 0])[0]).all()
        maze_indices.add(int(sync_envs.envs[0].unwrapped.game.state.maze))
    assert len(maze_indices) > 2


def test_unpickled_environment_fills_its_current_maze():
    env = gym.make(ENVIRONMENT_ID, mazes="random:40-79")
    env.reset(seed=3)
    vector_env = gym.make_vec(ENVIRONMENT_ID, 2, mazes="random:40-79")
    vector_env.reset(seed=4)
    for original, action in ((env, 1), (vector_env, [1, 1])):
        pickled = pickle.dumps(original)
        expected = original.step(action)[0]
        clear_table_caches()
        assert (pickle.loads(pickled).step(action)[0] == expected).all()


def test_pool_with_a_file_shares_its_tables_with_the_inlined_drawing(tmp_path):
    """Otherwise the observer would read tables that the game never filled, and observe only zeros."""
    path = tmp_path / "mine.txt"
    path.write_text(SMALL_MAZE.replace("-.......-", " " * 9), encoding="utf-8")
    observation, _ = gym.make(ENVIRONMENT_ID, mazes=[path, "random:0-99"]).reset(seed=0)
    assert observation.any()


def test_interrupted_fill_propagates_and_is_repeated(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    game = Game(GameOptions(mazes="random:80-999"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fill, "fill_lookahead", raise_interrupt)
        game.reset(1)
    game.reset(1)
    assert game.mazes[game.state.maze]["edges"]["end_mask"].any()

    get_pool = weakref.ref(tables._pools["random:80-999",])
    del game
    tables._build_mazes.cache_clear()
    assert get_pool() is None


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS reports no committed memory")
def test_memory_is_committed_only_for_the_mazes_in_use():
    def get_committed_bytes():
        memory = psutil.Process().memory_info()
        return memory.data if sys.platform == "linux" else memory.vms

    clear_table_caches()
    gc.collect()
    initial_bytes = get_committed_bytes()
    _, mazes = tables.load_mazes(("random:0-1999",))
    tables.fill_mazes(mazes, np.array([5, 1_999]))
    assert get_committed_bytes() - initial_bytes < 50e6
    assert mazes.nbytes > 1.7e9
    assert mazes[1_999]["pill_count"] == len(maze_graph(generate_maze(1_999)).pills)


@pytest.mark.slow
def test_pool_of_1000_mazes_needs_under_a_gigabyte():
    code = (
        "import psutil, numpy as np; from agents import evaluate; from pacman_env.mazes import tables;"
        "mazes = tables.load_mazes(('random:0-999',))[1]; tables.fill_mazes(mazes, np.arange(1000));"
        "evaluate('champion', mazes='random:0-999', games=100); print(psutil.Process().memory_info().rss)"
    )
    evaluate("champion", games=1)  # fills the kernel cache, as compiling would add to the measured memory
    assert 0.5e9 < int(run_python("-c", code).stdout) < 1e9
