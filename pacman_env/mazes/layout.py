"""The record types of a maze's lookup tables, as compiled code reads them.

A *corridor* is directed, and runs from one *endpoint* (a junction or a dead end) to the next. A *mover* is Ms. Pac-Man
or a ghost. A *path* may reverse anywhere, and a *route* reverses only at a dead end.

Tables have fixed shapes, so that a lookup is one instruction. They come in the three sizes of `MAZE_LAYOUTS`, and a
game uses the smallest that fits all its mazes. The fields are the same, so numba compiles the same code for each size.
"""

from typing import Annotated

import numpy as np

from pacman_env.compiled.bits import WORD_BITS
from pacman_env.compiled.records import I16, I32, U8, U16, U32, U64, Array, Flag, Record, Table
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.graph import MAX_JUNCTIONS, MAX_NODES, MAX_PILLS, MAX_POWER_PILLS

MAX_CORRIDORS = DIRECTION_COUNT * MAX_JUNCTIONS
PILL_WORDS = MAX_PILLS // WORD_BITS
LOOKAHEAD_STEPS = 30
SENSED_POWER_PILL_RANGE = 10  # in steps: the sensors report a power pill at a shorter distance
FEARED_POWER_PILL_RANGE = 15  # in steps: the starter ghosts flee if Ms. Pac-Man is at a shorter distance from one
ROUTE_SIDE_SHIFT = 4
ROUTE_LENGTH_SHIFT = 6
NO_JUNCTION = 30_000  # the steps to the next junction in a maze without junctions
COMPACT_CORRIDORS = 136
_COMPACT_NODES = 1_380
_COMPACT_JUNCTIONS = 44
_COMPACT_MASKS = 16_000
_MEDIUM_JUNCTIONS = 200
MEDIUM_CORRIDORS = DIRECTION_COUNT * _MEDIUM_JUNCTIONS
_MAX_PILL_MASKS = 2_000_000
_PILL_ORDER_LENGTH = 2 * MAX_PILLS + 32


class Node(Record):
    """A position that a mover can occupy."""

    # A coordinate along the corridor. For two nodes, the difference is their distance if they share a corridor, and
    # exceeds every distance otherwise.
    track: I32
    x: I16
    y: I16
    end_a: U16  # the two endpoints of the node's corridor, and the steps to each
    end_b: U16
    steps_a: I16
    steps_b: I16
    pill: I16  # the index of the pill on this node, or -1
    power_pill: U16  # the bit of the power pill on this node, or 0
    sensed_power_pills: U16  # the bit set of those within `SENSED_POWER_PILL_RANGE`
    feared_power_pills: U16  # the bit set of those within `FEARED_POWER_PILL_RANGE`
    open_directions: U8  # a bit set
    is_junction: Flag


class Edge(Record):
    """The step from a node in one direction, with statistics of the routes that start with it."""

    first_mask: U32  # the half-open range of those routes in `Maze.pill_masks`
    end_mask: U32
    neighbor: U16
    corridor: U16
    steps_left: I16  # from the node to the end of `corridor`
    steps_to_junction: I16  # exceeds `steps_left` if the corridor leads into a dead end
    next_pill: U16  # the index of the first pill ahead in the corridor's row of `Maze.pill_order`
    max_junctions: U8  # on any route of `LOOKAHEAD_STEPS`


class Heading(Record):
    """The position and the exits of a mover that cannot reverse, for one node and last move."""

    corridor: U16
    steps_left: I16
    exits: U8  # the bit set of the open directions without the reverse, or the only direction out of a dead end
    came_from: U8  # the direction behind the mover; `Direction.NONE` on a junction and when heading into a dead end


class Corridor(Record):
    """A directed corridor, and the junctions that follow it."""

    # The length of the route from one of its nodes back to that node. If either endpoint is a dead end, the route
    # re-enters through the endpoint by which it left, and this is the negated number of steps outside the corridor.
    lap: I16
    reverse: U16  # the same corridor in the opposite direction
    pill_count: U16
    junction_count: U8  # the length of the next two tables
    junctions: Annotated[Table[U16], DIRECTION_COUNT]  # the next junction, then the junctions one corridor beyond it
    junction_steps: Annotated[Table[I16], DIRECTION_COUNT]  # from the end of this corridor to each of `junctions`


