"""Compose one frame of the window from the game, the side panels, the status line and the banners."""

from collections.abc import Sequence

import pygame

from pacman_env import palette
from pacman_env.state import EndReason
from pacman_env.view.canvas import Canvas
from pacman_env.view.controllers import Controller, KeyBinding
from pacman_env.view.drawing import Overlay, draw_game, get_game_size

STATUS_LINE_HEIGHT = 6
MIN_PANEL_HEIGHT = 138
_MIN_SCALE = 0.25
_SCALE_STEPS = 20  # the scale is rounded down to a multiple of 1 / _SCALE_STEPS
_MAX_TITLE_LENGTH = 40
_END_BANNERS = {EndReason.CAUGHT: "GAME OVER", EndReason.CLEARED: "ALL CLEAR!", EndReason.OUT_OF_TIME: "TIME UP"}


class Compositor:
    """Lays out and draws frames on any surface. All lengths are in units.

    Args:
        controller: Provides the game, the title and the footer.
        overlays: The overlays, of which the visible ones are drawn.
    """

    def __init__(self, controller: Controller, overlays: Sequence[Overlay]) -> None:
        self.controller = controller
        self.overlays = overlays
        self.game_width, self.game_height = get_game_size(controller.game)

    def get_size(self) -> tuple[float, float]:
        """Return the width and height of the frame, including the visible panels."""
        panels_width = sum(overlay.panel_width for overlay in self.overlays if overlay.visible)
        height = self.game_height + self.controller.footer_height + STATUS_LINE_HEIGHT
        if panels_width:
            height = max(height, MIN_PANEL_HEIGHT)
        return self.game_width + panels_width, height

    def make_canvas(self, surface: pygame.Surface) -> Canvas:
        """Return a canvas that centers the frame on `surface`, at the largest scale that fits."""
        width, height = self.get_size()
        surface_width, surface_height = surface.get_size()
        max_scale = min((surface_width + 1) / width, (surface_height + 1) / height)
        scale = max(_MIN_SCALE, int(_SCALE_STEPS * max_scale) / _SCALE_STEPS)
        return Canvas(surface, scale, (surface_width - width * scale) // 2, (surface_height - height * scale) // 2)

    def draw(
        self, surface: pygame.Surface, progress: float, status: str, banner: str, key_help: Sequence[KeyBinding]
    ) -> None:
        """Draw one frame.

        Args:
            surface: The target.
            progress: The elapsed fraction of the last tick's animation.
            status: The text at the right of the status line.
            banner: The text to show over the maze, or an empty string. A finished game shows its result instead.
            key_help: The key bindings to list over the maze. Unless it is empty, it replaces the banner.
        """
        surface.fill(palette.BACKGROUND)
        canvas = self.make_canvas(surface)
        game = self.controller.game
        visible_overlays = [overlay for overlay in self.overlays if overlay.visible]
        draw_game(canvas, game, visible_overlays, progress)
        self.controller.draw_footer(canvas.translate(0, self.game_height), self.game_width)

        status_y = self.game_height + self.controller.footer_height + STATUS_LINE_HEIGHT / 2 - 0.5
        canvas.draw_text(self.controller.title[:_MAX_TITLE_LENGTH], 3, status_y, 3.8, palette.FAINT_TEXT)
        canvas.draw_text(status, self.game_width - 3, status_y, 3.8, palette.FAINT_TEXT, "midright")

        _, height = self.get_size()
        panel_x = self.game_width
        for overlay in visible_overlays:
            if overlay.panel_width:
                overlay.draw_panel(canvas.translate(panel_x, 0), height)
                panel_x += overlay.panel_width

        center = canvas.translate(self.game_width / 2, self.game_height / 2)
        banner = _END_BANNERS.get(EndReason(game.state.end_reason), banner)
        if key_help:
            _draw_key_help(center, key_help)
        elif banner:
            _draw_banner(center, banner)


def _draw_banner(center: Canvas, text: str) -> None:
    center.draw_box(palette.DIVIDER, -23.4, 6.1, 46.8, 10.8, 2.3)
    center.draw_box(palette.PANEL, -23, 6.5, 46, 10, 2)
    center.draw_text(text, 0, 11.8, 8, palette.PACMAN, "center")


def _draw_key_help(center: Canvas, bindings: Sequence[KeyBinding]) -> None:
    height = 6 * len(bindings) + 8
    center.draw_box(palette.DIVIDER, -50.4, -height / 2 - 0.4, 100.8, height + 0.8, 2.3)
    center.draw_box(palette.PANEL, -50, -height / 2, 100, height, 2)
    for row, binding in enumerate(bindings):
        y = 7 + 6 * row - height / 2
        center.draw_text(binding.keys_label, -19, y, 4.6, palette.PACMAN, "midright")
        center.draw_text(binding.description, -15, y, 4.6)
