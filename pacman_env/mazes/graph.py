"""The graph of a maze: nodes one step apart, grouped into corridors. Building it rejects unplayable mazes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.directions import OFFSETS, OPPOSITE, Direction
from pacman_env.mazes import generator
from pacman_env.mazes.grid import Cell, Grid, maze_text, parse_grid
from pacman_env.mazes.pools import is_generated
from pacman_env.mazes.symbols import CELL_UNITS, CORRIDOR, LAIR, LAIR_EXIT, PILL, POWER_PILL, START, WALL
from pacman_env.utils.errors import InputError

MAX_NODES = 8_000
MAX_JUNCTIONS = 1_024  # including dead ends
MAX_PILLS = 2_048
MAX_POWER_PILLS = 16

Point = tuple[int, int]  # x and y in steps
Adjacency = dict[Point, dict[int, Point]]  # the neighbors of each point, by direction


class CorridorPath(NamedTuple):
    """A directed corridor, from endpoint to endpoint. `moves[i]` leads from `nodes[i]` to `nodes[i + 1]`."""

    nodes: list[int]
    moves: list[int]


@dataclass(frozen=True, eq=False, repr=False)
class MazeGraph:
    """The graph of a maze. `maze_graph` creates it.

    Junctions have the lowest node indices, followed by dead ends. The other nodes are numbered along the corridors.

    Attributes:
        grid: The cells of the drawing.
        points: The (x, y) coordinates of each node, in steps from the top left corner.
        junction_count: The number of nodes with three or four neighbors.
        dead_end_count: The number of nodes with one neighbor.
        corridors: The directed corridors. Each corridor of the maze appears once in each direction.
        pills: The nodes with a pill, in ascending order.
        power_pills: The nodes with a power pill, in ascending order.
        start: The node on which Ms. Pac-Man starts.
        lair_exit: The node on which ghosts enter the maze.
    """

    grid: Grid
    points: list[Point]
    junction_count: int
    dead_end_count: int
    corridors: list[CorridorPath]
    pills: list[int]
    power_pills: list[int]
    start: int
    lair_exit: int

    @property
    def endpoint_count(self) -> int:
        """The number of nodes at which corridors end. In a maze that is a single cycle, the start is the only one."""
        return max(1, self.junction_count + self.dead_end_count)

    def get_edges(self) -> Array:
        """Return the directed edges, in corridor order, as an array of shape (5, edge count).

        Its rows are the source node, the move, the target node, the corridor, and the steps from the source node to
        the end of the corridor.
        """
        nodes = np.fromiter(chain.from_iterable(corridor.nodes for corridor in self.corridors), int)
        moves = np.fromiter(chain.from_iterable(corridor.moves for corridor in self.corridors), int)
        lengths = [len(corridor.moves) for corridor in self.corridors]
        corridors = np.repeat(np.arange(len(lengths)), lengths)
        edge_indices = np.arange(len(moves))
        steps_left = np.cumsum(lengths)[corridors] - edge_indices
        source_indices = edge_indices + corridors  # each corridor has one more node than moves
        return np.array([nodes[source_indices], moves, nodes[source_indices + 1], corridors, steps_left])


@lru_cache(maxsize=32)
def maze_graph(text: str) -> MazeGraph:
    """Build the graph of a maze.

    Args:
        text: A drawing, in the project's format or as a Berkeley layout.

    Returns:
        The graph. It is cached and shared, so callers must not modify it.

    Raises:
        InputError: If the maze is invalid or unplayable. The message starts with the line and column.
    """
    grid = parse_grid(text)
    start_cells = _find_start_cells(grid)
    start_distances = _compute_cell_distances(grid, start_cells[0])
    lair_exit = _get_midpoint(grid, _find_lair_exit_cells(grid, start_distances))
    grid = _remove_unreachable_cells(grid, start_distances)
    start = _get_midpoint(grid, start_cells)
    adjacency = _build_adjacency(grid)

    pills = _find_item_points(grid, adjacency, PILL)
    power_pills = _find_item_points(grid, adjacency, POWER_PILL)
    endpoints = [point for point, neighbors in adjacency.items() if len(neighbors) != 2]
    endpoints.sort(key=lambda point: point[::-1])
    _validate_count(grid, endpoints, MAX_JUNCTIONS, "junctions and dead ends")
    _validate_count(grid, pills, MAX_PILLS, "pills")
    _validate_count(grid, power_pills, MAX_POWER_PILLS, "power pills")
    if not pills:
        raise _make_point_error(grid, start, "the maze has no pills")

    junctions = [point for point in endpoints if len(adjacency[point]) > 2]
    dead_ends = [point for point in endpoints if len(adjacency[point]) < 2]
    endpoints = (junctions + dead_ends) or [start]
    node_indices = {point: index for index, point in enumerate(endpoints)}
    corridors = [
        _trace_corridor(adjacency, node_indices, len(endpoints), point, move)
        for point in endpoints
        for move in sorted(adjacency[point])
    ]
    return MazeGraph(
        grid=grid,
        points=list(node_indices),
        junction_count=len(junctions),
        dead_end_count=len(dead_ends),
        corridors=corridors,
        pills=sorted({node_indices[point] for point in pills}),
        power_pills=sorted({node_indices[point] for point in power_pills}),
        start=node_indices[start],
        lair_exit=node_indices[lair_exit],
    )


def get_max_pill_counts(sources: Sequence[str]) -> dict[str, int]:
    """Return the largest counts of `pills` and of `power_pills` that a maze in `sources` can have, by those keys."""
    graphs = [maze_graph(maze_text(source)) for source in sources if not is_generated(source)]
    pill_counts = [len(graph.pills) for graph in graphs]
    power_pill_counts = [len(graph.power_pills) for graph in graphs]
    if any(map(is_generated, sources)):
        pill_counts.append(generator.PILL_COUNTS[-1])
        power_pill_counts.append(generator.POWER_PILL_COUNT)
    return {"pills": max(pill_counts), "power_pills": max(power_pill_counts)}


def _validate_count(grid: Grid, points: list[Point], limit: int, name: str) -> None:
    if len(points) > limit:
        raise _make_point_error(grid, points[limit], f"the maze is over the limit of {limit:,} {name}")


def _make_point_error(grid: Grid, point: Point, message: str) -> InputError:
    cell = (round(point[0] / CELL_UNITS), round(point[1] / CELL_UNITS))
    return grid.make_error(cell, message)


def _get_point(grid: Grid, cell: Cell) -> Point:
    dx, dy = grid.shifts.get(cell, (0, 0))
    return cell[0] * CELL_UNITS + dx, cell[1] * CELL_UNITS + dy


def _get_midpoint(grid: Grid, cells: list[Cell]) -> Point:
    first_x, first_y = _get_point(grid, cells[0])
    last_x, last_y = _get_point(grid, cells[-1])
    return (first_x + last_x) // 2, (first_y + last_y) // 2


def _build_adjacency(grid: Grid) -> Adjacency:
    adjacency: Adjacency = {}

    def connect(point: Point, move: int, neighbor: Point) -> None:
        adjacency.setdefault(point, {})[move] = neighbor
        adjacency.setdefault(neighbor, {})[OPPOSITE[move]] = point

    for cell in grid.find_cells(CORRIDOR):
        adjacency.setdefault(_get_point(grid, cell), {})
        for move in (int(Direction.RIGHT), int(Direction.DOWN)):
            dx, dy = OFFSETS[move]
            next_cell = ((cell[0] + dx) % grid.width, (cell[1] + dy) % grid.height)
            if next_cell == cell or not grid.is_corridor(next_cell):
                continue
            point = _get_point(grid, cell)
            end_point = _get_point(grid, next_cell)
            if next_cell < cell:  # a tunnel, which is one step long
                connect(point, move, end_point)
                continue
            while point != end_point:
                next_point = (point[0] + dx, point[1] + dy)
                connect(point, move, next_point)
                point = next_point
        if len(adjacency) > MAX_NODES:
            message = f"the maze is over the limit of {MAX_NODES:,} nodes (about 4 per corridor cell)"
            raise grid.make_error(cell, message)
    return adjacency


def _find_start_cells(grid: Grid) -> list[Cell]:
    cells = grid.find_cells(START)
    if not cells:
        raise grid.make_error((0, 0), f"the maze has no start; mark it with {START}")
    if len(cells) > 1 and not _is_adjacent_pair(cells):
        raise grid.make_error(cells[-1], f"a second start; mark one cell with {START}, or two adjacent cells")
    return cells


def _find_lair_exit_cells(grid: Grid, start_distances: dict[Cell, int]) -> list[Cell]:
    """Reduce the ghost markers to one cell or two adjacent cells. `start_distances` has only the reachable cells."""
    markers = grid.find_cells(LAIR_EXIT)
    if not markers and not grid.is_berkeley:
        raise grid.make_error((0, 0), f"the maze has no lair exit; mark it with {LAIR_EXIT}")
    if _is_adjacent_pair(markers) and markers[0] in start_distances:
        return markers
    reachable_cells = [cell for cell in grid.find_cells(CORRIDOR) if cell in start_distances]
    reachable_markers = [marker for marker in markers if marker in start_distances]
    if markers and not reachable_markers:
        return [min(reachable_cells, key=lambda cell: _get_manhattan_distance(cell, markers[0]))]
    return [max(reachable_markers or reachable_cells, key=start_distances.__getitem__)]


def _get_manhattan_distance(cell: Cell, other: Cell) -> int:
    return abs(cell[0] - other[0]) + abs(cell[1] - other[1])


def _is_adjacent_pair(cells: list[Cell]) -> bool:
    return len(cells) == 2 and _get_manhattan_distance(*cells) == 1


def _compute_cell_distances(grid: Grid, origin: Cell) -> dict[Cell, int]:
    """Return the distance, in cells, from `origin` to each reachable cell."""
    corridor_cells = set(grid.find_cells(CORRIDOR))
    width, height = grid.width, grid.height
    distances = {origin: 0}
    queue = [origin]
    for x, y in queue:
        for dx, dy in OFFSETS:
            cell = ((x + dx) % width, (y + dy) % height)
            if cell in corridor_cells and cell not in distances:
                distances[cell] = distances[x, y] + 1
                queue.append(cell)
    return distances


def _remove_unreachable_cells(grid: Grid, start_distances: dict[Cell, int]) -> Grid:
    """Turn unreachable cells into walls. If no lair is drawn, a sealed rectangle with a ghost marker becomes one."""
    replacements = {cell: WALL for cell in grid.find_cells(CORRIDOR) if cell not in start_distances}
    if not replacements:
        return grid
    for cell in grid.find_cells(PILL + POWER_PILL):
        if cell in replacements:
            raise grid.make_error(cell, "unreachable pill: there is no path to it from the start")
    markers = grid.find_cells(LAIR_EXIT)
    if markers and all(marker in replacements for marker in markers) and not grid.find_cells(LAIR):
        sealed_cells = list(_compute_cell_distances(grid, markers[0]))
        bounding_box_area = np.prod(np.ptp(sealed_cells, axis=0) + 1)
        if bounding_box_area == len(sealed_cells):
            replacements |= dict.fromkeys(sealed_cells, LAIR)
    rows = [
        "".join(replacements.get((x, y), symbol) for x, symbol in enumerate(row)) for y, row in enumerate(grid.rows)
    ]
    return replace(grid, rows=rows)


def _find_item_points(grid: Grid, adjacency: Adjacency, symbol: str) -> list[Point]:
    """Return the point of each `symbol`: its unshifted position, unless a shift moved the corridor away from it."""
    points = []
    for cell in grid.find_cells(symbol):
        unshifted_point = (cell[0] * CELL_UNITS, cell[1] * CELL_UNITS)
        points.append(unshifted_point if unshifted_point in adjacency else _get_point(grid, cell))
    return points


def _trace_corridor(
    adjacency: Adjacency, node_indices: dict[Point, int], endpoint_count: int, point: Point, move: int
) -> CorridorPath:
    """Follow a corridor from `point` to the next endpoint, and add its new points to `node_indices`."""
    nodes = [node_indices[point]]
    moves = []
    neighbors = adjacency[point]
    while True:
        point = neighbors[move]
        nodes.append(node_indices.setdefault(point, len(node_indices)))
        moves.append(move)
        if nodes[-1] < endpoint_count:
            return CorridorPath(nodes, moves)
        neighbors = adjacency[point]
        if move not in neighbors:  # a corner
            (move,) = neighbors.keys() - {OPPOSITE[move]}
