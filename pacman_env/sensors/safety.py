"""The sensors for the junctions and power pills that Ms. Pac-Man can reach before any threat.

The *lead* at a target is the number of ticks by which Ms. Pac-Man arrives before a threat can make contact there.
"""

from typing import NamedTuple

from pacman_env.compiled.bits import count_bits, has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.simd import (
    BLOCK_SIZE,
    LANE_COUNT,
    Lanes,
    load_block,
    make_lanes,
    reduce_min,
    repeat_lanes,
    store,
    tile_lanes,
    to_bits,
    where,
)
from pacman_env.directions import Direction
from pacman_env.mazes.distances import get_path_distance, get_route_distance, get_route_length
from pacman_env.mazes.layout import Edge, Maze
from pacman_env.rules import CONTACT_DISTANCE, reverse_direction
from pacman_env.sensors.ghost_features import (
    Approach,
    CorridorPositions,
    GhostFeatures,
    get_ghosts,
    get_route_distances,
    make_corridor_positions,
)
from pacman_env.sensors.scratch import Scratch
from pacman_env.state import GHOST_COUNT, Ghost, State

UNREACHABLE = 1_000_000  # an infinite distance or time


class ThreatModel(NamedTuple):
    """When and from where each ghost can threaten Ms. Pac-Man, in any direction."""

    threat_delay: Lanes  # ticks until the ghost becomes a threat
    lost_steps: Lanes  # steps that it loses until then, relative to full speed
    has_no_heading: Lanes  # it is in the lair or has just left, so it may move in either direction
    reversed_positions: CorridorPositions  # toward the nodes behind it, which Ms. Pac-Man cannot reach through it


@inlined
def build_threat_model(scratch: Scratch, state: State, maze: Maze, ghosts: GhostFeatures) -> ThreatModel:
    """Return the threat model of `ghosts`, the ghost features of `state`.

    The earliest arrival of a threat at each junction and uneaten power pill of `maze` is stored in `scratch`.
    """
    a, b, c, d = get_ghosts(state)
    threats = ThreatModel(
        threat_delay=ghosts.threat_delay,
        lost_steps=where(ghosts.is_edible, ghosts.threat_delay >> 1, ghosts.threat_delay),
        has_no_heading=make_lanes(a.last_move, b.last_move, c.last_move, d.last_move) == Direction.NONE.value,
        reversed_positions=make_corridor_positions(
            maze, _get_back_edge(maze, a), _get_back_edge(maze, b), _get_back_edge(maze, c), _get_back_edge(maze, d)
        ),
    )
    _store_junction_threat_times(scratch, state, maze, ghosts, threats)
    for index in range(maze.power_pill_count):
        if has_bit(state.power_pills, index):
            node = maze.power_pill_nodes[index]
            lair_distance = get_path_distance(maze, maze.lair_exit, node)
            distance = where(threats.has_no_heading, lair_distance, get_route_distances(maze, ghosts.positions, node))
            arrival_time = distance + threats.lost_steps
            threat_time = where(arrival_time > threats.threat_delay, arrival_time, threats.threat_delay)
            scratch.power_pill_threat_times[index] = reduce_min(threat_time)
    return threats


@inlined
def get_blocking_distances(ghosts: GhostFeatures, approach: Approach, threats: ThreatModel) -> Lanes:
    """Return the route distance to each ghost that Ms. Pac-Man would meet head-on as a threat, else `UNREACHABLE`.

    `ghosts` and `threats` apply to all directions, and `approach` to the sensed one.
    """
    # A head-on distance to an edible ghost shrinks by 3 steps in 2 ticks, so they meet after 2/3 of it.
    is_edible_on_contact = ghosts.is_edible & (2 * approach.route_distance < 3 * threats.threat_delay)
    is_passable = threats.has_no_heading | approach.is_fleeing | is_edible_on_contact
    return where(is_passable, UNREACHABLE, approach.route_distance)


@inlined
def count_safe_junctions(
    scratch: Scratch, maze: Maze, edge: Edge, threats: ThreatModel, blocking_distances: Lanes
) -> tuple[int, int]:
    """Return the number of junctions with a positive lead along `edge`, and the route distance to the farthest.

    Args:
        scratch: The buffers with the arrival times of `build_threat_model`.
        maze: The tables of the current maze.
        edge: The edge that leaves Ms. Pac-Man's node in the sensed direction.
        threats: The result of `build_threat_model`.
        blocking_distances: The result of `get_blocking_distances` for that direction.
    """
    store(scratch.lane_buffer, 0, blocking_distances + threats.reversed_positions.steps_left)
    safe_count = 0
    max_distance = tile_lanes(make_lanes(0, 0, 0, 0))
    for block_start in _get_junction_block_starts(maze):
        distance = _load_junction_distances(maze, edge.corridor, block_start) + edge.steps_left
        is_safe = distance + CONTACT_DISTANCE < load_block(scratch.junction_threat_times, 0, block_start)
        for index in range(GHOST_COUNT):
            onward_distance = _load_junction_distances(maze, threats.reversed_positions.corridors[index], block_start)
            distance_through_ghost = onward_distance + scratch.lane_buffer[0, index]
            is_safe = is_safe & (distance_through_ghost > distance)
        safe_count += count_bits(to_bits(is_safe))
        max_distance = where(is_safe & (distance > max_distance), distance, max_distance)
    return safe_count, -reduce_min(0 - max_distance)


