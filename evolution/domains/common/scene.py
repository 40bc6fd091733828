"""A small 3-D renderer for robots. It uses the painter's algorithm, and needs no display and no GPU."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from pacman_env.compiled.records import Array
from pacman_env.palette import Color

FRAMES_PER_SECOND = 20
_BACKGROUND_COLOR = (244, 245, 248)
_GRID_COLOR = (208, 212, 222)
_ORIGIN_COLOR = (222, 96, 80)
_TEXT_COLOR = (30, 32, 44)
_OUTLINE_BRIGHTNESS = 0.65
_SUPERSAMPLING = 2
_PITCH = math.radians(24)
_LIGHT_DIRECTION = np.array([0.35, -0.45, 0.82])


class Capsule(NamedTuple):
    """A cylinder with round caps. `ends` has shape (2, 3), and lengths are in meters."""

    ends: Array
    radius: float
    color: Color


class _ProjectedShape(NamedTuple):
    points: Array  # pixel x, pixel y and depth
    radius: float  # in pixels; 0 for a polygon
    color: Array


class Scene:
    """An image that is drawn in orthographic projection.

    Args:
        size: The width and height in pixels.
        view_width: The width of the view in meters.
        focus: The x, y and z of the point at the center of the image.
        yaw: The rotation of the camera about the vertical axis, in degrees.
    """

    def __init__(self, size: tuple[int, int], view_width: float, focus: ArrayLike, yaw: float) -> None:
        self._width, height = size
        self._view_width = view_width
        self._focus = np.asarray(focus)
        self._image = Image.new("RGB", (self._width * _SUPERSAMPLING, height * _SUPERSAMPLING), _BACKGROUND_COLOR)
        self._canvas = ImageDraw.Draw(self._image)
        self._pixels_per_meter = self._image.width / view_width
        self._camera_axes = _compute_camera_axes(math.radians(yaw))

    def draw_floor(self, spacing: float) -> None:
        """Draw a grid of lines `spacing` meters apart. The two lines through the origin are red."""
        extent = 2 * self._view_width
        for axis in (0, 1):
            first_index = int((self._focus[axis] - extent) / spacing)
            last_index = int((self._focus[axis] + extent) / spacing)
            for index in range(first_index, last_index + 1):
                ends = np.zeros((2, 3))
                ends[:, axis] = index * spacing
                ends[:, 1 - axis] = self._focus[1 - axis] + np.array([-extent, extent])
                color = _GRID_COLOR if index else _ORIGIN_COLOR
                self._canvas.line(self._project(ends)[:, :2].ravel().tolist(), color, _SUPERSAMPLING)

    def draw_solids(self, faces: Array, colors: Iterable[Color], capsules: Iterable[Capsule] = ()) -> None:
        """Draw shaded faces and capsules, from the farthest to the nearest.

        Args:
            faces: The corners of quadrilaterals in meters, of shape (face_count, 4, 3).
            colors: The color of each face.
            capsules: The capsules.
        """
        normals = np.cross(faces[:, 2] - faces[:, 0], faces[:, 3] - faces[:, 1])
        brightnesses = 0.62 + 0.38 * np.abs(normals @ _LIGHT_DIRECTION) / (np.linalg.norm(normals, axis=1) + 1e-12)
        shapes = [
            _ProjectedShape(points, 0.0, np.multiply(color, brightness))
            for points, color, brightness in zip(self._project(faces), colors, brightnesses, strict=True)
        ]
        for ends, radius, color in capsules:
            shapes.append(_ProjectedShape(self._project(ends), radius * self._pixels_per_meter, np.array(color)))
        for shape in sorted(shapes, key=lambda shape: -shape.points[:, 2].mean()):
            self._draw_shape(shape)

    def render(self, caption: str = "") -> Array:
        """Return the RGB image, of shape (height, width, 3), with `caption` in its top left corner."""
        image = self._image.reduce(_SUPERSAMPLING)
        font = _load_font(max(10, self._width // 30))
        ImageDraw.Draw(image).text((8, 6), caption, _TEXT_COLOR, font, stroke_width=2, stroke_fill=_BACKGROUND_COLOR)
        return np.asarray(image)

    def _project(self, points: Array) -> Array:
        """Convert world coordinates to pixel x, pixel y and depth."""
        image_center = (self._image.width / 2, self._image.height / 2, 0)
        return (points - self._focus) @ self._camera_axes.T * self._pixels_per_meter + image_center

    def _draw_shape(self, shape: _ProjectedShape) -> None:
        fill_color = tuple(shape.color.astype(int).tolist())
        outline_color = tuple((shape.color * _OUTLINE_BRIGHTNESS).astype(int).tolist())
        coordinates = shape.points[:, :2].ravel().tolist()
        if not shape.radius:
            self._canvas.polygon(coordinates, fill_color, outline_color)
        elif shape.radius > _SUPERSAMPLING:
            for color, radius in ((outline_color, shape.radius), (fill_color, shape.radius - _SUPERSAMPLING)):
                self._canvas.line(coordinates, color, round(2 * radius))
                for x, y, _ in shape.points:
                    self._canvas.ellipse((x - radius, y - radius, x + radius, y + radius), color)


def get_box_faces(corners: Array) -> Array:
    """Arrange the corners of boxes as faces.

    Args:
        corners: The corners, of shape (..., 2, 2, 2, 3).

    Returns:
        The faces, of shape (..., 6, 4, 3), in the order low x, high x, low y, high y, low z, high z.
    """
    sides = [np.take(corners, end, axis - 4) for axis in range(3) for end in (0, 1)]
    return np.stack(sides, axis=-4)[..., (0, 0, 1, 1), (0, 1, 1, 0), :]


def _compute_camera_axes(yaw: float) -> Array:
    """Return the world directions of the image's x, y and depth as rows. `yaw` is in radians."""
    right = np.array([math.cos(yaw), math.sin(yaw), 0])
    forward = np.array([-math.sin(yaw), math.cos(yaw), 0])
    up = np.array([0, 0, 1])
    down = -forward * math.sin(_PITCH) - up * math.cos(_PITCH)
    depth = forward * math.cos(_PITCH) - up * math.sin(_PITCH)
    return np.array([right, down, depth])


@lru_cache
def _load_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
