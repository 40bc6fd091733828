"""Per-tick features of the four ghosts, with one SIMD lane per ghost. `a`, `b`, `c` and `d` are the four lanes."""

from typing import NamedTuple

from pacman_env.compiled.jit import inlined
from pacman_env.compiled.simd import Lanes, make_lanes, where
from pacman_env.mazes.distances import (
    get_arrival_side,
    get_lap_length,
    get_path_distance,
    get_route_junction_mask,
    get_route_length,
    get_route_side,
)
from pacman_env.mazes.layout import Edge, Heading, Maze
from pacman_env.rules import CONTACT_DISTANCE
from pacman_env.state import Ghost, State

CorridorPosition = Heading | Edge


class CorridorPositions(NamedTuple):
    """Four directed positions: the corridor, the steps to its end, and the result of `get_lap_length`."""

    corridors: tuple[int, int, int, int]
    steps_left: Lanes
    lap_length: Lanes


class GhostFeatures(NamedTuple):
    """The features of each ghost that do not depend on Ms. Pac-Man's direction."""

    node: Lanes
    positions: CorridorPositions
    path_distance: Lanes  # from Ms. Pac-Man, with reversals allowed
    is_outside_lair: Lanes
    is_edible: Lanes
    is_threat: Lanes
    arrival_side: Lanes  # the direction from which the ghost's shortest route reaches Ms. Pac-Man
    came_from: Lanes  # as in `Heading`
    is_closing: Lanes  # the ghost is on a shortest path to Ms. Pac-Man, and will be a threat when they meet
    threat_delay: Lanes  # the ghost's remaining ticks as edible or in the lair
    harmless_until: Lanes  # Ms. Pac-Man passes the ghost safely in fewer steps than this


class Approach(NamedTuple):
    """The features of each ghost for one of Ms. Pac-Man's directions."""

    route_distance: Lanes
    junction_mask: Lanes  # the result of `get_route_junction_mask`
    is_incoming: Lanes
    is_fleeing: Lanes  # the ghost moves along Ms. Pac-Man's route to it, in the same direction


@inlined
def compute_ghost_features(state: State, maze: Maze) -> GhostFeatures:
    """Return the direction-independent features of the ghosts in `state`, whose current maze is `maze`."""
    a, b, c, d = get_ghosts(state)
    edible_time = make_lanes(a.edible_time, b.edible_time, c.edible_time, d.edible_time)
    lair_time = make_lanes(a.lair_time, b.lair_time, c.lair_time, d.lair_time)
    is_outside_lair = lair_time == 0
    is_edible = edible_time > 0
    positions = make_corridor_positions(
        maze, _get_heading(maze, a), _get_heading(maze, b), _get_heading(maze, c), _get_heading(maze, d)
    )
    path_distance = make_lanes(
        get_path_distance(maze, state.node, a.node),
        get_path_distance(maze, state.node, b.node),
        get_path_distance(maze, state.node, c.node),
        get_path_distance(maze, state.node, d.node),
    )
    # An edible ghost moves at half speed, so a head-on distance shrinks by 3 steps in 2 ticks.
    is_threat_on_contact = ~is_edible | (path_distance - CONTACT_DISTANCE >= 3 * (edible_time + 1 >> 1))
    arrival_side = get_route_side(_get_routes(maze, positions, state.node))
    if maze.has_dead_ends:
        arrival_side = make_lanes(
            _get_ghost_arrival_side(maze, a, state.node),
            _get_ghost_arrival_side(maze, b, state.node),
            _get_ghost_arrival_side(maze, c, state.node),
            _get_ghost_arrival_side(maze, d, state.node),
        )
    return GhostFeatures(
        node=make_lanes(a.node, b.node, c.node, d.node),
        positions=positions,
        path_distance=path_distance,
        is_outside_lair=is_outside_lair,
        is_edible=is_edible,
        is_threat=is_outside_lair & ~is_edible,
        arrival_side=arrival_side,
        came_from=make_lanes(
            _get_heading(maze, a).came_from,
            _get_heading(maze, b).came_from,
            _get_heading(maze, c).came_from,
            _get_heading(maze, d).came_from,
        ),
        is_closing=(get_route_distances(maze, positions, state.node) == path_distance) & is_threat_on_contact,
        threat_delay=edible_time + lair_time,
        harmless_until=where(is_outside_lair, edible_time, lair_time + 1),
    )


