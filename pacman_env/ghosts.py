"""The scripted ghost teams, the external ghost actions that override them, and the random reversal.

Compiled code receives the actions of the four ghosts as one integer, with `GHOST_ACTION_BITS` bits per ghost and
Blinky's in the lowest bits. The code 0 leaves a ghost to the scripted team. Any other code is a `Direction` plus 1.
"""

from collections.abc import Iterable
from enum import IntEnum
from itertools import islice
from typing import Any

from pacman_env.compiled.bits import find_lowest_bit, has_bit
from pacman_env.compiled.jit import inlined, outlined
from pacman_env.compiled.records import Table
from pacman_env.compiled.rng import sample_integer, sample_set_bit, sample_uniform
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.mazes.distances import get_path_distance
from pacman_env.mazes.layout import Maze
from pacman_env.options import Team
from pacman_env.rules import can_move_this_tick, tick
from pacman_env.state import GHOST_COUNT, GHOST_NAMES, Ghost, History, State
from pacman_env.tasks import is_edible, is_outside_lair
from pacman_env.utils.errors import InputError, validate_integer

REVERSAL_PROBABILITY = 0.0015  # per tick
ATTACK_PROBABILITY = 0.9  # per decision of an aggressive or starter ghost
BLINKY, PINKY, INKY, SUE = range(GHOST_COUNT)
GHOST_ACTION_BITS = 4
NO_GHOST_ACTIONS = 0
_ACTION_MASK = (1 << GHOST_ACTION_BITS) - 1

GhostActions = Iterable[int | None]


class Heuristic(IntEnum):
    """How a scripted ghost ranks its neighboring nodes by their distance to Ms. Pac-Man."""

    MIN_PATH_DISTANCE = 0
    MIN_EUCLIDEAN_DISTANCE = 1
    MIN_MANHATTAN_DISTANCE = 2
    MAX_PATH_DISTANCE = 3


# Of Blinky, Pinky and Inky. Sue moves at random.
LEGACY_HEURISTICS = (Heuristic.MIN_PATH_DISTANCE, Heuristic.MIN_EUCLIDEAN_DISTANCE, Heuristic.MIN_MANHATTAN_DISTANCE)


def encode_ghost_actions(actions: GhostActions, defaults: int = NO_GHOST_ACTIONS) -> int:
    """Validate the ghosts' actions, and encode them as one integer.

    Args:
        actions: A direction or None for each of the four ghosts.
        defaults: Encoded actions for the ghosts whose entry is None.

    Returns:
        The encoded actions.

    Raises:
        InputError: If `actions` is not an ordered collection of four directions or Nones.
    """
    try:
        entries: list[Any] = [] if isinstance(actions, str | dict | set) else list(islice(actions, GHOST_COUNT + 1))
    except TypeError:
        entries = []
    if len(entries) != GHOST_COUNT:
        raise InputError(f"the ghosts' moves must be {GHOST_COUNT} directions in a list, not {actions!r:.60}")
    encoded = defaults
    for index, action in enumerate(entries):
        if action is not None:
            if type(action) is not int or not 0 <= action <= DIRECTION_COUNT:
                action = validate_integer(action, 0, Direction.NONE, f"{GHOST_NAMES[index]}'s move")
            shift = GHOST_ACTION_BITS * index
            encoded = (encoded & ~(_ACTION_MASK << shift)) | ((action + 1) << shift)
    return encoded


def decode_ghost_actions(encoded: int) -> list[int | None]:
    """Return the direction or None of each ghost in `encoded`, a result of `encode_ghost_actions`."""
    codes = ((int(encoded) >> GHOST_ACTION_BITS * index) & _ACTION_MASK for index in range(GHOST_COUNT))
    return [code - 1 if code else None for code in codes]


@inlined
def advance_and_log(
    game: State, mazes: Table[Maze], history: History, move: int, module: int, ghost_actions: int = NO_GHOST_ACTIONS
) -> None:
    """Play one tick with `advance`, and record the step.

    Args:
        game: The state, which is updated in place.
        mazes: The game's maze tables.
        history: The log that receives the step, at the index `game.time`.
        move: Ms. Pac-Man's direction.
        module: The index of the network module that chose `move`.
        ghost_actions: The encoded actions that override the scripted team. Only those of ghosts with a choice are
            recorded.
    """
    step = history.steps[game.time]
    step.node = game.node
    step.move = move
    step.module = module
    step.ghost_actions = (
        ghost_actions & get_decision_mask(game, mazes[game.maze]) if ghost_actions else NO_GHOST_ACTIONS
    )
    advance(game, mazes, move, ghost_actions)