class PillMask(Record):
    """The pills of one word of `State.pills` on a route of `LOOKAHEAD_STEPS`. A route has one mask per such word."""

    is_padded = False
    pills: U64
    word: U8
    is_continuation: U8  # 1 if the previous mask belongs to the same route


class Maze(Record):
    """All tables of one maze, with capacity for the largest allowed maze, in 202 MB."""

    fill_callback: U64  # in the first maze of a pool, the address of the Python function that fills a maze by its index
    is_filled: Flag
    node_count: I32
    junction_count: I32
    pill_count: I32
    pill_words: I32
    power_pill_count: I32
    start: U16
    lair_exit: U16
    has_dead_ends: Flag
    layout_index: U8  # in `MAZE_LAYOUTS`
    has_pill_masks: Flag  # False if they exceed the table, so that the sensor searches the routes
    pill_spacing: U8  # without masks, a lower bound on the steps between two pills
    all_pills: Annotated[Table[U64], PILL_WORDS]
    pill_nodes: Annotated[Table[U16], MAX_PILLS]
    power_pill_nodes: Annotated[Table[U16], MAX_POWER_PILLS]
    nodes: Annotated[Table[Node], MAX_NODES]
    edges: Annotated[Table[Edge], MAX_NODES, DIRECTION_COUNT]
    headings: Annotated[Table[Heading], MAX_NODES, DIRECTION_COUNT + 1]
    corridors: Annotated[Table[Corridor], MAX_CORRIDORS]
    pill_masks: Annotated[Table[PillMask], _MAX_PILL_MASKS]
    # The path distance from each endpoint to each node.
    junction_distance: Annotated[Table[I16], MAX_JUNCTIONS, MAX_NODES]
    # For each corridor, its pills from start to end, followed by all pills sorted by route distance from its end.
    pill_order: Annotated[Table[U16], MAX_CORRIDORS, _PILL_ORDER_LENGTH]
    # The packed route from the end of each corridor to each node. The functions in `distances` unpack it.
    routes: Annotated[Table[I32], MAX_CORRIDORS, MAX_NODES]


class MediumMaze(Maze):
    """The tables of a maze with up to 200 junctions and dead ends, in 56 MB."""

    corridors: Annotated[Table[Corridor], MEDIUM_CORRIDORS]
    junction_distance: Annotated[Table[I16], _MEDIUM_JUNCTIONS, MAX_NODES]
    pill_order: Annotated[Table[U16], MEDIUM_CORRIDORS, _PILL_ORDER_LENGTH]
    routes: Annotated[Table[I32], MEDIUM_CORRIDORS, MAX_NODES]


class _CompactEdge(Edge):
    first_mask: U16
    end_mask: U16


class CompactMaze(Maze):
    """The tables of a maze no larger than the arcade mazes, in 0.9 MB."""

    pill_nodes: Annotated[Table[U16], 256]
    nodes: Annotated[Table[Node], _COMPACT_NODES]
    edges: Annotated[Table[_CompactEdge], _COMPACT_NODES, DIRECTION_COUNT]  # type: ignore[assignment]
    headings: Annotated[Table[Heading], _COMPACT_NODES, DIRECTION_COUNT + 1]
    corridors: Annotated[Table[Corridor], COMPACT_CORRIDORS]
    pill_masks: Annotated[Table[PillMask], _COMPACT_MASKS]
    junction_distance: Annotated[Table[I16], _COMPACT_JUNCTIONS, _COMPACT_NODES]
    pill_order: Annotated[Table[U8], COMPACT_CORRIDORS, 320]
    routes: Annotated[Table[I16], COMPACT_CORRIDORS, _COMPACT_NODES]


MAZE_LAYOUTS: tuple[type, ...] = (CompactMaze, MediumMaze, Maze)  # in order of capacity


class CapacityError(Exception):
    """A maze needs larger tables than its record has."""


def require_capacity(condition: object) -> None:
    """Raise `CapacityError` if `condition` is false."""
    if not condition:
        raise CapacityError


def fill_table(table: Array, values: Array) -> None:
    """Write the matrix `values` into the top left corner of the integer matrix `table`.

    Raises:
        CapacityError: If `values` exceeds the shape of `table` or the range of its dtype.
    """
    row_count, column_count = values.shape
    require_capacity(row_count <= table.shape[0] and column_count <= table.shape[1])
    limits = np.iinfo(table.dtype)
    require_capacity(limits.min <= values.min() and values.max() <= limits.max)
    table[:row_count, :column_count] = values