@inlined
def compute_junction_lead(
    scratch: Scratch, maze: Maze, edge: Edge, threats: ThreatModel, blocking_distances: Lanes
) -> int:
    """Return the lead at the next junction along `edge` of `maze`, in ticks.

    `scratch`, `threats` and `blocking_distances` are as in `count_safe_junctions`.
    """
    junction = maze.corridors[edge.corridor].junctions[0]
    threat_time = get_junction_threat_time(scratch, junction)
    return _compute_lead(maze, threats, blocking_distances, junction, edge.steps_to_junction, threat_time)


@inlined
def find_safe_power_pills(
    scratch: Scratch, state: State, maze: Maze, edge: Edge, threats: ThreatModel, blocking_distances: Lanes
) -> tuple[int, int]:
    """Return the maximum lead at a power pill along `edge`, and the distance to the nearest with a positive lead.

    Only the power pills of `maze` that are uneaten in `state` count. If none has a positive lead, the result is `(0,
    UNREACHABLE)`. `scratch`, `threats` and `blocking_distances` are as in `count_safe_junctions`.
    """
    max_lead = 0
    min_distance = UNREACHABLE
    for index in range(maze.power_pill_count):
        if has_bit(state.power_pills, index):
            node = maze.power_pill_nodes[index]
            distance = get_route_distance(maze, edge.corridor, edge.steps_left, node)
            threat_time = scratch.power_pill_threat_times[index]
            lead = _compute_lead(maze, threats, blocking_distances, node, distance, threat_time)
            max_lead = max(max_lead, lead)
            min_distance = min(min_distance, distance if lead > 0 else UNREACHABLE)
    return max_lead, min_distance


@inlined
def get_junction_threat_time(scratch: Scratch, junction: int) -> int:
    """Return the ticks until the first threat can be at `junction`, as `build_threat_model` stored in `scratch`."""
    return scratch.junction_threat_times[junction // LANE_COUNT, junction % LANE_COUNT]


@inlined
def _compute_lead(
    maze: Maze, threats: ThreatModel, blocking_distances: Lanes, target: int, distance: int, threat_time: int
) -> int:
    """Return the lead at `target`, or 0 if a threat arrives first or blocks the route."""
    distance_through_ghost = blocking_distances + get_route_distances(maze, threats.reversed_positions, target)
    is_blocked = to_bits(distance_through_ghost <= distance) != 0
    return 0 if is_blocked else max(0, threat_time - distance - CONTACT_DISTANCE)


@inlined
def _store_junction_threat_times(
    scratch: Scratch, state: State, maze: Maze, ghosts: GhostFeatures, threats: ThreatModel
) -> None:
    lair_exit = maze.nodes[maze.lair_exit]
    lair_time = reduce_min(where(threats.has_no_heading, threats.threat_delay, UNREACHABLE))
    corridor_end_times = where(threats.has_no_heading, UNREACHABLE, ghosts.positions.steps_left + threats.lost_steps)
    store(scratch.lane_buffer, 0, corridor_end_times)
    for block_start in _get_junction_block_starts(maze):
        via_a = load_block(maze.junction_distance, lair_exit.end_a, block_start) + lair_exit.steps_a
        via_b = load_block(maze.junction_distance, lair_exit.end_b, block_start) + lair_exit.steps_b
        min_time = where(via_a < via_b, via_a, via_b) + lair_time
        for index in range(GHOST_COUNT):
            onward_distance = _load_junction_distances(maze, ghosts.positions.corridors[index], block_start)
            arrival_time = onward_distance + scratch.lane_buffer[0, index]
            edible_time = state.ghosts[index].edible_time
            threat_time = where(arrival_time > edible_time, arrival_time, edible_time)
            min_time = where(threat_time < min_time, threat_time, min_time)
        nodes = repeat_lanes(make_lanes(0, 4, 8, 12)) + tile_lanes(make_lanes(0, 1, 2, 3)) + block_start
        # The nodes that pad the last block are not junctions, and must never count as safe.
        masked_time = where(nodes < maze.junction_count, min_time, -UNREACHABLE)
        store(scratch.junction_threat_times, block_start // LANE_COUNT, masked_time)


@inlined
def _get_back_edge(maze: Maze, ghost: Ghost) -> Edge:
    # The mask maps `Direction.NONE` to a valid index. The edge of a ghost without a heading is not used.
    return maze.edges[ghost.node, reverse_direction(ghost.last_move) & 0b11]


@inlined
def _get_junction_block_starts(maze: Maze) -> range:
    """The junctions have the lowest node indices, so they can be processed in contiguous SIMD blocks."""
    return range(0, maze.junction_count, BLOCK_SIZE)


@inlined
def _load_junction_distances(maze: Maze, corridor: int, block_start: int) -> Lanes:
    return get_route_length(load_block(maze.routes, corridor, block_start))
