"""Precompute the shortest route from the end of every corridor to every node. A route reverses only at a dead end."""

from functools import reduce

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.directions import DIRECTION_COUNT, OPPOSITE
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.layout import NO_JUNCTION, ROUTE_LENGTH_SHIFT, ROUTE_SIDE_SHIFT, Maze, fill_table

UNREACHABLE = 1_000_000
_MAX_DENSE_VERTICES = 600  # above this, Dijkstra's algorithm saves more time than importing SciPy takes
_CHUNK_ENTRIES = 1_000_000  # bounds the temporary arrays of a large maze


def compute_shortest_walks(edge_lengths: Array) -> Array:
    """Compute the length of the shortest walk of one or more edges between each pair of vertices.

    Args:
        edge_lengths: A square matrix, with `UNREACHABLE` where there is no edge.

    Returns:
        A matrix of the same shape, with `UNREACHABLE` where there is no walk.
    """
    vertex_count = len(edge_lengths)
    distances = edge_lengths.copy()
    if vertex_count <= _MAX_DENSE_VERTICES:  # Floyd-Warshall
        for via in range(vertex_count):
            np.minimum(distances, distances[:, via, None] + distances[via], out=distances)
        return distances

    from scipy.sparse import csgraph, csr_array

    sources, targets = np.nonzero(edge_lengths < UNREACHABLE)
    lengths = edge_lengths[sources, targets]
    edges = csr_array((lengths.astype(float), (sources, targets)), shape=edge_lengths.shape)
    for rows in _split_rows(0, vertex_count, vertex_count):
        distances[rows] = np.minimum(csgraph.dijkstra(edges, indices=range(rows.start, rows.stop)), UNREACHABLE)
    cycle_lengths = np.full(vertex_count, UNREACHABLE, edge_lengths.dtype)
    np.minimum.at(cycle_lengths, sources, lengths + distances[targets, sources])
    np.fill_diagonal(distances, cycle_lengths)
    return distances


def find_successors(graph: MazeGraph) -> list[list[int]]:
    """Return, for each corridor of `graph`, the corridors that a route can take next."""
    outgoing: dict[int, list[int]] = {}
    for corridor, (nodes, _) in enumerate(graph.corridors):
        outgoing.setdefault(nodes[0], []).append(corridor)
    successors = []
    for nodes, moves in graph.corridors:
        candidates = outgoing[nodes[-1]]
        non_reversing = [other for other in candidates if graph.corridors[other].moves[0] != OPPOSITE[moves[-1]]]
        successors.append(non_reversing or candidates)
    return successors


def fill_routes(maze: Maze, graph: MazeGraph, successors: list[list[int]], edges: Array) -> None:
    """Fill `Maze.routes`, `Maze.corridors`, `Maze.pill_order` and `Edge.steps_to_junction`.

    Args:
        maze: The record to fill.
        graph: The graph of the maze.
        successors: The result of `find_successors(graph)`.
        edges: The result of `graph.get_edges()`.

    Raises:
        CapacityError: If a table of `maze` is too small.
    """
    sources, moves, targets, corridors, steps_left = edges
    corridor_distances = _compute_corridor_distances(graph, successors)
    incoming_edges = _find_incoming_edges(targets)
    # A packed route is the sum of two parts: to the end of its last corridor, and back from there to its last edge.
    packed_distances = np.ascontiguousarray(corridor_distances.T)
    packed_distances <<= ROUTE_LENGTH_SHIFT
    arrival_sides = np.take(OPPOSITE, moves)
    packed_edges = ((1 - steps_left) << ROUTE_LENGTH_SHIFT | arrival_sides << ROUTE_SIDE_SHIFT).astype(np.int32)

    def compute_routes(last_edges: Array) -> Array:
        """Return a row per target node, as entire rows are fast to gather. Routes compare by length, then by side."""
        candidates = (packed_distances[corridors[edge]] + packed_edges[edge, None] for edge in last_edges)
        routes: Array = reduce(np.minimum, candidates)
        routes[np.arange(len(routes)), corridors[last_edges]] = packed_edges[last_edges]
        return routes

    def store_routes(nodes: slice, last_edges: Array, routes: Array) -> None:
        routes |= reduce(np.bitwise_or, (junction_masks[corridors[edge]] for edge in last_edges))
        fill_table(maze["routes"][:, nodes], routes.T)

    endpoints = slice(0, graph.endpoint_count)
    endpoint_routes = compute_routes(incoming_edges[:, endpoints])
    junction_masks = _fill_corridors(maze, graph, successors, corridor_distances.data, endpoint_routes.T.data)
    store_routes(endpoints, incoming_edges[:, endpoints], endpoint_routes)
    for nodes in _split_rows(graph.endpoint_count, len(graph.points), len(graph.corridors)):
        last_edges = incoming_edges[:2, nodes]  # a node inside a corridor has two
        store_routes(nodes, last_edges, compute_routes(last_edges))

    steps_to_junction = steps_left + maze["corridors"]["junction_steps"][corridors, 0]
    maze["edges"]["steps_to_junction"][sources, moves] = steps_to_junction if graph.junction_count else NO_JUNCTION
    for rows in _split_rows(0, len(graph.corridors), len(graph.pills)):
        pill_route_lengths = maze["routes"][rows].take(graph.pills, axis=1) >> ROUTE_LENGTH_SHIFT
        _fill_pill_order(maze, rows, pill_route_lengths)


