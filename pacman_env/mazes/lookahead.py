"""Precompute the pills and junctions on every route of `LOOKAHEAD_STEPS` steps."""

from contextlib import suppress
from functools import cache
from itertools import accumulate

import numpy as np

from pacman_env.compiled.records import Array, get_dtype
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.layout import (
    LOOKAHEAD_STEPS,
    MEDIUM_CORRIDORS,
    CapacityError,
    CompactMaze,
    Maze,
    require_capacity,
)
from pacman_env.mazes.symbols import CELL_UNITS

Routes = frozenset[int]  # each route is the bit set of its pills

_MAX_ROUTES_TO_PRUNE = 32
_MAX_ROUTES_IN_LARGE_MAZE = 250_000  # stops the build early in a large room of pills, whose masks fit in no table
_HORIZON_MASK = (2 << LOOKAHEAD_STEPS) - 1


def fill_lookahead(maze: Maze, graph: MazeGraph, successors: list[list[int]]) -> None:
    """Fill `Maze.pill_masks`, and the fields of each `Edge` that describe the routes ahead.

    A room of pills can have more routes than fit in `pill_masks`. Such a maze gets no masks, and the sensor searches.

    Args:
        maze: The record to fill, whose pill fields are already set.
        graph: The graph of the maze.
        successors: The result of `find_successors(graph)`.

    Raises:
        CapacityError: If the masks do not fit in a `CompactMaze`, whose kernels omit that search.
    """
    with suppress(CapacityError):
        _fill_edges(maze, graph, successors, has_pill_masks=True)
        return
    require_capacity(maze.dtype != get_dtype(CompactMaze))
    _fill_edges(maze, graph, successors, has_pill_masks=False)
    maze.pill_spacing = _find_pill_spacing(graph)


def _fill_edges(maze: Maze, graph: MazeGraph, successors: list[list[int]], *, has_pill_masks: bool) -> None:
    maze.has_pill_masks = has_pill_masks
    route_limit = _MAX_ROUTES_IN_LARGE_MAZE if len(graph.corridors) > MEDIUM_CORRIDORS else len(maze.pill_masks)
    pill_bits = {node: 1 << pill for pill, node in enumerate(graph.pills)}
    # prefix_pills[corridor][n] is the bit set of the pills on the corridor's first n steps.
    prefix_pills = [[0, *accumulate([pill_bits.get(node, 0) for node in nodes[1:]])] for nodes, _ in graph.corridors]
    tracked_pills = prefix_pills if has_pill_masks else [[0] * len(prefixes) for prefixes in prefix_pills]
    ends_at_junction = [nodes[-1] < graph.junction_count for nodes, _ in graph.corridors]
    events = _find_events(graph, successors)

    @cache
    def find_routes_beyond(corridor: int, step_count: int) -> tuple[Routes, int]:
        """Return the routes of `step_count` steps from the corridor's end, and their maximum number of junctions."""
        results = [find_routes(successor, 0, step_count) for successor in successors[corridor]]
        route_sets, junction_counts = zip(*results, strict=True)
        return frozenset().union(*route_sets), max(junction_counts)

    def find_routes(corridor: int, offset: int, step_count: int) -> tuple[Routes, int]:
        """Return the same for the routes that start `offset` steps into the corridor."""
        prefixes = tracked_pills[corridor]
        length = len(prefixes) - 1
        excess_steps = offset + step_count - length
        if excess_steps < 0:
            return frozenset([prefixes[offset + step_count] - prefixes[offset]]), 0
        # The steps after the last event change nothing, and dropping them makes more calls hit the cache.
        events_beyond = (events[corridor] >> length) & ((2 << excess_steps) - 1)
        routes, junction_count = find_routes_beyond(corridor, events_beyond.bit_length() - 1)
        if corridor_pills := prefixes[-1] - prefixes[offset]:
            routes = frozenset([corridor_pills | route for route in routes])
        return routes, junction_count + ends_at_junction[corridor]

    all_routes: list[int] = []
    route_ranges: dict[Routes, tuple[int, int]] = {}  # in `all_routes`
    results = []  # consecutive edges share a result until an event enters or leaves the horizon
    edge_nodes = []
    edge_moves = []
    edge_result_indices = []
    for corridor, (nodes, moves) in enumerate(graph.corridors):
        changed_offsets = 1 | events[corridor] | (events[corridor] >> LOOKAHEAD_STEPS)
        for offset in range(len(moves)):
            if changed_offsets >> offset & 1:
                routes, junction_count = find_routes(corridor, offset, LOOKAHEAD_STEPS)
                routes = _prune_routes(routes)
                if routes not in route_ranges:
                    first_route = len(all_routes)
                    all_routes += filter(None, routes)  # a route without pills needs no mask
                    route_ranges[routes] = first_route, len(all_routes)
                    require_capacity(len(all_routes) <= route_limit)
                results.append((*route_ranges[routes], prefix_pills[corridor][offset].bit_count(), junction_count))
            edge_result_indices.append(len(results) - 1)
        edge_nodes += nodes[:-1]
        edge_moves += moves

    mask_offsets = _fill_masks(maze, all_routes)
    first_routes, end_routes, next_pills, max_junctions = np.array(results)[edge_result_indices].T
    edges = maze["edges"]
    edge_indices = (np.array(edge_nodes), np.array(edge_moves))
    edges["first_mask"][edge_indices] = mask_offsets[first_routes]
    edges["end_mask"][edge_indices] = mask_offsets[end_routes]
    edges["next_pill"][edge_indices] = next_pills
    edges["max_junctions"][edge_indices] = max_junctions