@inlined
def compute_approach(state: State, maze: Maze, ghosts: GhostFeatures, edge: Edge, direction: int) -> Approach:
    """Return the features of `ghosts` for `direction`, in which Ms. Pac-Man follows `edge` of `maze` in `state`."""
    a, b, c, d = get_ghosts(state)
    corridor = edge.corridor
    routes = make_lanes(
        maze.routes[corridor, a.node],
        maze.routes[corridor, b.node],
        maze.routes[corridor, c.node],
        maze.routes[corridor, d.node],
    )
    arrival_side = get_route_side(routes)
    steps_left = edge.steps_left
    if maze.has_dead_ends:
        arrival_side = make_lanes(
            get_arrival_side(maze, corridor, steps_left, a.node),
            get_arrival_side(maze, corridor, steps_left, b.node),
            get_arrival_side(maze, corridor, steps_left, c.node),
            get_arrival_side(maze, corridor, steps_left, d.node),
        )
    return Approach(
        route_distance=_decode_route_distances(routes, steps_left, get_lap_length(maze, corridor, steps_left)),
        junction_mask=get_route_junction_mask(routes),
        is_incoming=ghosts.arrival_side == direction,
        is_fleeing=arrival_side == ghosts.came_from,
    )


@inlined
def get_ghosts(state: State) -> tuple[Ghost, Ghost, Ghost, Ghost]:
    """Return the ghosts of `state` as a tuple, which compiled code can unpack."""
    return state.ghosts[0], state.ghosts[1], state.ghosts[2], state.ghosts[3]


@inlined
def make_corridor_positions(
    maze: Maze, a: CorridorPosition, b: CorridorPosition, c: CorridorPosition, d: CorridorPosition
) -> CorridorPositions:
    """Combine `a`, `b`, `c` and `d`, four positions in `maze`, into lanes."""
    return CorridorPositions(
        corridors=(a.corridor, b.corridor, c.corridor, d.corridor),
        steps_left=make_lanes(a.steps_left, b.steps_left, c.steps_left, d.steps_left),
        lap_length=make_lanes(
            get_lap_length(maze, a.corridor, a.steps_left),
            get_lap_length(maze, b.corridor, b.steps_left),
            get_lap_length(maze, c.corridor, c.steps_left),
            get_lap_length(maze, d.corridor, d.steps_left),
        ),
    )


@inlined
def get_route_distances(maze: Maze, positions: CorridorPositions, target: int) -> Lanes:
    """Return the route distance in `maze` from each of `positions` to the node `target`."""
    return _decode_route_distances(_get_routes(maze, positions, target), positions.steps_left, positions.lap_length)


@inlined
def _decode_route_distances(routes: Lanes, steps_left: Lanes, lap_length: Lanes) -> Lanes:
    distance = get_route_length(routes) + steps_left
    distance = where(distance < 0, distance + lap_length, distance)
    return where(distance < 0, 0 - distance, distance)


@inlined
def _get_routes(maze: Maze, positions: CorridorPositions, target: int) -> Lanes:
    a, b, c, d = positions.corridors
    return make_lanes(maze.routes[a, target], maze.routes[b, target], maze.routes[c, target], maze.routes[d, target])


@inlined
def _get_heading(maze: Maze, ghost: Ghost) -> Heading:
    return maze.headings[ghost.node, ghost.last_move]


@inlined
def _get_ghost_arrival_side(maze: Maze, ghost: Ghost, target: int) -> int:
    heading = _get_heading(maze, ghost)
    return get_arrival_side(maze, heading.corridor, heading.steps_left, target)
