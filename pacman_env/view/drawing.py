"""Draw a game. The window, the environments' `render` and exported images all use `draw_game`.

The parameter `progress` is the elapsed fraction of the last tick's animation, from 0 to 1.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pygame

from pacman_env import palette
from pacman_env.compiled.records import Array
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.mazes.graph import MazeGraph
from pacman_env.palette import Color
from pacman_env.state import GHOST_COUNT, Ghost
from pacman_env.view import sprites
from pacman_env.view.canvas import Canvas

HEADER_UNITS = 9
MIN_WIDTH_UNITS = 117
TRAIL_TICKS = 240
_TRAIL_FADE_LEVELS = 12
_BLINK_INTERVAL = 6  # ticks
_NEXT_GHOST_ALPHA = 90


class Overlay:
    """The base class of the optional layers and side panels. Its methods draw nothing.

    Args:
        visible: Whether the overlay is initially visible.

    Attributes:
        key: The key that toggles `visible`.
        label: The description in the key help.
        panel_width: The width in units of the overlay's panel beside the maze, or 0 for no panel.
    """

    key = ""
    label = ""
    panel_width = 0.0

    def __init__(self, *, visible: bool = False) -> None:
        self.visible = visible

    def draw_background(self, canvas: Canvas, game: Game) -> None:
        """Draw below the pills and characters of `game`. `canvas` has the maze's coordinates."""

    def draw_foreground(self, canvas: Canvas, game: Game, progress: float) -> None:
        """Draw above the characters of `game`.

        `canvas` has the maze's coordinates. `progress` is the elapsed fraction of the last tick's animation.
        """

    def draw_panel(self, canvas: Canvas, height: float) -> None:
        """Draw the panel, which is `height` units high. The origin of `canvas` is its top left corner."""


class Trail(Overlay):
    """Ms. Pac-Man's positions in the last `TRAIL_TICKS` ticks, colored by the module that chose each move.

    Args:
        module_count: The number of modules of the agent's network.
        visible: Whether the overlay is initially visible.
    """

    key = "t"
    label = "trail, colored by module"

    def __init__(self, module_count: int, *, visible: bool = False) -> None:
        super().__init__(visible=visible)
        self.module_count = module_count

    def draw_background(self, canvas: Canvas, game: Game) -> None:
        """Draw on `canvas` the positions since the last respawn in `game`, fading with age."""
        first_tick = max(game.time - TRAIL_TICKS, game.state.spawn_time + 1)
        steps = game.get_steps()[first_tick:]
        fade_levels = np.arange(len(steps))[::-1] * _TRAIL_FADE_LEVELS // TRAIL_TICKS
        size = canvas.to_pixels(2.2)
        corners = _get_sprite_corners(game.graph, canvas.scale, canvas.left, canvas.top, size)
        marks = zip(steps["module"].tolist(), fade_levels.tolist(), steps["node"].tolist(), strict=True)
        blits = [(_render_trail_mark(module, fade_level, size), corners[node]) for module, fade_level, node in marks]
        canvas.surface.blits(blits, False)

    def draw_foreground(self, canvas: Canvas, game: Game, progress: float) -> None:
        """Draw on `canvas` the legend of the module colors, if there are several modules.

        The legend is in the header above the maze of `game`, and does not depend on `progress`.
        """
        if self.module_count < 2:
            return
        swatch_count = min(self.module_count, len(palette.MODULES))
        maze_width, _ = sprites.get_maze_size(game.graph)
        x = maze_width / 2 - 16 - 1.5 * swatch_count
        y = -sprites.MARGIN - HEADER_UNITS / 2 + 0.5
        x += canvas.draw_text("MODULE", x, y, 3.6, palette.FAINT_TEXT) + 1
        for module in range(swatch_count):
            canvas.draw_box(palette.get_module_color(module), x, y - 2, 3.4, 3.6, 0.6)
            canvas.draw_text(str(module), x + 1.7, y, 3.6, palette.BACKGROUND, "center")
            x += 3.9


