"""The step of one game, and the reward and `info` formats that the environments and Python agents share."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from pacman_env.action_repeat import repeat_action
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array, Table, to_int64
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.game import Game
from pacman_env.ghosts import NO_GHOST_ACTIONS
from pacman_env.mazes.layout import Maze
from pacman_env.rules import is_over
from pacman_env.state import History, State

MAX_FRAMESKIP = 1_000
# Row `bits` is the action mask for the bit set `bits` of open directions.
ACTION_MASKS = (np.arange(2**DIRECTION_COUNT)[:, None] >> np.arange(DIRECTION_COUNT) & 1).astype(np.int8)
_ACTION_MASK_ROWS = tuple(ACTION_MASKS)  # indexing a tuple is faster than indexing an array

# The bit set of open directions, the score, the lives and the level.
Status = tuple[int, int, int, int]
STATUS_SIZE = 4
# The points, the part of them from ghosts, the last move, whether a life was lost, `terminated`, and the status.
StepResult = tuple[float, int, int, bool, bool, Status]


def make_reward_space() -> Box:
    """Return the space of the rewards of `make_vector_reward`."""
    return Box(0.0, np.inf, (2,), np.float32)


def make_vector_reward(points: float | Array, ghost_points: float | Array) -> Array:
    """Split a reward into two objectives.

    Args:
        points: The change in score, as a scalar or with shape (num_envs,).
        ghost_points: The part of `points` that was scored by eating ghosts.

    Returns:
        The other points and the ghost points, with shape (2,) or (num_envs, 2).
    """
    return np.array([points - ghost_points, ghost_points], np.float32).T


def make_info(status: Status | Array) -> dict[str, Any]:
    """Return the `info` dict for one game's `status`, or for an array of shape (STATUS_SIZE, num_envs)."""
    directions, score, lives, level = status
    mask = _ACTION_MASK_ROWS[directions].copy() if type(directions) is int else ACTION_MASKS.take(directions, axis=0)
    return {"action_mask": mask, "score": score, "lives": lives, "level": level}


def get_info(game: Game) -> dict[str, Any]:
    """Return the `info` dict for the current state of `game`."""
    # A step of zero ticks reads the status without compiling another kernel.
    result = step_game(game.states, game.mazes, game.histories, 0, 0, 0, 0.0, False, NO_GHOST_ACTIONS)
    return make_info(result[-1])


def step_game_with_team(
    game: Game, action: int, last_move: int, tick_count: int, sticky_probability: float, episodic_life: bool
) -> StepResult:
    """Call `step_game` once per tick, because a ghost team that is not scripted must be queried before each tick.

    Args:
        game: The game to advance, which supplies the team's actions.
        action: Ms. Pac-Man's direction.
        last_move: The move played on the previous tick.
        tick_count: The maximum number of ticks, at least 1.
        sticky_probability: The probability on each tick that the previous tick's move replaces `action`.
        episodic_life: Whether to stop when a life is lost.

    Returns:
        The last result of `step_game`, with the points and the ghost points summed over all ticks.
    """
    tables = game.states, game.mazes, game.histories
    total_points = 0.0
    total_ghost_points = 0
    for _ in range(tick_count):
        points, ghost_points, last_move, lost_life, terminated, status = step_game(
            *tables, action, last_move, 1, sticky_probability, episodic_life, game.get_team_actions()
        )
        total_points += points
        total_ghost_points += ghost_points
        if terminated:
            break
    return total_points, total_ghost_points, last_move, lost_life, terminated, status


@kernel
def step_game(
    games: Table[State],
    mazes: Table[Maze],
    histories: Table[History],
    action: int,
    last_move: int,
    tick_count: int,
    sticky_probability: float,
    episodic_life: bool,
    ghost_actions: int,
) -> StepResult:
    """Call `repeat_action` on `games[0]` and `histories[0]`.

    `mazes`, `action`, `last_move`, `tick_count`, `sticky_probability`, `episodic_life` and `ghost_actions` are passed
    on unchanged.

    Returns:
        The result of `repeat_action`, followed by whether the episode terminated and by the game's `get_status`.
    """
    game = games[0]
    points, ghost_points, move, lost_life = repeat_action(
        game, mazes, histories[0], action, last_move, tick_count, sticky_probability, episodic_life, ghost_actions
    )
    terminated = lost_life or is_over(game)
    return float(points), ghost_points, move, lost_life, terminated, get_status(game, mazes)


@inlined
def get_status(game: State, mazes: Table[Maze]) -> Status:
    """Return the open directions, score, lives and level of `game`, whose maze tables are `mazes`, for `make_info`."""
    directions = mazes[game.maze].nodes[game.node].open_directions
    return to_int64(directions), to_int64(game.score), to_int64(game.lives), to_int64(game.level)