def _find_events(graph: MazeGraph, successors: list[list[int]]) -> list[int]:
    """Return a bit set per corridor: bit n is set if step n of a route from its start reaches a pill or an endpoint.

    The lookahead changes only at those steps, so most edges need no search.
    """
    event_nodes = {*graph.pills, *range(graph.endpoint_count)}
    events = [
        sum([1 << step for step, node in enumerate(nodes) if node in event_nodes]) for nodes, _ in graph.corridors
    ]
    previous_events = None
    while events != previous_events:
        previous_events = events.copy()
        for corridor, (_, moves) in enumerate(graph.corridors):
            for successor in successors[corridor]:
                events[corridor] |= (events[successor] & _HORIZON_MASK) << len(moves)
    return events


def _prune_routes(routes: Routes) -> Routes:
    """Drop each route whose pills are a subset of another route's, as it can never have the maximum count."""
    if not 1 < len(routes) <= _MAX_ROUTES_TO_PRUNE:
        return routes
    maximal_routes: list[int] = []
    for route in sorted(routes, reverse=True):  # as an integer, a bit set is greater than its subsets
        for other in maximal_routes:
            if route | other == other:
                break
        else:
            maximal_routes.append(route)
    return frozenset(maximal_routes)


def _fill_masks(maze: Maze, routes: list[int]) -> Array:
    """Write a mask for each non-zero word of each route. Return each route's first mask index, then the mask count."""
    word_count = int(maze.pill_words)
    content = b"".join([route.to_bytes(8 * word_count, "little") for route in routes])
    words = np.frombuffer(content, "<u8").reshape(-1, word_count)
    route_indices, word_indices = np.nonzero(words)
    require_capacity(len(route_indices) <= len(maze.pill_masks))
    masks = maze["pill_masks"][: len(route_indices)]
    masks["pills"] = words[route_indices, word_indices]
    masks["word"] = word_indices
    masks["is_continuation"] = np.diff(route_indices, prepend=-1) == 0
    return np.searchsorted(route_indices, np.arange(len(routes) + 1))


def _find_pill_spacing(graph: MazeGraph) -> int:
    """Return the minimum steps between two pills, up to `CELL_UNITS`. Tunnels and shifted corridors reduce it."""
    sources, moves, targets, _, _ = graph.get_edges()
    neighbors = np.repeat(np.arange(len(graph.points))[:, None], DIRECTION_COUNT, axis=1)
    neighbors[sources, moves] = targets
    pills = np.array(graph.pills)[:, None]
    reached = pills
    for step_count in range(1, CELL_UNITS):
        reached = neighbors[reached].reshape(len(pills), -1)
        if (np.isin(reached, pills) & (reached != pills)).any():
            return step_count
    return CELL_UNITS
