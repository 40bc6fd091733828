"""The scripted teams, external ghost actions, and replays that contain such actions."""

import random
import zlib

import msgspec
import numpy as np
import pytest

from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError
from replays import Playback, open_replay
from replays.recording import record_game
from tests.helpers.games import set_positions

UP, RIGHT, DOWN, LEFT, NONE = Direction
JUNCTION_POINT = (12, 16)  # in maze 1, with a wall above it


@pytest.mark.parametrize(
    ("team", "pacman_point", "edible_time", "expected"),
    [
        ("legacy", (12, 70), 0, 1.0),
        ("legacy", (12, 70), 51, 1.0),
        ("random", (12, 70), 0, 0.2),  # with an illegal action, the ghost continues straight
        ("aggressive", (12, 70), 0, 0.92),
        ("starter", (12, 70), 0, 0.95),
        ("starter", (12, 70), 51, 0.0),
        ("starter", (4, 100), 0, 0.0),  # near a power pill
    ],
)
def test_probability_of_turning_toward_pacman(team, pacman_point, edible_time, expected):
    game = Game(GameOptions(ghosts=team))
    has_turned = []
    for seed in range(600):
        game.reset(seed)
        set_positions(game, pacman_point, JUNCTION_POINT, LEFT, edible_time)
        game.step(NONE)
        has_turned.append(game.state.ghosts[0].last_move == DOWN)
    assert np.mean(has_turned) == pytest.approx(expected, abs=0.04)


def make_game_with_blinky_on_junction(last_move, edible_time=0, seed=0):
    game = Game(seed=seed)
    game.state.ghosts["lair_time"] = 9_000
    game.state.ghosts[0] = (game.graph.points.index(JUNCTION_POINT), edible_time, 0, last_move)
    return game


@pytest.mark.parametrize(
    ("action", "expected"), [(DOWN, DOWN), (RIGHT, RIGHT), (LEFT, RIGHT), (UP, RIGHT), (NONE, RIGHT)]
)
def test_ghost_follows_a_legal_action_and_otherwise_continues_straight(action, expected):
    game = make_game_with_blinky_on_junction(RIGHT)
    game.step(NONE, ghosts=[action, None, None, None])
    assert game.state.ghosts[0].last_move == expected


def test_ghost_facing_a_wall_with_an_illegal_action_takes_a_random_exit():
    moves = set()
    for seed in range(20):
        game = make_game_with_blinky_on_junction(UP, seed=seed)
        game.step(NONE, ghosts=[DOWN] * 4)
        moves.add(game.state.ghosts[0].last_move)
    assert moves == {LEFT, RIGHT}


def test_edible_ghost_with_an_action_moves_at_half_speed():
    game = make_game_with_blinky_on_junction(RIGHT, edible_time=100)
    for _ in range(6):
        game.step(NONE, ghosts=[DOWN] * 4)
    assert game.graph.points[game.state.ghosts[0].node] == (12, 19)


@pytest.mark.parametrize("actions", [[0] * 3, [0] * 5, 1, "0123", {0, 1, 2, 3}, [0, 1, 2, 5], [0, 1, -1, 0], [0.5] * 4])
def test_invalid_ghost_actions_are_rejected(actions):
    with pytest.raises(InputError, match="move"):
        Game().step(LEFT, ghosts=actions)


def play_with_random_ghost_actions():
    game = Game(GameOptions(rules="four-maze"), seed=3)
    rng = random.Random(0)
    while not game.over:
        game.step(rng.randrange(4), ghosts=[rng.randrange(5), None, rng.choice([None, 0, 3]), None])
    return game


def test_replay_stores_only_the_ghost_actions_that_applied(tmp_path):
    game = play_with_random_ghost_actions()
    record_game(game).save(tmp_path / "game.replay")
    playback = open_replay(tmp_path / "game.replay")
    assert playback.game.states.tobytes() == game.states.tobytes()
    playback.seek(0)
    while playback.step():
        pass
    assert record_game(playback.game) == record_game(game)
    assert 0 < np.count_nonzero(playback.ghost_actions) < game.time / 4


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda replay: b"", "the game differs"),
        (lambda replay: replay.ghost_moves[:-5], "ghost_moves is truncated"),
        (lambda replay: zlib.compress(b"\x06\x00" * replay.ticks), "tick 0 is not a direction"),
    ],
    ids=["missing", "truncated", "invalid-direction"],
)
def test_corrupt_ghost_actions_in_a_replay_are_detected(corrupt, message):
    replay = record_game(play_with_random_ghost_actions())
    with pytest.raises(InputError, match=message):
        Playback(msgspec.structs.replace(replay, ghost_moves=corrupt(replay)))
