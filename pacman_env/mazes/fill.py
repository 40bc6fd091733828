"""Fill a maze's lookup tables from its graph, so that rules and sensors need no search at run time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pacman_env.compiled.bits import WORD_BITS
from pacman_env.compiled.records import Array, get_dtype
from pacman_env.directions import DIRECTION_COUNT, OPPOSITE, Direction
from pacman_env.mazes.graph import MAX_NODES, MazeGraph
from pacman_env.mazes.layout import (
    FEARED_POWER_PILL_RANGE,
    MAZE_LAYOUTS,
    SENSED_POWER_PILL_RANGE,
    Maze,
    fill_table,
    require_capacity,
)
from pacman_env.mazes.lookahead import fill_lookahead
from pacman_env.mazes.route_tables import UNREACHABLE, compute_shortest_walks, fill_routes, find_successors

_TRACK_SPACING = 2 * MAX_NODES  # between corridors, so that their `Node.track` values differ by more than any distance


def has_capacity(dtype: np.dtype[Any], graphs: Sequence[MazeGraph]) -> bool:
    """Return whether the maze layout `dtype` has rows for all nodes, pills, corridors and endpoints of `graphs`."""
    row_counts = {
        "nodes": max(len(graph.points) for graph in graphs),
        "pill_nodes": max(len(graph.pills) for graph in graphs),
        "corridors": max(len(graph.corridors) for graph in graphs),
        "junction_distance": max(graph.endpoint_count for graph in graphs),
    }
    return all(row_count <= dtype[table].shape[0] for table, row_count in row_counts.items())


def fill_maze(maze: Maze, graph: MazeGraph) -> None:
    """Fill every table of the record `maze` from `graph`, and then set `maze.is_filled`.

    Raises:
        CapacityError: If the layout of `maze` is too small for `graph`.
    """
    require_capacity(has_capacity(maze.dtype, [graph]))
    maze.layout_index = [get_dtype(layout) for layout in MAZE_LAYOUTS].index(maze.dtype)
    successors = find_successors(graph)
    edges = graph.get_edges()
    _fill_scalars(maze, graph)
    _fill_nodes_and_pills(maze, graph)
    _fill_edges_and_headings(maze, graph, edges)
    _fill_path_distances(maze, graph, edges)
    _fill_power_pill_ranges(maze, graph)
    fill_routes(maze, graph, successors, edges)
    _fill_initial_headings(maze, graph)
    fill_lookahead(maze, graph, successors)
    maze.is_filled = True


def _fill_scalars(maze: Maze, graph: MazeGraph) -> None:
    maze.node_count = len(graph.points)
    maze.junction_count = graph.junction_count
    maze.pill_count = len(graph.pills)
    maze.pill_words = math.ceil(len(graph.pills) / WORD_BITS)
    maze.power_pill_count = len(graph.power_pills)
    maze.start = graph.start
    maze.lair_exit = graph.lair_exit
    maze.has_dead_ends = graph.dead_end_count > 0


def _fill_nodes_and_pills(maze: Maze, graph: MazeGraph) -> None:
    pill_count = len(graph.pills)
    power_pill_count = len(graph.power_pills)
    all_pills = (2**pill_count - 1).to_bytes(maze["all_pills"].nbytes, "little")
    maze["all_pills"][:] = np.frombuffer(all_pills, "<u8")
    maze["pill_nodes"][:pill_count] = graph.pills
    maze["power_pill_nodes"][:power_pill_count] = graph.power_pills
    nodes = maze["nodes"][: len(graph.points)]
    nodes["x"], nodes["y"] = zip(*graph.points, strict=True)
    nodes["is_junction"][: graph.junction_count] = True
    nodes["pill"] = -1
    nodes["pill"][graph.pills] = np.arange(pill_count)
    nodes["power_pill"][graph.power_pills] = 1 << np.arange(power_pill_count)


def _fill_edges_and_headings(maze: Maze, graph: MazeGraph, edges: Array) -> None:
    sources, moves, targets, corridors, steps_left = edges
    maze["edges"]["neighbor"][sources, moves] = targets
    maze["edges"]["corridor"][sources, moves] = corridors
    maze["edges"]["steps_left"][sources, moves] = steps_left
    open_directions = maze["nodes"]["open_directions"]
    np.bitwise_or.at(open_directions, sources, (1 << moves).astype(np.uint8))

    headings = maze["headings"]
    headings["corridor"][targets, moves] = corridors
    headings["steps_left"][targets, moves] = steps_left - 1
    reverse_moves = np.take(OPPOSITE, moves)
    forward_exits = open_directions[targets] & ~(1 << reverse_moves)
    headings["exits"][targets, moves] = np.where(forward_exits, forward_exits, 1 << reverse_moves)
    ends_in_dead_end = forward_exits[steps_left == 1] == 0  # one entry per corridor
    can_turn = (targets < graph.junction_count) | ends_in_dead_end[corridors]
    headings["came_from"][: len(graph.points)] = Direction.NONE
    headings["came_from"][targets, moves] = np.where(can_turn, Direction.NONE.value, reverse_moves)


def _fill_initial_headings(maze: Maze, graph: MazeGraph) -> None:
    """Fill the two headings with which movers spawn, which may correspond to no edge."""
    # Ms. Pac-Man's initial last move is left, even if no edge enters the start in that direction.
    start_exits = maze["headings"]["exits"][graph.start]
    if not start_exits[Direction.LEFT]:
        start_exits[Direction.LEFT] = maze.nodes[graph.start].open_directions

    # A ghost that has just left the lair counts as heading for the nearest junction, and to the right on a tie.
    edges = maze["edges"][graph.lair_exit]
    open_directions = maze.nodes[graph.lair_exit].open_directions
    moves = [move for move in range(DIRECTION_COUNT) if open_directions >> move & 1]
    edge = edges[min(moves, key=lambda move: (edges[move].steps_to_junction, move != Direction.RIGHT))]
    heading = (edge.corridor, edge.steps_left, open_directions, Direction.NONE)
    maze["headings"][graph.lair_exit, Direction.NONE] = heading


def _fill_path_distances(maze: Maze, graph: MazeGraph, edges: Array) -> None:
    sources, moves, targets, corridors, steps_left = edges
    first_nodes, last_nodes, lengths = np.array(
        [(corridor.nodes[0], corridor.nodes[-1], len(corridor.moves)) for corridor in graph.corridors]
    ).T
    edge_lengths = np.full((graph.endpoint_count, graph.endpoint_count), UNREACHABLE, np.int32)
    np.fill_diagonal(edge_lengths, 0)
    np.minimum.at(edge_lengths, (first_nodes, last_nodes), lengths)
    endpoint_distances = compute_shortest_walks(edge_lengths)

    # These initial values are those of an endpoint.
    node_count = len(graph.points)
    end_a = np.arange(node_count)
    end_b = np.arange(node_count)
    steps_a = np.zeros(node_count, np.int32)
    steps_b = np.zeros(node_count, np.int32)
    track = np.arange(node_count) * _TRACK_SPACING

    # Every other node is in two opposite corridors, and is measured along the one with the higher index.
    reverse_corridors = maze["edges"]["corridor"][targets, np.take(OPPOSITE, moves)]
    is_measured = (sources >= graph.endpoint_count) & (corridors > reverse_corridors)
    inner_nodes = sources[is_measured]
    inner_corridors = corridors[is_measured]
    end_a[inner_nodes] = first_nodes[inner_corridors]
    end_b[inner_nodes] = last_nodes[inner_corridors]
    steps_b[inner_nodes] = steps_left[is_measured]
    steps_a[inner_nodes] = lengths[inner_corridors] - steps_b[inner_nodes]
    track[inner_nodes] = (graph.endpoint_count + inner_corridors) * _TRACK_SPACING + steps_a[inner_nodes]

    distances = np.minimum(endpoint_distances[:, end_a] + steps_a, endpoint_distances[:, end_b] + steps_b)
    fill_table(maze["junction_distance"], distances)
    nodes = maze["nodes"][:node_count]
    nodes["end_a"] = end_a
    nodes["end_b"] = end_b
    nodes["steps_a"] = steps_a
    nodes["steps_b"] = steps_b
    nodes["track"] = track


def _fill_power_pill_ranges(maze: Maze, graph: MazeGraph) -> None:
    nodes = maze["nodes"][: len(graph.points)]
    endpoint_distances = maze["junction_distance"][:, : len(nodes)]
    for index, node_index in enumerate(graph.power_pills):
        node = nodes[node_index]
        via_end_a = endpoint_distances[node["end_a"]] + node["steps_a"]
        via_end_b = endpoint_distances[node["end_b"]] + node["steps_b"]
        within_corridor = np.abs(nodes["track"] - node["track"])
        distances = np.minimum(np.minimum(via_end_a, via_end_b), within_corridor)
        nodes["sensed_power_pills"][distances < SENSED_POWER_PILL_RANGE] |= 1 << index
        nodes["feared_power_pills"][distances < FEARED_POWER_PILL_RANGE] |= 1 << index
