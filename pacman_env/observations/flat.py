"""The `flat` observation: positions, timers and pills as one vector of values from 0 to 1, computed without sensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacman_env.compiled.bits import WORD_BITS
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array, Table, to_int64
from pacman_env.compiled.simd import BLOCK_SIZE, LANE_COUNT, make_lanes, repeat_lanes, store, tile_lanes, to_floats
from pacman_env.directions import DIRECTION_COUNT, Direction
from pacman_env.mazes.graph import get_max_pill_counts
from pacman_env.mazes.layout import Maze, Node
from pacman_env.mazes.symbols import CELL_UNITS
from pacman_env.mazes.tables import MazeGraphs
from pacman_env.rules import EDIBLE_TIME, FIRST_LAIR_TIMES
from pacman_env.state import GHOST_COUNT, GHOST_NAMES, State

_MAX_LAIR_TIME = max(FIRST_LAIR_TIMES)
# The vector is written in groups of LANE_COUNT elements: three groups for Ms. Pac-Man, two for each ghost, then the
# power pills and the pills.
_FIRST_GHOST_GROUP = 3
_FIRST_POWER_PILL_GROUP = _FIRST_GHOST_GROUP + 2 * GHOST_COUNT


def get_flat_names(mazes: Sequence[str]) -> tuple[str, ...]:
    """Return the name of each element of the observation.

    Args:
        mazes: The mazes of `GameOptions`. The pill and power pill sections fit the largest counts among them, and are
            padded to a multiple of the SIMD width with elements that stay 0.
    """
    directions = [Direction(direction).name.lower() for direction in range(DIRECTION_COUNT)]
    moving_names = [f"moving_{direction}" for direction in directions]
    open_names = [f"open_{direction}" for direction in directions]
    names = ["x", "y", "level_time", "maze", *moving_names, *open_names]
    for ghost in map(str.lower, GHOST_NAMES):
        names += [f"{ghost}_{suffix}" for suffix in ("x", "y", "edible_time", "lair_time", *moving_names)]
    pill_count, power_pill_count = get_max_pill_counts(mazes).values()
    names += [f"power_pill_{index}" for index in range(_round_up(power_pill_count, LANE_COUNT))]
    names += [f"pill_{index}" for index in range(_round_up(pill_count, BLOCK_SIZE))]
    return tuple(names)


def make_flat_layout(graphs: MazeGraphs, names: Sequence[str]) -> Array:
    """Return the `layout` argument of `observe_flat`.

    Args:
        graphs: The game's mazes.
        names: The result of `get_flat_names`.

    Returns:
        The mazes' width and height in units, and the index of the first group of pills.
    """
    return np.array([graphs.width * CELL_UNITS, graphs.height * CELL_UNITS, names.index("pill_0") // LANE_COUNT])


@kernel
def observe_flat(games: Table[State], mazes: Table[Maze], layout: Array, out: Array) -> None:
    """Write the observation of each of `games` to its row of `out`.

    `mazes` has their maze tables, and `layout` is the result of `make_flat_layout`.
    """
    width = layout[0]
    height = layout[1]
    first_pill_group = layout[2]
    ghost_scales = to_floats(make_lanes(width, height, EDIBLE_TIME, _MAX_LAIR_TIME))
    # Lane `i` of these vectors has only bit `i` set, so that an AND unpacks a bit set into lanes.
    group_bits = make_lanes(1, 2, 4, 8)
    block_bits = tile_lanes(group_bits) << repeat_lanes(make_lanes(0, 4, 8, 12))
    for index in range(len(games)):
        game = games[index]
        maze = mazes[game.maze]
        row = out[index]

        pacman_node = maze.nodes[game.node]
        pacman_scales = to_floats(make_lanes(width, height, game.rules.level_ticks, len(mazes)))
        store(row, 0, _pack_position(pacman_node, game.level_time, game.maze) / pacman_scales)
        store(row, 1, _encode_one_hot(game.last_move))
        store(row, 2, to_floats(group_bits & pacman_node.open_directions != 0))

        for ghost_index in range(GHOST_COUNT):
            ghost = game.ghosts[ghost_index]
            group = _FIRST_GHOST_GROUP + 2 * ghost_index
            store(row, group, _pack_position(maze.nodes[ghost.node], ghost.edible_time, ghost.lair_time) / ghost_scales)
            store(row, group + 1, _encode_one_hot(ghost.last_move))

        for group in range(first_pill_group - _FIRST_POWER_PILL_GROUP):
            power_pills = game.power_pills >> LANE_COUNT * group
            store(row, _FIRST_POWER_PILL_GROUP + group, to_floats(group_bits & power_pills != 0))

        for pill in range(0, len(row) - LANE_COUNT * first_pill_group, BLOCK_SIZE):
            word = game.pills[pill // WORD_BITS] >> np.uint64(pill % WORD_BITS)
            pills = to_int64(word & np.uint64(2**BLOCK_SIZE - 1))
            store(row, first_pill_group + pill // LANE_COUNT, to_floats(block_bits & pills != 0))


@inlined
def _pack_position(node: Node, third_value: int, fourth_value: int) -> Any:
    return to_floats(make_lanes(node.x, node.y, third_value, fourth_value))


@inlined
def _encode_one_hot(direction: int) -> Any:
    return to_floats(make_lanes(0, 1, 2, 3) == direction)


def _round_up(count: int, multiple: int) -> int:
    return count + -count % multiple