def _split_rows(start: int, stop: int, column_count: int) -> list[slice]:
    """Split a range of rows into slices of about `_CHUNK_ENTRIES` entries."""
    row_count = _CHUNK_ENTRIES // column_count
    return [slice(first, min(first + row_count, stop)) for first in range(start, stop, row_count)]


def _compute_corridor_distances(graph: MazeGraph, successors: list[list[int]]) -> Array:
    """Return the length of the shortest route from the end of each corridor to the end of each corridor."""
    corridor_count = len(graph.corridors)
    edge_lengths = np.full((corridor_count, corridor_count), UNREACHABLE, np.int32)
    for corridor in range(corridor_count):
        for successor in successors[corridor]:
            edge_lengths[corridor, successor] = len(graph.corridors[successor].moves)
    return compute_shortest_walks(edge_lengths)


def _find_incoming_edges(targets: Array) -> Array:
    """Return the indices of the edges into each node, with shape (4, node count). Short columns repeat their last."""
    edges_by_target = np.argsort(targets)
    degrees = np.bincount(targets)
    first_positions = np.cumsum(degrees) - degrees
    offsets = np.minimum(np.arange(DIRECTION_COUNT)[:, None], degrees - 1)
    incoming_edges: Array = edges_by_target[first_positions + offsets]
    return incoming_edges


def _fill_corridors(
    maze: Maze,
    graph: MazeGraph,
    successors: list[list[int]],
    corridor_distances: memoryview,
    endpoint_routes: memoryview,
) -> Array:
    """Fill `Maze.corridors`, except `pill_count`.

    Returns:
        A matrix in which bit i of [a, b] is set if corridor a is on the route from corridor b to its `junctions[i]`.
    """
    corridor_count = len(graph.corridors)
    lengths = [len(moves) for _, moves in graph.corridors]
    end_nodes = [nodes[-1] for nodes, _ in graph.corridors]
    # The corridor that arrives at an endpoint from each side.
    incoming = {(nodes[-1], OPPOSITE[moves[-1]]): corridor for corridor, (nodes, moves) in enumerate(graph.corridors)}
    dead_ends = range(graph.junction_count, graph.junction_count + graph.dead_end_count)

    def trace_route(first: int, junction: int) -> list[int]:
        """Return the corridors of the shortest route from corridor `first` to `junction`."""
        route = [first]
        if junction == end_nodes[first]:
            return route
        arrival_side = endpoint_routes[first, junction] >> ROUTE_SIDE_SHIFT & 0b11
        last = incoming[junction, arrival_side]
        while last not in successors[route[-1]]:
            route.append(min(successors[route[-1]], key=lambda other: lengths[other] + corridor_distances[other, last]))
        route.append(last)
        return route

    junction_masks = [bytearray(corridor_count) for _ in range(corridor_count)]
    rows = []
    for corridor, (nodes, moves) in enumerate(graph.corridors):
        into_junction = successors[corridor][0] if nodes[-1] in dead_ends else corridor
        next_endpoints = [end_nodes[other] for other in (into_junction, *successors[into_junction])]
        junctions = [node for node in next_endpoints if node < graph.junction_count]
        for bit, junction in enumerate(junctions):
            for other in trace_route(corridor, junction):
                junction_masks[other][corridor] |= 1 << bit
        junction_steps = [endpoint_routes[corridor, junction] >> ROUTE_LENGTH_SHIFT for junction in junctions]
        steps_to_start = endpoint_routes[corridor, nodes[0]] >> ROUTE_LENGTH_SHIFT
        has_dead_end = nodes[0] in dead_ends or nodes[-1] in dead_ends
        lap = len(moves) - steps_to_start if has_dead_end else len(moves) + steps_to_start
        reverse = incoming[nodes[0], moves[0]]
        padding = [0] * (DIRECTION_COUNT - len(junctions))
        rows.append((lap, reverse, len(junctions), junctions + padding, junction_steps + padding))
    fields = ("lap", "reverse", "junction_count", "junctions", "junction_steps")
    for field, column in zip(fields, zip(*rows, strict=True), strict=True):
        maze["corridors"][field][:corridor_count] = column
    return np.frombuffer(b"".join(junction_masks), np.uint8).reshape(corridor_count, corridor_count)


def _fill_pill_order(maze: Maze, corridors: slice, route_lengths: Array) -> None:
    """Fill `pill_order` and `pill_count` of `corridors`. `route_lengths` has shape (corridor count, pill count)."""
    corridor_count, pill_count = route_lengths.shape
    is_in_corridor = route_lengths <= 0
    corridor_pill_counts = is_in_corridor.sum(axis=1)
    maze["corridors"]["pill_count"][corridors] = corridor_pill_counts

    laps = maze["corridors"]["lap"][corridors, None]
    distances_from_end = np.where(is_in_corridor, np.abs(route_lengths + laps), route_lengths)
    by_route_length = np.argsort(route_lengths.astype(np.int16), axis=1, kind="stable")
    by_distance_from_end = np.argsort(distances_from_end.astype(np.int16), axis=1, kind="stable")
    order = np.zeros((corridor_count, pill_count + corridor_pill_counts.max()), np.int16)
    order[:, :pill_count] = by_route_length
    for row, offset in enumerate(corridor_pill_counts.tolist()):
        order[row, offset : offset + pill_count] = by_distance_from_end[row]
    fill_table(maze["pill_order"][corridors], order)