class Camera:
    """Renders a game off screen.

    Args:
        game: The game.
        scale: Pixels per unit.
        overlays: The overlays to draw, whether or not they are `visible`. Their panels are not drawn.
    """

    def __init__(self, game: Game, scale: float = 4, overlays: Sequence[Overlay] = ()) -> None:
        self.game = game
        self.overlays = overlays
        size = [2 * round(length * scale / 2) for length in get_game_size(game)]  # video codecs require even sizes
        self.canvas = Canvas(pygame.Surface(size), scale)

    def render(self) -> Array:
        """Return the game's current state as a uint8 RGB array of shape (height, width, 3)."""
        surface = self.canvas.surface
        surface.fill(palette.BACKGROUND)
        draw_game(self.canvas, self.game, self.overlays)
        pixels = np.empty((surface.get_height(), surface.get_width(), 3), np.uint8)
        pygame.image.frombuffer(pixels.data, surface.get_size(), "RGB").blit(surface, (0, 0))
        return pixels


def get_game_size(game: Game) -> tuple[float, float]:
    """Return the width and height in units that fit the header and every maze of `game`."""
    width = max(MIN_WIDTH_UNITS, sprites.get_side_length(game.graphs.width))
    height = HEADER_UNITS + sprites.get_side_length(game.graphs.height)
    return width, height


def draw_game(canvas: Canvas, game: Game, overlays: Sequence[Overlay] = (), progress: float = 1.0) -> None:
    """Draw the header, the maze, the pills and the characters.

    Args:
        canvas: The target, which must cover `get_game_size(game)` from its origin.
        game: The game.
        overlays: The overlays whose background and foreground to draw.
        progress: The elapsed fraction of the last tick's animation.
    """
    width, _ = get_game_size(game)
    maze_width, _ = sprites.get_maze_size(game.graph)
    walls_canvas = canvas.translate((width - maze_width) / 2, HEADER_UNITS)
    walls = sprites.render_walls(game.graph, int(game.state.maze), canvas.scale)
    walls_rect = walls_canvas.draw_image(walls, 0, 0, "topleft")
    _draw_header(canvas, game, width)

    maze_canvas = walls_canvas.translate(sprites.MARGIN, sprites.MARGIN)
    for overlay in overlays:
        overlay.draw_background(maze_canvas, game)
    _draw_pills(maze_canvas, game)
    _draw_next_ghost(maze_canvas, game)
    canvas.surface.set_clip(walls_rect)  # a character in a tunnel extends past the maze
    _draw_characters(maze_canvas, game, progress)
    canvas.surface.set_clip(None)
    for overlay in overlays:
        overlay.draw_foreground(maze_canvas, game, progress)


def get_pacman_position(game: Game, progress: float) -> tuple[float, float]:
    """Return the (x, y) in units at which to draw Ms. Pac-Man in `game`, interpolated by `progress`."""
    state = game.state
    has_moved = game.time > state.spawn_time + 1
    remaining_distance = 1 - progress if has_moved else 0
    return _get_position_behind(game, state.node, state.last_move, remaining_distance)


def get_ghost_position(game: Game, ghost_index: int, ghost: Ghost, progress: float) -> tuple[float, float] | None:
    """Return the (x, y) in units at which to draw `ghost`, the record of ghost `ghost_index` in `game`.

    The result is interpolated by `progress`. It is None while the ghost is in the lair of a maze without lair cells.
    """
    if ghost.lair_time == 0:
        if ghost.edible_time:  # an edible ghost moves on every second tick, so its move is animated over two
            progress = (int(ghost.edible_time) % 2 + progress) / 2
        return _get_position_behind(game, ghost.node, ghost.last_move, 1 - progress)
    lair_bounds = sprites.get_lair_bounds(game.graph)
    if not lair_bounds:
        return None
    left, top, right, bottom = lair_bounds
    x = left + 1.5 + (right - left - 3) * ghost_index / (GHOST_COUNT - 1)
    y_offset = abs((game.time + progress + 4 * ghost_index) % 16 - 8) / 4 - 1  # a triangle wave from -1 to 1
    return x, (top + bottom) / 2 + y_offset


def _get_position_behind(game: Game, node: int, direction: int, distance: float) -> tuple[float, float]:
    x, y = game.graph.points[node]
    dx, dy = sprites.OFFSETS_WITH_NONE[direction]
    return x - dx * distance, y - dy * distance


