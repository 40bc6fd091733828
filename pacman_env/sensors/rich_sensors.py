"""The sensors that only the `rich` set contains. Like all sensors, they depend only on the current state.

The ticks to catch an edible ghost are estimated from its route distance d. Ms. Pac-Man moves 1 step per tick, and an
edible ghost 1/2.

- If the ghost approaches, the distance shrinks by 3/2 per tick, so they meet after 2d/3. This is approximated by
  11d/16, which needs only a shift.
- If it flees, the catch takes 2d if it continues straight, and d if it stays nearby. The estimate is 3d/2.
- A ghost that will be a threat again by that time is excluded.

A tour is the distance to one ghost plus the shortest path from it through the others (see `tours`), minimized over the
first ghost. The first leg of `edible_tour` is the catch time, and that of `lure_tour` is the path distance.
"""

from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined, outlined
from pacman_env.compiled.records import to_uint8
from pacman_env.compiled.simd import Lanes, make_lanes, reduce_min, to_bits, where
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.layout import Maze
from pacman_env.rules import reverse_direction
from pacman_env.sensors.ghost_features import Approach, GhostFeatures, compute_approach
from pacman_env.sensors.names import (
    COUNT_SCALE,
    LEAD_SCALE,
    LEVEL_TIME_SCALE,
    MAX_DISTANCE,
    SAFE_JUNCTIONS_SCALE,
    TOUR_SCALE,
    Row,
)
from pacman_env.sensors.safety import (
    UNREACHABLE,
    build_threat_model,
    compute_junction_lead,
    count_safe_junctions,
    find_safe_power_pills,
    get_blocking_distances,
)
from pacman_env.sensors.scratch import Readings, Scales, Scratch
from pacman_env.sensors.tours import compute_tour_lengths
from pacman_env.state import State

_ALL_GHOSTS = 0b1111


@outlined
def read_rich_sensors(
    readings: Readings, scratch: Scratch, scales: Scales, state: State, maze: Maze, ghosts: GhostFeatures
) -> None:
    """Write the rows of `GROUP_RICH`, in every open direction.

    Args:
        readings: The output, with a row per sensor and a column per direction.
        scratch: The buffers that receive the threats' arrival times.
        scales: The lookup tables from raw values to readings.
        state: The game state.
        maze: The tables of the current maze.
        ghosts: The result of `compute_ghost_features`.
    """
    threats = build_threat_model(scratch, state, maze, ghosts)
    edible_mask = to_bits(ghosts.is_edible)
    edible_tour_lengths = make_lanes(0, 0, 0, 0)
    lure_tour = UNREACHABLE
    if edible_mask:
        edible_tour_lengths = compute_tour_lengths(state, maze, edible_mask)
    elif state.power_pills and to_bits(ghosts.is_threat) == _ALL_GHOSTS:
        lure_tour = reduce_min(ghosts.path_distance + compute_tour_lengths(state, maze, _ALL_GHOSTS))

    for direction in range(DIRECTION_COUNT):
        if not has_bit(maze.nodes[state.node].open_directions, direction):
            continue
        edge = maze.edges[state.node, direction]
        approach = compute_approach(state, maze, ghosts, edge, direction)
        blocking_distances = get_blocking_distances(ghosts, approach, threats)
        safe_junction_count, safe_depth = count_safe_junctions(scratch, maze, edge, threats, blocking_distances)
        power_pill_lead, power_pill_distance = find_safe_power_pills(
            scratch, state, maze, edge, threats, blocking_distances
        )
        catch_times = _estimate_catch_times(ghosts, approach)
        eats_power_pill = maze.nodes[edge.neighbor].power_pill & state.power_pills != 0
        refuge_count = COUNT_SCALE if power_pill_lead else safe_junction_count  # a safe power pill saturates the sensor
        junction_lead = compute_junction_lead(scratch, maze, edge, threats, blocking_distances)
        for row, reading in (
            (Row.SAFE.value, scales.flag[int(refuge_count > 0)]),
            (Row.REFUGES.value, _normalize(scales, refuge_count, COUNT_SCALE)),
            (Row.SAFE_JUNCTIONS.value, _normalize(scales, safe_junction_count, SAFE_JUNCTIONS_SCALE)),
            (Row.SAFE_DEPTH.value, _normalize(scales, safe_depth, MAX_DISTANCE)),
            (Row.JUNCTION_LEAD.value, _normalize(scales, junction_lead, LEAD_SCALE)),
            (Row.POWER_PILL_LEAD.value, _normalize(scales, power_pill_lead, LEAD_SCALE)),
            (Row.SAFE_POWER_PILL_DISTANCE.value, _normalize(scales, power_pill_distance, MAX_DISTANCE)),
            (Row.CATCH_DISTANCE.value, _normalize(scales, reduce_min(catch_times), MAX_DISTANCE)),
            (Row.EDIBLE_TOUR.value, _normalize(scales, reduce_min(catch_times + edible_tour_lengths), TOUR_SCALE)),
            (Row.LURE_TOUR.value, _normalize(scales, lure_tour, TOUR_SCALE)),
            (Row.EATS_POWER_PILL.value, scales.flag[int(eats_power_pill)]),
            (Row.EATING_TOUR.value, _normalize(scales, lure_tour if eats_power_pill else 0, TOUR_SCALE)),
            (Row.TURNS_BACK.value, scales.flag[int(direction == reverse_direction(state.last_move))]),
            (Row.LEVEL_TIME.value, _normalize(scales, state.level_time, LEVEL_TIME_SCALE)),
        ):
            readings[row, direction] = reading


@inlined
def _estimate_catch_times(ghosts: GhostFeatures, approach: Approach) -> Lanes:
    distance = approach.route_distance
    catch_times = where(approach.is_fleeing, distance + (distance >> 1), 11 * distance >> 4)
    return where(ghosts.is_edible & (catch_times <= ghosts.threat_delay), catch_times, UNREACHABLE)


@inlined
def _normalize(scales: Scales, raw_value: int, scale: int) -> float:
    """Return `raw_value / scale`, clipped to 1 and rounded down to a multiple of `1 / MAX_DISTANCE`."""
    return scales.steps[to_uint8(min(raw_value, scale) * MAX_DISTANCE // scale)]
