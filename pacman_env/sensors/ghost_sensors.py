"""Read the sensors of a ghost network, for one ghost in each of its legal directions.

A *refuge* is a junction that Ms. Pac-Man can reach before any of the other three ghosts can threaten it. The refuge
sensors are the main source of cooperation: each ghost observes the escape routes that the others leave open.
"""

from pacman_env.compiled.bits import count_bits, has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import to_int64, to_uint8
from pacman_env.compiled.simd import to_bits
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.distances import get_arrival_side, get_path_distance, get_route_distance
from pacman_env.mazes.layout import Edge, Maze
from pacman_env.options import MAX_TICKS
from pacman_env.rules import CONTACT_DISTANCE
from pacman_env.sensors.ghost_features import compute_ghost_features, get_route_distances
from pacman_env.sensors.names import MAX_DISTANCE, SAFE_JUNCTIONS_SCALE, GhostRow, Row
from pacman_env.sensors.safety import UNREACHABLE, build_threat_model, get_junction_threat_time
from pacman_env.sensors.scratch import Readings, Scales, Scratch
from pacman_env.state import GHOST_COUNT, Ghost, State
from pacman_env.tasks import has_edible_ghost, is_edible, is_outside_lair, is_threat

_STEPS_PER_REFUGE = MAX_DISTANCE // SAFE_JUNCTIONS_SCALE  # converts a refuge count to an index of `Scales.steps`


