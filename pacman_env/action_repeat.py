"""Action repeat (frame skipping) with sticky actions, for the environments and the forward model."""

import numpy as np

from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import Table, to_int64
from pacman_env.compiled.rng import mix64
from pacman_env.directions import Direction
from pacman_env.ghosts import NO_GHOST_ACTIONS, advance, advance_and_log
from pacman_env.mazes.layout import Maze
from pacman_env.rules import GHOST_POINTS, is_over
from pacman_env.state import History, State

_STICKY_STREAM = np.uint64(0x5151515151515151)


@inlined
def repeat_action(
    game: State,
    mazes: Table[Maze],
    history: History | None,
    action: int,
    last_move: int,
    tick_count: int,
    sticky_probability: float,
    episodic_life: bool,
    ghost_actions: int = NO_GHOST_ACTIONS,
) -> tuple[int, int, int, bool]:
    """Play one action for `tick_count` ticks, or until the game ends.

    Args:
        game: The state, which is updated in place.
        mazes: The game's maze tables.
        history: The log to append each tick to, or None.
        action: Ms. Pac-Man's direction.
        last_move: The move played on the previous tick.
        tick_count: The maximum number of ticks.
        sticky_probability: The probability on each tick that the previous tick's move replaces `action`.
        episodic_life: Whether to stop when a life is lost.
        ghost_actions: The encoded ghost actions, which apply to every tick.

    Returns:
        The points scored, the part of them scored by eating ghosts, the last move played, and whether
        `episodic_life` stopped a game that is not over.
    """
    initial_score = game.score
    initial_ghost_score = game.ghost_score
    initial_deaths = game.deaths
    lost_life = False
    move = to_int64(last_move) if game.time else Direction.NONE.value
    for _ in range(tick_count):
        if is_over(game) or lost_life:
            break
        if not (sticky_probability and _sample_sticky_uniform(game) < sticky_probability):
            move = action
        if history is None:
            advance(game, mazes, move, ghost_actions)
        else:
            advance_and_log(game, mazes, history, move, 0, ghost_actions)
        lost_life = episodic_life and game.deaths != initial_deaths and not is_over(game)
    ghost_points = (game.ghost_score - initial_ghost_score) * GHOST_POINTS
    return game.score - initial_score, ghost_points, move, lost_life


@inlined
def _sample_sticky_uniform(game: State) -> float:
    """Hash the RNG state to a float in [0, 1) without advancing it, so that the moves alone still replay the game."""
    return to_int64(mix64(game.rng_state ^ _STICKY_STREAM) >> np.uint64(11)) * 2.0**-53
