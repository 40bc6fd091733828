"""Distance lookups for compiled code. `layout` defines corridors, paths and routes."""

from typing import Any

from pacman_env.compiled.jit import inlined
from pacman_env.mazes.layout import ROUTE_LENGTH_SHIFT, ROUTE_SIDE_SHIFT, Maze


@inlined
def get_path_distance(maze: Maze, origin: int, target: int) -> int:
    """Return the length in steps of the shortest path in `maze` from the node `origin` to the node `target`."""
    node = maze.nodes[origin]
    via_end_a = node.steps_a + maze.junction_distance[node.end_a, target]
    via_end_b = node.steps_b + maze.junction_distance[node.end_b, target]
    within_corridor = abs(node.track - maze.nodes[target].track)
    return min(via_end_a, via_end_b, within_corridor)


@inlined
def get_route_distance(maze: Maze, corridor: int, steps_left: int, target: int) -> int:
    """Return the length in steps of the shortest route in `maze` to the node `target`.

    The mover is `steps_left` steps from the end of `corridor`.
    """
    distance = steps_left + get_route_length(maze.routes[corridor, target])
    if distance < 0:  # the target is behind the mover
        return abs(distance + get_lap_length(maze, corridor, steps_left))
    return distance


@inlined
def get_lap_length(maze: Maze, corridor: int, steps_left: int) -> int:
    """Return the offset for a node behind a mover that is `steps_left` steps from the end of `corridor` in `maze`.

    The route distance is the absolute value of the node's negative distance plus this offset. The sum is negative if
    the route returns from the front, as it does next to a dead end.
    """
    lap = maze.corridors[corridor].lap
    return lap - 2 * steps_left * (lap <= 0)


@inlined
def get_arrival_side(maze: Maze, corridor: int, steps_left: int, target: int) -> int:
    """Return the `get_route_side` of the route in `maze` to the node `target`.

    The mover is `steps_left` steps from the end of `corridor`. Next to a dead end, the route reaches a node behind the
    mover through the reverse corridor.
    """
    route = maze.routes[corridor, target]
    if maze.corridors[corridor].lap <= 0 and steps_left + get_route_length(route) < 0:
        route = maze.routes[maze.corridors[corridor].reverse, target]
    return get_route_side(route)


# A route is packed into one integer, so that a SIMD vector can contain four. These functions accept either form.


@inlined
def get_route_length(route: Any) -> Any:
    """Return the steps of `route` from the end of its corridor. They are negative for a node inside that corridor."""
    return route >> ROUTE_LENGTH_SHIFT


@inlined
def get_route_side(route: Any) -> Any:
    """Return the direction from which `route` arrives, as seen from its target node."""
    return route >> ROUTE_SIDE_SHIFT & 0b11


@inlined
def get_route_junction_mask(route: Any) -> Any:
    """Return a mask in which bit i is set if the target of `route` is on the route to the corridor's `junctions[i]`."""
    return route & 0b1111
