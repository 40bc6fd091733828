"""Constructed scenarios for the rules that the reference traces do not cover."""

import numpy as np
import pytest

from agents.evaluation import evaluate
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.options import GameOptions
from pacman_env.state import EndReason
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.games import set_positions


def test_edible_time_decays_with_float32_rounding():
    edible_times = []
    for level in range(7):
        game = Game(GameOptions(rules="competition", mazes=("1",)), level=level)
        set_positions(game, (4, 9), (60, 44))
        game.step(Direction.UP)
        edible_times.append(game.state.ghosts[0].edible_time + 1)
    assert edible_times == [200, 179, 161, 145, 131, 118, 200]


def test_four_ghosts_score_200_400_800_and_1600():
    game = Game()
    set_positions(game, (54, 44))
    game.state.ghosts[:] = (game.state.node, 100, 0, Direction.RIGHT)
    game.step(Direction.NONE)
    assert game.state.score == 3_000
    assert game.state.ghost_score == 15


def test_one_life_game_ends_after_8000_ticks_of_a_level():
    game = Game()
    set_positions(game, (4, 4))
    game.state.level_time = 7_998
    game.step(Direction.UP)
    assert not game.over
    game.step(Direction.UP)
    assert game.state.end_reason == EndReason.OUT_OF_TIME


@pytest.mark.parametrize(("mode", "lair_time"), [("blended", 0), ("interleaved", 40)])
def test_interleaved_ghosts_stay_in_the_lair_while_any_is_edible(mode, lair_time):
    game = Game(GameOptions(mode=mode))
    set_positions(game, (4, 4), (60, 116), edible_time=50)
    game.state.ghosts[1].lair_time = 1
    game.step(Direction.NONE)
    assert game.state.ghosts[1].lair_time == lair_time


def test_random_maze_order_is_uniform_and_depends_only_on_seed_and_level():
    game = Game(GameOptions(maze_order="random"))
    maze_indices = np.zeros((400, 4), int)
    for seed, level in np.ndindex(maze_indices.shape):
        game.reset(seed, level)
        maze_indices[seed, level] = game.state.maze
    pair_counts = np.bincount(maze_indices[:, 0] * 4 + maze_indices[:, 1])
    assert pair_counts == pytest.approx([25] * 16, abs=15)

    game.reset(7)
    game.states["pills"] = game.states["pills_left"] = game.states["power_pills"] = 0
    game.step(Direction.UP)
    assert game.level == 1
    assert game.state.maze == maze_indices[7, 1]


def test_random_maze_order_does_not_advance_the_game_rng():
    listed_report = evaluate(LURING_NETWORK, games=5, mazes=[2, 2], maze_order="listed")
    random_report = evaluate(LURING_NETWORK, games=5, mazes=[2, 2], maze_order="random")
    assert random_report.mean_score == listed_report.mean_score
