"""The sensors' scratch memory, and the lookup tables that convert raw values to readings."""

from typing import Annotated

import numpy as np

from pacman_env.compiled.records import F32, I32, U8, U16, U64, Flag, Record, RecordArray, Table, allocate
from pacman_env.compiled.simd import BLOCK_SIZE, LANE_COUNT
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.graph import MAX_JUNCTIONS, MAX_POWER_PILLS
from pacman_env.mazes.layout import LOOKAHEAD_STEPS, MEDIUM_CORRIDORS, PILL_WORDS
from pacman_env.sensors.names import COUNT_SCALE, JUNCTIONS_AHEAD_SCALE, MAX_DISTANCE, PILLS_AHEAD_SCALE
from pacman_env.state import GHOST_COUNT

Readings = Table[float]  # float32, shape (ROW_COUNT, DIRECTION_COUNT)
# Each game of a vector environment has a `Scratch`, so it must stay small. Corridors from this index on share one
# temporary `PillGap`.
CACHED_GAP_COUNT = MEDIUM_CORRIDORS


class Scales(Record):
    """Lookup tables from a raw value to its reading. They can include the input activation, tanh, at no extra cost."""

    applies_tanh: Flag
    flag: Annotated[Table[F32], 2]
    steps: Annotated[Table[F32], MAX_DISTANCE + 1]  # also used for ticks
    counts: Annotated[Table[F32], LOOKAHEAD_STEPS + 1]
    pills_ahead: Annotated[Table[F32], LOOKAHEAD_STEPS + 1]
    junctions_ahead: Annotated[Table[F32], LOOKAHEAD_STEPS + 1]


class PillGap(Record):
    """The number of consecutive pills known to be eaten before and after a corridor's end, in its `pill_order`."""

    before: U16
    after: U16


class RouteStep(Record):
    """A stack entry of the depth-first search over routes."""

    node: U16
    exits: U8  # bit set of the directions that remain to be searched
    pill_count: U8  # distinct pills on the route up to `node`


class Scratch(Record):
    """The sensors' temporary buffers and pill cache. The cache is valid for any sequence of states."""

    lane_buffer: Annotated[Table[I32], 1, GHOST_COUNT]  # for reading lanes individually
    user_values: Annotated[Table[F32], 1, DIRECTION_COUNT]  # the raw values of the last user-defined sensor called
    power_pill_threat_times: Annotated[Table[I32], MAX_POWER_PILLS]  # ticks until the first threat can arrive
    ghost_keys: Annotated[Table[I32], DIRECTION_COUNT, GHOST_COUNT]
    cached_maze: I32
    pills_left_reading: F32
    cached_pills: Annotated[Table[U64], PILL_WORDS]
    pill_gaps: Annotated[Table[PillGap], CACHED_GAP_COUNT + 1]
    junction_threat_times: Annotated[Table[I32], (MAX_JUNCTIONS + BLOCK_SIZE) // LANE_COUNT, LANE_COUNT]
    refuges: Annotated[Table[U16], MAX_JUNCTIONS]  # for the ghost sensors
    route: Annotated[Table[RouteStep], LOOKAHEAD_STEPS + 1]


def make_scales(*, apply_tanh: bool) -> RecordArray[Scales]:
    """Build the lookup tables.

    Args:
        apply_tanh: Whether the tables contain the tanh of each reading, as a network needs, or the reading itself.

    Returns:
        An array of one record.
    """
    scales = allocate(Scales)
    scales["applies_tanh"] = apply_tanh
    for field_name, scale in (
        ("flag", 1),
        ("steps", MAX_DISTANCE),
        ("counts", COUNT_SCALE),
        ("pills_ahead", PILLS_AHEAD_SCALE),
        ("junctions_ahead", JUNCTIONS_AHEAD_SCALE),
    ):
        readings = np.arange(scales[field_name].size) / scale
        scales[field_name] = np.tanh(readings) if apply_tanh else readings
    return scales
