"""Read Ms. Pac-Man's built-in sensors in every open direction."""

import math

from pacman_env.compiled.bits import count_bits, find_lowest_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import to_int64, to_uint8
from pacman_env.compiled.simd import prefetch, to_bits
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.layout import LOOKAHEAD_STEPS, Maze
from pacman_env.sensors.ghost_features import compute_approach, compute_ghost_features
from pacman_env.sensors.junction_options import count_junction_options
from pacman_env.sensors.names import GROUP_COMBINED_RANKING, GROUP_RICH, GROUP_SPLIT_RANKING, MAX_DISTANCE, Row
from pacman_env.sensors.pills import count_pills_ahead, find_pill_distance, find_power_pill_distance, update_pill_cache
from pacman_env.sensors.ranking import rank_ghosts, store_ghost_keys
from pacman_env.sensors.rich_sensors import read_rich_sensors
from pacman_env.sensors.scratch import CACHED_GAP_COUNT, Readings, Scales, Scratch
from pacman_env.state import GHOST_COUNT, State


@inlined
def read_sensors(readings: Readings, scratch: Scratch, scales: Scales, state: State, maze: Maze, groups: int) -> None:
    """Compute the readings of the built-in sensors.

    Args:
        readings: The output, of shape (ROW_COUNT, DIRECTION_COUNT). The column of a wall is undefined.
        scratch: The scratch memory that is paired with `readings` on every call.
        scales: The lookup tables from raw values to readings.
        state: The game state.
        maze: The current maze of `state`.
        groups: The bit set of the optional groups to compute, from `get_sensor_groups`.
    """
    if update_pill_cache(scratch, state, maze):
        pill_fraction = state.pills_left / maze.pill_count
        scratch.pills_left_reading = math.tanh(pill_fraction) if scales.applies_tanh else pill_fraction
        _fill_row(readings, Row.PILL_COUNT.value, state.pills_left)
    open_directions = to_int64(maze.nodes[state.node].open_directions)
    remaining = open_directions
    while remaining:
        _read_corridor_sensors(readings, scratch, scales, state, maze, to_uint8(find_lowest_bit(remaining)))
        remaining &= remaining - 1

    ghosts = compute_ghost_features(state, maze)
    remaining = open_directions
    while remaining:
        direction = to_uint8(find_lowest_bit(remaining))
        remaining &= remaining - 1
        edge = maze.edges[state.node, direction]
        approach = compute_approach(state, maze, ghosts, edge, direction)
        store_ghost_keys(scratch, ghosts, approach, edge, direction)
        option_count = count_junction_options(state, maze, edge, ghosts, approach)
        readings[Row.OPTIONS.value, direction] = scales.counts[option_count]

    threat_mask = to_bits(ghosts.is_threat)
    edible_mask = to_bits(ghosts.is_edible)
    _read_undirected_sensors(readings, scratch, scales, state, maze, threat_mask, edible_mask)
    if groups & GROUP_COMBINED_RANKING:
        rank_ghosts(readings, scratch, scales, threat_mask | edible_mask, Row.GHOST.value)
    if groups & GROUP_SPLIT_RANKING:
        rank_ghosts(readings, scratch, scales, threat_mask, Row.THREAT.value)
        rank_ghosts(readings, scratch, scales, edible_mask, Row.EDIBLE.value)
    if groups & GROUP_RICH:
        read_rich_sensors(readings, scratch, scales, state, maze, ghosts)


@inlined
def prefetch_scratch(scratch: Scratch, state: State, maze: Maze) -> None:
    """Prefetch what `read_sensors` will read from `scratch` for `state` in `maze`.

    Thousands of games' records exceed the CPU cache.
    """
    prefetch(scratch.ghost_keys, 0, 0)
    prefetch(scratch.cached_pills, 0)
    for direction in range(DIRECTION_COUNT):
        prefetch(scratch.pill_gaps, min(maze.edges[state.node, direction].corridor, CACHED_GAP_COUNT))


@inlined
def _read_corridor_sensors(
    readings: Readings, scratch: Scratch, scales: Scales, state: State, maze: Maze, direction: int
) -> None:
    edge = maze.edges[state.node, direction]
    for index in range(GHOST_COUNT):  # these loads miss the CPU cache, so they overlap with the pill sensors
        prefetch(maze.routes, edge.corridor, state.ghosts[index].node)
    pill_distance = find_pill_distance(scratch, state, maze, edge)
    pills_ahead = count_pills_ahead(scratch, state, maze, direction) if pill_distance <= LOOKAHEAD_STEPS else 0
    readings[Row.PILL_DISTANCE.value, direction] = _scale_distance(scales, pill_distance)
    power_pill_distance = find_power_pill_distance(state, maze, edge)
    readings[Row.POWER_PILL_DISTANCE.value, direction] = _scale_distance(scales, power_pill_distance)
    readings[Row.JUNCTION_DISTANCE.value, direction] = _scale_distance(scales, edge.steps_to_junction)
    readings[Row.PILLS_AHEAD.value, direction] = scales.pills_ahead[pills_ahead]
    readings[Row.JUNCTIONS_AHEAD.value, direction] = scales.junctions_ahead[edge.max_junctions]


@inlined
def _read_undirected_sensors(
    readings: Readings, scratch: Scratch, scales: Scales, state: State, maze: Maze, threat_mask: int, edible_mask: int
) -> None:
    edible_time = 0
    for index in range(GHOST_COUNT):
        edible_time = max(edible_time, state.ghosts[index].edible_time)
    is_power_pill_near = maze.nodes[state.node].sensed_power_pills & state.power_pills != 0
    _fill_row(readings, Row.BIAS.value, scales.flag[1])
    _fill_row(readings, Row.POWER_PILLS_LEFT.value, scales.counts[count_bits(state.power_pills)])
    _fill_row(readings, Row.PILLS_LEFT.value, scratch.pills_left_reading)
    _fill_row(readings, Row.EDIBLE_GHOSTS.value, scales.counts[count_bits(edible_mask)])
    _fill_row(readings, Row.EDIBLE_TIME.value, scales.steps[edible_time])
    _fill_row(readings, Row.ANY_EDIBLE.value, scales.flag[int(edible_mask != 0)])
    _fill_row(readings, Row.THREATS.value, scales.counts[count_bits(threat_mask)])
    _fill_row(readings, Row.ALL_THREATS.value, scales.flag[int(count_bits(threat_mask) == GHOST_COUNT)])
    _fill_row(readings, Row.POWER_PILL_NEAR.value, scales.flag[int(is_power_pill_near)])


@inlined
def _fill_row(readings: Readings, row: int, reading: float) -> None:
    for direction in range(DIRECTION_COUNT):
        readings[row, direction] = reading


@inlined
def _scale_distance(scales: Scales, distance: int) -> float:
    return scales.steps[to_uint8(min(distance, MAX_DISTANCE))]
