"""The images of the walls, the characters and text. All are drawn procedurally, and cached by size."""

import math
from functools import lru_cache

import numpy as np
import pygame
from PIL import Image, ImageDraw, ImageFilter

from pacman_env import palette
from pacman_env.directions import OFFSETS, Direction
from pacman_env.mazes.graph import MazeGraph
from pacman_env.mazes.symbols import CELL_UNITS, LAIR, WALL
from pacman_env.palette import Color

MARGIN = 4.5  # units from the edge of a maze's image to its coordinate 0
MOUTH_ANGLES = (4, 18, 32, 44, 32, 18)  # degrees, one per tick of the animation
IDLE_MOUTH_ANGLE = MOUTH_ANGLES[2]
OFFSETS_WITH_NONE = (*OFFSETS, (0, 0))  # by direction, including `Direction.NONE`
_CORRIDOR_RADIUS = 3.5
_NARROW_CORRIDOR_RADIUS = 2.5
_SUPERSAMPLED_SIZE = 128  # pixels; a sprite is drawn at this size and scaled down, for antialiasing
_WHITE = (255, 255, 255)
_DARK_BLUE = (20, 24, 90)
_RED = (255, 64, 110)
_PINK = (255, 190, 230)


def get_maze_size(graph: MazeGraph) -> tuple[float, float]:
    """Return the width and height of the image of `graph`, in units."""
    return get_side_length(graph.grid.width), get_side_length(graph.grid.height)


def get_side_length(cell_count: int) -> float:
    """Return the length in units of the side of a maze's image that spans `cell_count` cells."""
    return (cell_count - 1) * CELL_UNITS + 2 * MARGIN


@lru_cache(maxsize=32)
def get_corridor_radius(graph: MazeGraph) -> float:
    """Return half the width of the corridors of `graph`, in units.

    Corridors are narrower in a maze with walls of one cell, such as a Berkeley layout, so that those stay visible.
    """
    grid = graph.grid
    has_thin_wall = any(
        grid.is_corridor((x - dx, y - dy)) and grid.is_corridor((x + dx, y + dy))
        for x, y in grid.find_cells(WALL)
        for dx, dy in ((1, 0), (0, 1))
    )
    return _NARROW_CORRIDOR_RADIUS if grid.is_berkeley or has_thin_wall else _CORRIDOR_RADIUS


def get_character_size(graph: MazeGraph) -> float:
    """Return the side length in units of a character's sprite in `graph`, including its transparent border."""
    return 2 * get_corridor_radius(graph) + 0.6


@lru_cache(maxsize=32)
def get_lair_bounds(graph: MazeGraph) -> tuple[float, float, float, float] | None:
    """Return the left, top, right and bottom of the lair cells of `graph` in units, or None if it has none."""
    points = np.array(graph.grid.find_cells(LAIR)) * CELL_UNITS
    if not len(points):
        return None
    return (*points.min(axis=0), *points.max(axis=0))


@lru_cache(maxsize=16)
def render_walls(graph: MazeGraph, maze_index: int, scale: float) -> pygame.Surface:
    """Render a maze's walls by blurring a mask of its floor. The outline is where the blurred mask is near 50%.

    Args:
        graph: The maze.
        maze_index: The maze's index in the game, which selects the colors.
        scale: Pixels per unit.

    Returns:
        An opaque surface of the size that `get_maze_size` specifies.
    """
    image = _render_floor_mask(graph, scale).filter(ImageFilter.GaussianBlur(0.75 * scale))
    fill_color = palette.WALL_FILLS[maze_index % len(palette.WALLS)]
    line_color = palette.WALLS[maze_index % len(palette.WALLS)]
    gradient_stops = (0, 45, 85, 140, 185, 255)
    gradient_colors = [fill_color, fill_color, line_color, line_color, palette.BACKGROUND, palette.BACKGROUND]
    channels = [np.interp(range(256), gradient_stops, channel) for channel in np.transpose(gradient_colors)]
    image.putpalette(np.transpose(channels).astype(np.uint8).tobytes())

    surface = pygame.Surface(image.size)
    surface.blit(pygame.image.frombytes(image.convert("RGB").tobytes(), image.size, "RGB"), (0, 0))
    _draw_lair_gate(surface, graph, scale)
    return surface


def _render_floor_mask(graph: MazeGraph, scale: float) -> Image.Image:
    """Return a grayscale image that is 0 on the walls and 255 elsewhere."""
    width, height = get_maze_size(graph)
    mask = Image.new("L", (round(width * scale), round(height * scale)), 255)
    draw = ImageDraw.Draw(mask)

    def fill_box(left: float, top: float, right: float, bottom: float, padding: float, value: int = 255) -> None:
        bounds = (left - padding, top - padding, right + padding, bottom + padding)
        draw.rectangle([round((coordinate + MARGIN) * scale) for coordinate in bounds], value)

    fill_box(0, 0, width - 2 * MARGIN, height - 2 * MARGIN, MARGIN - 1.5, value=0)
    for x, y in graph.points:
        fill_box(x, y, x, y, get_corridor_radius(graph))
    if lair_bounds := get_lair_bounds(graph):
        fill_box(*lair_bounds, 1.8)
    return mask