def _draw_header(canvas: Canvas, game: Game, width: float) -> None:
    y = HEADER_UNITS / 2 + 0.5
    canvas.draw_text(f"{game.state.score:,}", 3, y, 7.5)
    canvas.draw_text(f"LEVEL {game.level + 1}", width - 3, y, 4.6, anchor="midright")
    life_icon = sprites.render_pacman(Direction.RIGHT, sprites.IDLE_MOUTH_ANGLE, canvas.to_pixels(4.6))
    for life in range(game.state.lives):
        canvas.draw_image(life_icon, width - 23 - 4.6 * life, y - 0.3)


def _draw_pills(canvas: Canvas, game: Game) -> None:
    pill_size = canvas.to_pixels(1.2)
    pill = sprites.render_disc(palette.PILL, pill_size)
    corners = _get_sprite_corners(game.graph, canvas.scale, canvas.left, canvas.top, pill_size)
    canvas.surface.blits([(pill, corners[node]) for node in game.get_pill_nodes()], False)

    power_pill_size = canvas.to_pixels(3.8 if game.time // _BLINK_INTERVAL % 2 == 0 else 3.0)
    power_pill = sprites.render_disc(palette.PILL, power_pill_size)
    points = game.graph.points
    for node in game.get_power_pill_nodes():
        canvas.draw_image(power_pill, *points[node])


def _draw_next_ghost(canvas: Canvas, game: Game) -> None:
    """In a maze without lair cells, draw the next ghost to leave the lair semi-transparently on the exit."""
    if sprites.get_lair_bounds(game.graph):
        return
    ghosts_in_lair = [(ghost.lair_time, index) for index, ghost in enumerate(game.state.ghosts) if ghost.lair_time]
    if not ghosts_in_lair:
        return
    _, ghost_index = min(ghosts_in_lair)
    size = canvas.to_pixels(sprites.get_character_size(game.graph))
    sprite = sprites.render_ghost(palette.GHOSTS[ghost_index], Direction.NONE, 0, size).copy()
    sprite.set_alpha(_NEXT_GHOST_ALPHA)
    canvas.draw_image(sprite, *game.graph.points[game.graph.lair_exit])


def _draw_characters(canvas: Canvas, game: Game, progress: float) -> None:
    size = canvas.to_pixels(sprites.get_character_size(game.graph))
    mouth_angle = sprites.IDLE_MOUTH_ANGLE
    if game.state.last_move != Direction.NONE:
        mouth_angle = sprites.MOUTH_ANGLES[(game.time + 2) % len(sprites.MOUTH_ANGLES)]
    pacman = sprites.render_pacman(_get_facing_direction(game), mouth_angle, size)
    canvas.draw_image(pacman, *get_pacman_position(game, progress))

    phase = game.time // 4 % 2
    for index, ghost in enumerate(game.state.ghosts):
        if position := get_ghost_position(game, index, ghost, progress):
            sprite = sprites.render_ghost(_get_ghost_color(index, ghost), int(ghost.last_move), phase, size)
            canvas.draw_image(sprite, *position)


def _get_facing_direction(game: Game) -> int:
    """Return Ms. Pac-Man's last move, or the last attempted move if a wall blocked it."""
    if game.state.last_move == Direction.NONE and game.time > 0 and len(steps := game.get_steps()):
        return int(steps["move"][-1])
    return int(game.state.last_move)


def _get_ghost_color(ghost_index: int, ghost: Ghost) -> Color:
    if ghost.edible_time == 0:
        return palette.GHOSTS[ghost_index]
    is_blinking = ghost.edible_time <= palette.BLINK_TICKS and ghost.edible_time // _BLINK_INTERVAL % 2 == 1
    return palette.BLINKING if is_blinking else palette.EDIBLE


@lru_cache(maxsize=512)
def _render_trail_mark(module: int, fade_level: int, size: int) -> pygame.Surface:
    fade = 0.1 + 0.8 * fade_level / _TRAIL_FADE_LEVELS
    mark = pygame.Surface((size, size))
    mark.fill(sprites.blend_colors(palette.get_module_color(module), palette.BACKGROUND, fade))
    return mark


@lru_cache(maxsize=8)
def _get_sprite_corners(graph: MazeGraph, scale: float, left: float, top: float, size: int) -> list[list[int]]:
    """Return, for each node, the top left pixel of a square of `size` pixels that is centered on it."""
    corners = np.multiply(graph.points, scale) + np.subtract((left, top), size / 2)
    return corners.round().astype(int).tolist()
