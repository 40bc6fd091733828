"""The sensors of the ghosts ranked by route distance, with one SIMD lane per direction.

The features of a ghost in a direction are packed into one integer key, so sorting the keys ranks the ghosts. From the
most significant bits down, a key contains the distance, the ghost's index to break ties, and the flags.
"""

from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.simd import Lanes, gather, make_lanes, store, to_floats, where
from pacman_env.mazes.layout import Edge
from pacman_env.sensors.ghost_features import Approach, GhostFeatures
from pacman_env.sensors.names import MAX_DISTANCE, ROWS_PER_RANK, RankRow
from pacman_env.sensors.scratch import Readings, Scales, Scratch

_INCOMING_FLAG = 1
_TRAPPED_FLAG = 2
_EDIBLE_FLAG = 4
_INDEX_SHIFT = 3
_DISTANCE_SHIFT = 5
_MISSING_KEY = 1_000_000 << _DISTANCE_SHIFT


@inlined
def store_ghost_keys(scratch: Scratch, ghosts: GhostFeatures, approach: Approach, edge: Edge, direction: int) -> None:
    """Store the sort keys of `ghosts` for `direction` in `scratch`. `approach` and `edge` are for that direction."""
    keys = approach.route_distance << _DISTANCE_SHIFT | make_lanes(0, 1, 2, 3) << _INDEX_SHIFT
    keys = where(approach.is_incoming, keys | _INCOMING_FLAG, keys)
    keys = where(approach.route_distance < edge.steps_to_junction, keys | _TRAPPED_FLAG, keys)
    keys = where(ghosts.is_edible, keys | _EDIBLE_FLAG, keys)
    store(scratch.ghost_keys, direction, keys)


@inlined
def rank_ghosts(readings: Readings, scratch: Scratch, scales: Scales, ghost_mask: int, first_row: int) -> None:
    """Write the readings of a set of ghosts, nearest first. Unused ranks are missing.

    Args:
        readings: The output, with a row per sensor and a column per direction.
        scratch: The buffers with the keys of `store_ghost_keys`.
        scales: The lookup tables from raw values to readings.
        ghost_mask: The bit set of the ghosts to rank.
        first_row: The first row of the nearest ghost. Each rank has `ROWS_PER_RANK` rows.
    """
    # An optimal sorting network for four keys.
    first, second = _sort_pair(_load_keys(scratch, ghost_mask, 0), _load_keys(scratch, ghost_mask, 1))
    third, fourth = _sort_pair(_load_keys(scratch, ghost_mask, 2), _load_keys(scratch, ghost_mask, 3))
    first, third = _sort_pair(first, third)
    second, fourth = _sort_pair(second, fourth)
    second, third = _sort_pair(second, third)
    _write_rank(readings, scales, first_row, first)
    _write_rank(readings, scales, first_row + ROWS_PER_RANK, second)
    _write_rank(readings, scales, first_row + 2 * ROWS_PER_RANK, third)
    _write_rank(readings, scales, first_row + 3 * ROWS_PER_RANK, fourth)


@inlined
def _load_keys(scratch: Scratch, ghost_mask: int, ghost_index: int) -> Lanes:
    keys = scratch.ghost_keys
    if has_bit(ghost_mask, ghost_index):
        return make_lanes(keys[0, ghost_index], keys[1, ghost_index], keys[2, ghost_index], keys[3, ghost_index])
    return make_lanes(_MISSING_KEY, _MISSING_KEY, _MISSING_KEY, _MISSING_KEY)


@inlined
def _sort_pair(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return where(a < b, a, b), where(a < b, b, a)


@inlined
def _write_rank(readings: Readings, scales: Scales, first_row: int, keys: Lanes) -> None:
    distance = keys >> _DISTANCE_SHIFT
    true_reading = scales.flag[1]
    clipped_distance = where(distance < MAX_DISTANCE, distance, MAX_DISTANCE)
    store(readings, first_row + RankRow.DISTANCE.value, gather(scales.steps, clipped_distance))
    store(readings, first_row + RankRow.INCOMING.value, to_floats(keys & _INCOMING_FLAG != 0) * true_reading)
    store(readings, first_row + RankRow.TRAPPED.value, to_floats(keys & _TRAPPED_FLAG != 0) * true_reading)
    store(readings, first_row + RankRow.EDIBLE.value, to_floats(keys & _EDIBLE_FLAG != 0) * true_reading)
