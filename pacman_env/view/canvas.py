"""Drawing in maze units, so that the content scales with the window."""

from dataclasses import dataclass
from typing import Any

import pygame

from pacman_env import palette
from pacman_env.palette import Color
from pacman_env.view import sprites


@dataclass(frozen=True)
class Canvas:
    """A surface with a coordinate transform. Its methods accept positions and lengths in units.

    Attributes:
        surface: The surface to draw on.
        scale: Pixels per unit.
        left: The x coordinate of the origin, in pixels.
        top: The y coordinate of the origin, in pixels.
    """

    surface: pygame.Surface
    scale: float
    left: float = 0.0
    top: float = 0.0

    def translate(self, x: float, y: float) -> Canvas:
        """Return a canvas on the same surface with its origin at (`x`, `y`)."""
        return Canvas(self.surface, self.scale, self.left + x * self.scale, self.top + y * self.scale)

    def to_point(self, x: float, y: float) -> tuple[int, int]:
        """Return the pixel coordinates of (`x`, `y`)."""
        return round(self.left + x * self.scale), round(self.top + y * self.scale)

    def to_pixels(self, length: float) -> int:
        """Return `length` in pixels, with a minimum of 1."""
        return max(1, round(length * self.scale))

    def draw_box(self, color: Color, x: float, y: float, width: float, height: float, corner_radius: float = 0) -> None:
        """Fill with `color` a rectangle of `width` by `height` units whose top left corner is (`x`, `y`).

        A positive `corner_radius`, in units, rounds its corners.
        """
        rect = pygame.Rect(self.to_point(x, y), (self.to_pixels(width), self.to_pixels(height)))
        if corner_radius:
            pygame.draw.rect(self.surface, color, rect, border_radius=self.to_pixels(corner_radius))
        else:
            self.surface.fill(color, rect)

    def draw_image(self, image: pygame.Surface, x: float, y: float, anchor: str = "center") -> pygame.Rect:
        """Draw `image` with its `anchor`, a `pygame.Rect` attribute, at (`x`, `y`), and return its pixel rectangle."""
        position: dict[str, Any] = {anchor: self.to_point(x, y)}
        return self.surface.blit(image, image.get_rect(**position))

    def draw_text(
        self, text: str, x: float, y: float, size: float, color: Color = palette.TEXT, anchor: str = "midleft"
    ) -> float:
        """Draw `text` in `color` and the font size `size`, with its `anchor` at (`x`, `y`).

        Returns:
            The width of the text, in units.
        """
        image = sprites.render_text(text, color, self.to_pixels(size))
        self.draw_image(image, x, y, anchor)
        return image.get_width() / self.scale
