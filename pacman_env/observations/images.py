"""The `grid`, `rgb` and `grayscale` observations. Each is a copy of a maze's background with the objects drawn on."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pacman_env import palette
from pacman_env.compiled.bits import WORD_BITS, find_lowest_bit, has_bit
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array, Table
from pacman_env.directions import Direction
from pacman_env.mazes.layout import Maze, Node
from pacman_env.mazes.symbols import CELL_UNITS
from pacman_env.mazes.tables import MazeGraphs
from pacman_env.rules import EDIBLE_TIME, reverse_direction
from pacman_env.state import GHOST_COUNT, Ghost, State
from pacman_env.tasks import is_edible, is_outside_lair

GRID_UNITS = 2  # maze units per element of a grid plane
_NODE_OFFSET = CELL_UNITS // 2  # units from a cell's corner to its node
_MAX_INTENSITY = 255
# A sprite is a square of 2 * radius + 1 pixels.
_PILL_RADIUS = 0
_POWER_PILL_RADIUS = 1
_CHARACTER_RADIUS = CELL_UNITS // 2


class Plane(IntEnum):
    """The indices of the planes of the `grid` observation."""

    WALLS = 0
    PILLS = 1
    POWER_PILLS = 2
    PACMAN = 3
    THREATS = 4
    EDIBLE = 5  # the intensity is proportional to the remaining edible time
    WAKE = 6  # each ghost's previous grid position, which encodes its direction


class _SpriteColors(NamedTuple):
    """The colors of a pixel observation, each with one value per channel."""

    pill: tuple[int, ...]
    pacman: tuple[int, ...]
    threats: tuple[tuple[int, ...], ...]
    edible: tuple[int, ...]
    blinking: tuple[int, ...]


_RGB_COLORS = _SpriteColors(palette.PILL, palette.PACMAN, palette.GHOSTS, palette.EDIBLE, palette.BLINKING)
# These are not converted from RGB, because Blinky and an edible ghost have nearly the same luminance.
_GRAY_COLORS = _SpriteColors(pill=(150,), pacman=(190,), threats=((255,),) * GHOST_COUNT, edible=(80,), blinking=(120,))
_WALL_GRAY = 35
# A row for each ghost, by observation type. The gray levels occur nowhere else in a frame.
OUTLINE_COLORS = {
    "rgb": np.array(palette.GHOSTS, np.uint8),
    "grayscale": np.array([[205], [218], [231], [244]], np.uint8),
}


def make_grid_background(graphs: MazeGraphs, maze_index: int) -> Array:
    """Return the planes of `graphs[maze_index]` with only the walls set, with shape (planes, height, width)."""
    height = graphs.height * CELL_UNITS // GRID_UNITS
    width = graphs.width * CELL_UNITS // GRID_UNITS
    planes = np.zeros((len(Plane), height, width), np.uint8)
    planes[Plane.WALLS] = _MAX_INTENSITY
    columns, rows = (np.transpose(graphs[maze_index].points) + _NODE_OFFSET) // GRID_UNITS
    planes[Plane.WALLS, rows, columns] = 0
    return planes


def make_rgb_background(graphs: MazeGraphs, maze_index: int) -> Array:
    """Return the pixels of the walls of `graphs[maze_index]`, with shape (height, width, 3)."""
    frame = np.empty((graphs.height * CELL_UNITS, graphs.width * CELL_UNITS, 3), np.uint8)
    frame[:] = palette.WALL_FILLS[maze_index % len(palette.WALL_FILLS)]
    for x, y in graphs[maze_index].points:
        frame[y : y + CELL_UNITS + 1, x : x + CELL_UNITS + 1] = 0
    return frame


def make_grayscale_background(graphs: MazeGraphs, maze_index: int) -> Array:
    """Return the pixels of the walls of `graphs[maze_index]`, with shape (height, width)."""
    is_wall = make_rgb_background(graphs, maze_index).any(axis=-1)
    return np.where(is_wall, np.uint8(_WALL_GRAY), np.uint8(0))


def append_observer_plane(planes: Array, point: tuple[int, int]) -> Array:
    """Return a copy of `planes` with one more plane that marks `point`, the observing agent's (x, y) in units."""
    x, y = point
    extended = np.concatenate([planes, np.zeros_like(planes[:1])])
    extended[-1, (y + _NODE_OFFSET) // GRID_UNITS, (x + _NODE_OFFSET) // GRID_UNITS] = _MAX_INTENSITY
    return extended


@kernel
def observe_grid(games: Table[State], mazes: Table[Maze], backgrounds: Array, out: Array) -> None:
    """Write the planes of each of `games` to `out`. `backgrounds` has the `make_grid_background` of each of `mazes`."""
    for index in range(len(games)):
        game = games[index]
        maze = mazes[game.maze]
        planes = out[index]
        _copy_bytes(backgrounds[game.maze], planes)
        for word_index in range(maze.pill_words):
            pills = game.pills[word_index]
            while pills:
                _mark_node(planes[Plane.PILLS.value], _get_first_pill_node(maze, word_index, pills), _MAX_INTENSITY)
                pills &= pills - np.uint64(1)
        for pill in range(maze.power_pill_count):
            if has_bit(game.power_pills, pill):
                _mark_node(planes[Plane.POWER_PILLS.value], maze.nodes[maze.power_pill_nodes[pill]], _MAX_INTENSITY)
        _mark_node(planes[Plane.PACMAN.value], maze.nodes[game.node], _MAX_INTENSITY)
        for ghost_index in range(GHOST_COUNT):
            ghost = game.ghosts[ghost_index]
            if is_edible(ghost):
                intensity = _MAX_INTENSITY * ghost.edible_time // EDIBLE_TIME
                _mark_node(planes[Plane.EDIBLE.value], maze.nodes[ghost.node], intensity)
            elif is_outside_lair(ghost):
                _mark_node(planes[Plane.THREATS.value], maze.nodes[ghost.node], _MAX_INTENSITY)
            if ghost.last_move != Direction.NONE:
                _mark_node(planes[Plane.WAKE.value], _find_trailing_node(maze, ghost), _MAX_INTENSITY)


@kernel
def observe_rgb(games: Table[State], mazes: Table[Maze], backgrounds: Array, out: Array) -> None:
    """Write the pixels of each of `games` to `out`. `backgrounds` has the `make_rgb_background` of each of `mazes`."""
    for index in range(len(games)):
        game = games[index]
        _copy_bytes(backgrounds[game.maze], out[index])
        _draw_sprites(out[index], game, mazes[game.maze], _RGB_COLORS)


@kernel
def observe_grayscale(games: Table[State], mazes: Table[Maze], backgrounds: Array, out: Array) -> None:
    """Write the pixels of each of `games` to `out`.

    `backgrounds` has the `make_grayscale_background` of each of `mazes`.
    """
    for index in range(len(games)):
        game = games[index]
        _copy_bytes(backgrounds[game.maze], out[index])
        _draw_sprites(out[index, :, :, None], game, mazes[game.maze], _GRAY_COLORS)


@kernel
def outline_ghosts(games: Table[State], mazes: Table[Maze], colors: Array, frames: Array) -> None:
    """Draw a square of `colors[index]` around ghost `index` of `games[0]`, in `frames[index]`.

    `frames` has the shape (ghosts, height, width, channels), and `mazes` has the game's maze tables.
    """
    game = games[0]
    radius = _CHARACTER_RADIUS + 1
    _, height, width, channel_count = frames.shape
    for index in range(GHOST_COUNT):
        node = mazes[game.maze].nodes[game.ghosts[index].node]
        y = node.y + _NODE_OFFSET
        x = node.x + _NODE_OFFSET
        for row in range(max(y - radius, 0), min(y + radius + 1, height)):
            for column in range(max(x - radius, 0), min(x + radius + 1, width)):
                if max(abs(row - y), abs(column - x)) == radius:
                    for channel in range(channel_count):
                        frames[index, row, column, channel] = colors[index, channel]


@inlined
def _draw_sprites(frame: Array, game: State, maze: Maze, colors: _SpriteColors) -> None:
    for word_index in range(maze.pill_words):
        pills = game.pills[word_index]
        while pills:
            _draw_square(frame, _get_first_pill_node(maze, word_index, pills), _PILL_RADIUS, colors.pill)
            pills &= pills - np.uint64(1)
    for pill in range(maze.power_pill_count):
        if has_bit(game.power_pills, pill):
            _draw_square(frame, maze.nodes[maze.power_pill_nodes[pill]], _POWER_PILL_RADIUS, colors.pill)
    _draw_square(frame, maze.nodes[game.node], _CHARACTER_RADIUS, colors.pacman)
    for ghost_index in range(GHOST_COUNT):
        ghost = game.ghosts[ghost_index]
        if is_outside_lair(ghost):
            edible_color = colors.edible if ghost.edible_time > palette.BLINK_TICKS else colors.blinking
            color = edible_color if is_edible(ghost) else colors.threats[ghost_index]
            _draw_square(frame, maze.nodes[ghost.node], _CHARACTER_RADIUS, color)


@inlined
def _copy_bytes(source: Array, target: Array) -> None:
    source_bytes = source.flat
    target_bytes = target.flat
    for index in range(np.uint64(source.size)):
        target_bytes[index] = source_bytes[index]


@inlined
def _get_first_pill_node(maze: Maze, word_index: int, pills: int) -> Node:
    """Return the node of the lowest set bit of `pills`, which is word `word_index` of the pill bit set."""
    return maze.nodes[maze.pill_nodes[word_index * WORD_BITS + find_lowest_bit(pills)]]


@inlined
def _find_trailing_node(maze: Maze, ghost: Ghost) -> Node:
    """Return the node one grid element behind `ghost`, or the last node before a wall in that direction."""
    node = ghost.node
    backward = reverse_direction(ghost.last_move)
    for _ in range(GRID_UNITS):
        if has_bit(maze.nodes[node].open_directions, backward):
            node = maze.edges[node, backward].neighbor
    return maze.nodes[node]


@inlined
def _mark_node(plane: Array, node: Node, intensity: int) -> None:
    row = (node.y + _NODE_OFFSET) // GRID_UNITS
    column = (node.x + _NODE_OFFSET) // GRID_UNITS
    plane[row, column] = max(plane[row, column], intensity)


@inlined
def _draw_square(frame: Array, node: Node, radius: int, color: tuple[int, ...]) -> None:
    y = node.y + _NODE_OFFSET
    x = node.x + _NODE_OFFSET
    for row in range(y - radius, min(y + radius + 1, frame.shape[0])):
        for column in range(x - radius, min(x + radius + 1, frame.shape[1])):
            for channel in range(len(color)):
                frame[row, column, channel] = color[channel]