@inlined
def advance(game: State, mazes: Table[Maze], move: int, ghost_actions: int = NO_GHOST_ACTIONS) -> None:
    """Play one tick. The reversal and the scripted ghosts' random decisions are sampled from the game's RNG.

    Args:
        game: The state, which is updated in place.
        mazes: The game's maze tables.
        move: Ms. Pac-Man's direction.
        ghost_actions: The encoded actions that override the scripted team.
    """
    maze = mazes[game.maze]
    ghost_moves = (
        choose_ghost_move(game, maze, BLINKY, ghost_actions),
        choose_ghost_move(game, maze, PINKY, ghost_actions),
        choose_ghost_move(game, maze, INKY, ghost_actions),
        choose_ghost_move(game, maze, SUE, ghost_actions),
    )
    reversal = sample_uniform(game) < REVERSAL_PROBABILITY
    tick(game, mazes, move, ghost_moves, reversal)


@inlined
def has_choice(ghost: Ghost, maze: Maze) -> bool:
    """Return whether the action of `ghost` applies on this tick: it moves, and has more than one exit in `maze`."""
    exits = maze.headings[ghost.node, ghost.last_move].exits
    return (exits & (exits - 1) != 0) & can_move_this_tick(ghost)


@inlined
def get_decision_mask(game: State, maze: Maze) -> int:
    """Return a mask for encoded ghost actions that selects the ghosts of `game` with a choice in `maze` this tick."""
    mask = 0
    for index in range(GHOST_COUNT):
        mask |= (has_choice(game.ghosts[index], maze) * _ACTION_MASK) << (GHOST_ACTION_BITS * index)
    return mask


@inlined
def choose_ghost_move(game: State, maze: Maze, index: int, ghost_actions: int = NO_GHOST_ACTIONS) -> int:
    """Return the direction that a ghost takes if it moves on this tick.

    Args:
        game: The state, whose RNG may advance.
        maze: The tables of the current maze.
        index: The index of the ghost.
        ghost_actions: The encoded actions that override the scripted team.
    """
    ghost = game.ghosts[index]
    exits = maze.headings[ghost.node, ghost.last_move].exits
    if exits & (exits - 1) == 0 or not is_outside_lair(ghost):
        return find_lowest_bit(exits)
    action_code = (ghost_actions >> (GHOST_ACTION_BITS * index)) & _ACTION_MASK
    return _choose_exit(game, maze, index, exits, action_code)


@outlined
def _choose_exit(game: State, maze: Maze, index: int, exits: int, action_code: int) -> int:
    """As in the reference simulator, a ghost with an illegal action continues straight, or else takes a random exit."""
    ghost = game.ghosts[index]
    if can_move_this_tick(ghost):
        action = action_code - 1 if action_code else _choose_scripted_action(game, maze, index, exits)
        if has_bit(exits, action):
            return action
    if has_bit(exits, ghost.last_move):
        return ghost.last_move
    return sample_set_bit(game, exits)


@inlined
def _choose_scripted_action(game: State, maze: Maze, index: int, exits: int) -> int:
    ghost = game.ghosts[index]
    team = game.rules.team
    if team == Team.LEGACY and index != SUE:
        heuristic = LEGACY_HEURISTICS[index]
    elif team == Team.STARTER and (is_edible(ghost) or maze.nodes[game.node].feared_power_pills & game.power_pills):
        heuristic = Heuristic.MAX_PATH_DISTANCE
    elif (team == Team.STARTER or team == Team.AGGRESSIVE) and sample_uniform(game) < ATTACK_PROBABILITY:
        heuristic = Heuristic.MIN_PATH_DISTANCE
    elif team == Team.STARTER:
        return sample_set_bit(game, exits)
    else:
        return sample_integer(game, DIRECTION_COUNT + 1)
    return _find_best_exit(maze, ghost, exits, game.node, heuristic)


@inlined
def _find_best_exit(maze: Maze, ghost: Ghost, exits: int, target: int, heuristic: Heuristic) -> int:
    best_direction = Direction.NONE.value
    min_cost = 0
    for direction in range(DIRECTION_COUNT):
        if has_bit(exits, direction):
            cost = _compute_cost(maze, maze.edges[ghost.node, direction].neighbor, target, heuristic)
            if best_direction == Direction.NONE or cost < min_cost:
                best_direction = direction
                min_cost = cost
    return best_direction


@inlined
def _compute_cost(maze: Maze, node: int, target: int, heuristic: Heuristic) -> int:
    dx = int(maze.nodes[node].x - maze.nodes[target].x)
    dy = int(maze.nodes[node].y - maze.nodes[target].y)
    if heuristic == Heuristic.MIN_EUCLIDEAN_DISTANCE:
        return dx * dx + dy * dy
    if heuristic == Heuristic.MIN_MANHATTAN_DISTANCE:
        return abs(dx) + abs(dy)
    distance = get_path_distance(maze, target, node)
    return distance if heuristic == Heuristic.MIN_PATH_DISTANCE else -distance