@inlined
def read_ghost_sensors(
    readings: Readings, scratch: Scratch, scales: Scales, state: State, maze: Maze, ghost_index: int, exits: int
) -> None:
    """Compute the readings of `GHOST_SENSORS`.

    Args:
        readings: The output, of shape (ROW_COUNT, DIRECTION_COUNT). Only the columns in `exits` are written.
        scratch: The scratch memory.
        scales: The lookup tables from raw values to readings.
        state: The game state. It is modified temporarily.
        maze: The current maze of `state`.
        ghost_index: The index of a ghost that is outside the lair.
        exits: The bit set of the ghost's legal directions.
    """
    ghost = state.ghosts[ghost_index]
    ghost.lair_time = MAX_TICKS  # with this ghost in the lair, Ms. Pac-Man's sensors describe only the other three
    allies = compute_ghost_features(state, maze)
    build_threat_model(scratch, state, maze, allies)
    refuge_count = _find_refuges(scratch, state, maze)
    ghost.lair_time = 0

    pacman_distance = get_path_distance(maze, state.node, ghost.node)
    ally_chase_distances = get_route_distances(maze, allies.positions, state.node)
    power_pill_node, power_pill_distance, is_power_pill_open = _find_nearest_power_pill(scratch, state, maze)
    ambush_junction = maze.corridors[maze.headings[state.node, state.last_move].corridor].junctions[0]
    for direction in range(DIRECTION_COUNT):
        if not has_bit(exits, direction):
            continue
        edge = maze.edges[ghost.node, direction]
        chase_distance = _get_distance_along(maze, edge, state.node)
        arrival_side = get_arrival_side(maze, edge.corridor, edge.steps_left, state.node)
        covers_side = (
            allies.is_threat & (allies.arrival_side == arrival_side) & (ally_chase_distances <= chase_distance)
        )
        remaining_count, refuge_depth, distance_sum = _evaluate_refuges(scratch, state, maze, ghost, edge, refuge_count)
        ally_distance, follows_ally = _find_nearest_ally(state, maze, ghost_index, edge)
        next_junction = maze.corridors[edge.corridor].junctions[0]
        guard_distance = _get_distance_along(maze, edge, power_pill_node) if state.power_pills else UNREACHABLE
        for row, steps in (
            (GhostRow.CHASE_DISTANCE.value, chase_distance),
            (GhostRow.AMBUSH_DISTANCE.value, _get_distance_along(maze, edge, ambush_junction)),
            (GhostRow.CUTOFF_DISTANCE.value, distance_sum // refuge_count if refuge_count else chase_distance),
            (GhostRow.GUARD_DISTANCE.value, guard_distance),
            (GhostRow.ALLY_DISTANCE.value, ally_distance),
            (GhostRow.CORRIDOR_LENGTH.value, to_int64(edge.steps_to_junction)),
            (GhostRow.CORRIDOR_END_GAP.value, get_path_distance(maze, state.node, next_junction)),
            (GhostRow.PACMAN_REFUGES.value, remaining_count * _STEPS_PER_REFUGE),
            (GhostRow.PACMAN_REFUGE_DEPTH.value, refuge_depth),
            (GhostRow.REFUGES_TAKEN.value, MAX_DISTANCE * (refuge_count - remaining_count) // max(refuge_count, 1)),
            (GhostRow.PACMAN_DISTANCE.value, pacman_distance),
            (GhostRow.PACMAN_POWER_PILL_DISTANCE.value, power_pill_distance),
            (GhostRow.EDIBLE_TIME.value, to_int64(ghost.edible_time)),
        ):
            readings[row, direction] = scales.steps[to_uint8(min(steps, MAX_DISTANCE))]
        for row, flag in (
            (GhostRow.CLOSES_IN.value, get_path_distance(maze, state.node, edge.neighbor) < pacman_distance),
            (GhostRow.FLANKS.value, to_bits(covers_side) == 0),
            (GhostRow.MEETS_HEAD_ON.value, arrival_side == state.last_move),
            (GhostRow.FOLLOWS_ALLY.value, follows_ally),
            (GhostRow.IS_EDIBLE.value, is_edible(ghost)),
            (GhostRow.POWER_PILL_OPEN.value, is_power_pill_open),
            (Row.ANY_EDIBLE.value, has_edible_ghost(state)),
            (Row.BIAS.value, True),
        ):
            readings[row, direction] = scales.flag[int(flag)]
        is_nearer_threat = allies.is_threat & (allies.path_distance < pacman_distance)
        for row, count in (
            (GhostRow.NEARER_THREATS.value, count_bits(to_bits(is_nearer_threat))),
            (Row.THREATS.value, count_bits(to_bits(allies.is_threat)) + is_threat(ghost)),
            (Row.POWER_PILLS_LEFT.value, count_bits(state.power_pills)),
        ):
            readings[row, direction] = scales.counts[count]


@inlined
def _get_distance_along(maze: Maze, edge: Edge, target: int) -> int:
    return get_route_distance(maze, edge.corridor, edge.steps_left, target)


@inlined
def _find_refuges(scratch: Scratch, state: State, maze: Maze) -> int:
    """Store the refuges in `scratch` and return their count. A junction is excluded if a threat is on its path."""
    refuge_count = 0
    for junction in range(maze.junction_count):
        distance = get_path_distance(maze, state.node, junction)
        if distance + CONTACT_DISTANCE < get_junction_threat_time(scratch, junction):
            is_blocked = False
            for index in range(GHOST_COUNT):
                ghost = state.ghosts[index]
                ghost_distance = get_path_distance(maze, state.node, ghost.node)
                distance_through_ghost = ghost_distance + maze.junction_distance[junction, ghost.node]
                is_blocked |= is_threat(ghost) & (distance_through_ghost == distance)
            scratch.refuges[refuge_count] = junction
            refuge_count += not is_blocked
    return refuge_count


@inlined
def _evaluate_refuges(
    scratch: Scratch, state: State, maze: Maze, ghost: Ghost, edge: Edge, refuge_count: int
) -> tuple[int, int, int]:
    """Evaluate the refuges for the case that `ghost` follows `edge`.

    Returns:
        The number of refuges that remain, Ms. Pac-Man's distance to the farthest of those, and the sum of the ghost's
        route distances to all refuges.
    """
    remaining_count = 0
    max_distance = 0
    ghost_distance_sum = 0
    for index in range(refuge_count):
        junction = scratch.refuges[index]
        pacman_distance = get_path_distance(maze, state.node, junction)
        ghost_distance = _get_distance_along(maze, edge, junction)
        ghost_distance_sum += ghost_distance
        threat_time = max(ghost_distance + (ghost.edible_time >> 1), ghost.edible_time)
        if pacman_distance + CONTACT_DISTANCE < threat_time:
            remaining_count += 1
            max_distance = max(max_distance, pacman_distance)
    return remaining_count, max_distance, ghost_distance_sum


@inlined
def _find_nearest_power_pill(scratch: Scratch, state: State, maze: Maze) -> tuple[int, int, bool]:
    """Return the node and distance of Ms. Pac-Man's nearest power pill, and whether the allies leave any reachable."""
    nearest_node = state.node
    min_distance = UNREACHABLE
    is_any_reachable = False
    for index in range(maze.power_pill_count):
        if has_bit(state.power_pills, index):
            distance = get_path_distance(maze, state.node, maze.power_pill_nodes[index])
            is_any_reachable |= distance + CONTACT_DISTANCE < scratch.power_pill_threat_times[index]
            if distance < min_distance:
                nearest_node = maze.power_pill_nodes[index]
                min_distance = distance
    return nearest_node, min_distance, is_any_reachable


@inlined
def _find_nearest_ally(state: State, maze: Maze, ghost_index: int, edge: Edge) -> tuple[int, bool]:
    """Return the route distance to the nearest ally outside the lair, and whether any is in the corridor of `edge`."""
    min_distance = UNREACHABLE
    follows_ally = False
    for ally_index in range(GHOST_COUNT):
        ally = state.ghosts[ally_index]
        if ally_index != ghost_index and is_outside_lair(ally):
            min_distance = min(min_distance, _get_distance_along(maze, edge, ally.node))
            follows_ally |= maze.headings[ally.node, ally.last_move].corridor == edge.corridor
    return min_distance, follows_ally
