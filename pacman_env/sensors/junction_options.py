"""The `options` sensor: the "options from next junction" of Schrum and Miikkulainen (IEEE TCIAIG 2016)."""

import numpy as np

from pacman_env.compiled.bits import WORD_BITS, find_lowest_bit, has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.simd import to_bits, where
from pacman_env.mazes.distances import get_path_distance, get_route_distance, get_route_junction_mask
from pacman_env.mazes.layout import Edge, Maze
from pacman_env.rules import CONTACT_DISTANCE
from pacman_env.sensors.ghost_features import Approach, GhostFeatures, get_route_distances
from pacman_env.state import State

_ALL_ROUTES = 0b1111


@inlined
def count_junction_options(state: State, maze: Maze, edge: Edge, ghosts: GhostFeatures, approach: Approach) -> int:
    """Count the safely reachable junctions that follow the next junction along `edge`.

    Route 0 leads to the next junction, and each other route to a junction after it. If route 0 is unsafe, the count is
    0. A route that clears the level needs to be safe only as far as the last pill.

    Args:
        state: The game state.
        maze: The tables of the current maze.
        edge: The edge that leaves Ms. Pac-Man's node in the sensed direction.
        ghosts: The result of `compute_ghost_features`.
        approach: The result of `compute_approach` for `edge`.
    """
    corridor = maze.corridors[edge.corridor]
    clearing_routes, last_pill_node, last_pill_distance = _find_level_clearing_routes(state, maze, edge)
    option_count = 0
    for route in range(corridor.junction_count):
        target = corridor.junctions[route]
        distance = edge.steps_left + corridor.junction_steps[route]
        is_option = (route > 0) & (target != state.node)
        if has_bit(clearing_routes, route) and last_pill_distance <= distance:
            target = last_pill_node
            distance = last_pill_distance
        is_safe = _is_route_safe(maze, ghosts, approach, route, target, distance)
        if route == 0 and not is_safe:
            return 0
        option_count += is_option & is_safe
    return option_count


@inlined
def _is_route_safe(
    maze: Maze, ghosts: GhostFeatures, approach: Approach, route: int, target: int, distance: int
) -> bool:
    is_toward_junction = approach.junction_mask & 1 << route != 0
    is_on_route = ghosts.is_outside_lair & is_toward_junction & (approach.route_distance <= distance)
    is_leaving_target = ghosts.is_threat & (ghosts.node == target) & ~approach.is_incoming
    is_ignored = is_on_route & (approach.is_fleeing | is_leaving_target)
    ghost_distance = get_route_distances(maze, ghosts.positions, target)
    if to_bits(~ghosts.is_outside_lair):
        ghost_distance = where(ghosts.is_outside_lair, ghost_distance, get_path_distance(maze, maze.lair_exit, target))
    arrival_time = ghosts.threat_delay + ghost_distance
    arrives_first = (ghosts.harmless_until <= distance) & (arrival_time <= distance + CONTACT_DISTANCE)
    return to_bits(~is_ignored & (is_on_route & ghosts.is_closing | arrives_first)) == 0


@inlined
def _find_level_clearing_routes(state: State, maze: Maze, edge: Edge) -> tuple[int, int, int]:
    """Return the bit set of routes that pass all remaining pills, and the farthest pill's node and route distance."""
    routes = _ALL_ROUTES
    last_pill_node = state.node
    max_distance = 0
    if state.power_pills != 0 or state.pills_left == 0:
        return 0, last_pill_node, max_distance
    for word_index in range(maze.pill_words):
        pills = state.pills[word_index]
        while pills and routes:
            node = maze.pill_nodes[word_index * WORD_BITS + find_lowest_bit(pills)]
            pills &= pills - np.uint64(1)
            routes &= get_route_junction_mask(maze.routes[edge.corridor, node])
            distance = get_route_distance(maze, edge.corridor, edge.steps_left, node)
            if distance > max_distance:
                last_pill_node = node
                max_distance = distance
    return routes, last_pill_node, max_distance
