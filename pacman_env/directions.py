"""The four directions. Ties between directions go to the lowest value."""

from enum import IntEnum


class Direction(IntEnum):
    """A move. `NONE` requests no change of direction."""

    UP = 0
    RIGHT = 1
    DOWN = 2
    LEFT = 3
    NONE = 4


DIRECTION_COUNT = 4
OPPOSITE = (2, 3, 0, 1)  # indexed by direction
OFFSETS = ((0, -1), (1, 0), (0, 1), (-1, 0))  # (dx, dy) of one step, indexed by direction