def _draw_lair_gate(surface: pygame.Surface, graph: MazeGraph, scale: float) -> None:
    """Draw a gate in the wall between the lair and its exit, if the exit is two cells above the lair."""
    lair_bounds = get_lair_bounds(graph)
    if not lair_bounds:
        return
    left, top, right, _ = lair_bounds
    x, y = graph.points[graph.lair_exit]
    if left <= x <= right and top - y == 2 * CELL_UNITS:
        radius = get_corridor_radius(graph)
        gate = pygame.Rect(0, 0, 8 * scale, (7.1 - radius) * scale)
        gate.center = (round((x + MARGIN) * scale), round((y + 3.15 + radius / 2 + MARGIN) * scale))
        surface.fill(palette.BACKGROUND, gate)
        surface.fill(_PINK, gate.inflate(0, (radius - 6.3) * scale))


@lru_cache(maxsize=256)
def render_pacman(direction: int, mouth_angle: int, size: int) -> pygame.Surface:
    """Render Ms. Pac-Man.

    Args:
        direction: The direction that the sprite faces. `Direction.NONE` faces left.
        mouth_angle: Half the opening angle of the mouth, in degrees.
        size: The side length in pixels.
    """
    sprite = _make_transparent_surface(palette.PACMAN)
    angles = np.radians(np.linspace(mouth_angle, 360 - mouth_angle, 48))
    arc = [(64 + 52 * math.cos(angle), 66 + 52 * math.sin(angle)) for angle in angles]
    pygame.draw.polygon(sprite, palette.PACMAN, [(54, 66), *arc])
    pygame.draw.circle(sprite, _DARK_BLUE, (62, 36), 7)  # the eye
    for bow_half in (((30, 26), (4, 28), (22, 52)), ((30, 26), (32, 0), (56, 16))):
        pygame.draw.polygon(sprite, _RED, bow_half)
    pygame.draw.circle(sprite, _PINK, (30, 26), 7)  # the bow's knot
    if direction in (Direction.LEFT, Direction.NONE):
        sprite = pygame.transform.flip(sprite, True, False)
    elif direction != Direction.RIGHT:
        sprite = pygame.transform.rotate(sprite, 90 if direction == Direction.UP else -90)
    return pygame.transform.smoothscale(sprite, (size, size))


@lru_cache(maxsize=512)
def render_ghost(color: Color, direction: int, phase: int, size: int) -> pygame.Surface:
    """Render a ghost.

    Args:
        color: The body's color. `palette.EDIBLE` and `palette.BLINKING` select the edible face.
        direction: The direction in which the eyes look.
        phase: 0 or 1, the animation frame of the wavy bottom edge.
        size: The side length in pixels.
    """
    sprite = _make_transparent_surface(color)
    top_edge = [(64 - 52 * math.cos(angle), 62 - 52 * math.sin(angle)) for angle in np.linspace(0, math.pi, 32)]
    bottom_edge = [(x, 110 + 8 * math.cos((x - 12) / 104 * 6 * math.pi + phase * math.pi)) for x in range(116, 11, -2)]
    pygame.draw.polygon(sprite, color, top_edge + bottom_edge)
    if color in (palette.EDIBLE, palette.BLINKING):
        face_color = palette.PILL if color == palette.EDIBLE else _RED
        for x in (46, 82):
            pygame.draw.circle(sprite, face_color, (x, 52), 9)
        mouth = [(31 + 11 * index, 88 - 10 * (index % 2)) for index in range(7)]
        pygame.draw.lines(sprite, face_color, False, mouth, 6)
    else:
        dx, dy = OFFSETS_WITH_NONE[direction]
        for x in (43, 85):
            pygame.draw.ellipse(sprite, _WHITE, (x - 15 + 4 * dx, 36 + 4 * dy, 30, 38))
            pygame.draw.circle(sprite, _DARK_BLUE, (x + 11 * dx, 55 + 14 * dy), 9)
    return pygame.transform.smoothscale(sprite, (size, size))


@lru_cache(maxsize=1_024)
def render_disc(color: Color, size: int) -> pygame.Surface:
    """Render an antialiased disc of `color` with a diameter of `size` pixels."""
    sprite = _make_transparent_surface(color)
    pygame.draw.circle(sprite, color, (64, 64), 62)
    return pygame.transform.smoothscale(sprite, (size, size))


@lru_cache(maxsize=4_096)
def render_text(text: str, color: Color, size: int) -> pygame.Surface:
    """Render one line of `text` in `color` on a transparent background, with a font size of `size` pixels."""
    try:
        return _load_font(size).render(text, True, color)
    except pygame.error:  # any call of pygame.quit() in this process invalidates the cached fonts
        _load_font.cache_clear()
        return _load_font(size).render(text, True, color)


def blend_colors(start: Color, end: Color, fraction: float) -> Color:
    """Interpolate linearly between `start`, at a `fraction` of 0, and `end`, at 1."""
    red, green, blue = (round(low + (high - low) * fraction) for low, high in zip(start, end, strict=True))
    return red, green, blue


@lru_cache(maxsize=32)
def _load_font(size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(None, size)


def _make_transparent_surface(color: Color) -> pygame.Surface:
    surface = pygame.Surface((_SUPERSAMPLED_SIZE, _SUPERSAMPLED_SIZE), pygame.SRCALPHA)
    surface.fill((*color, 0))  # transparent black would leave a dark fringe after scaling
    return surface
