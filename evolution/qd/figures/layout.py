"""The projection of any map onto a 2D grid of pixels, for the heat map and the HTML page."""

import math
from typing import NamedTuple

import numpy as np

from evolution.qd.archives.archive import compute_pixel_centers
from evolution.qd.archives.cvt import NearestNeighborIndex
from evolution.qd.archives.elite_store import EMPTY
from evolution.qd.archives.grid import compute_grid_cells
from evolution.qd.map_data import MapData
from pacman_env.compiled.records import Array

_CVT_SIZE = 480  # pixels along each axis, for a CVT of one or two features
_PROJECTION_SIZE = 64  # pixels along each axis, for more features
_MAX_UNWRAPPED_WIDTH = 128  # a longer grid of one feature wraps into rows
_WRAPPED_ASPECT_RATIO = 1.6
_MAX_SIZE = 1_024  # beyond it, neighboring cells share a pixel, which shows their best elite


class Axis(NamedTuple):
    """An axis of a `Layout`. It has no scale if it shows nested features or wrapped rows."""

    label: str
    low: float
    high: float
    has_scale: bool = True


class Layout:
    """A map as a 2D grid of pixels.

    A grid of more than two features is nested, and a long grid of one feature wraps. Other archives show their first
    two features, with each cell covering the area nearest to it.

    Args:
        elite_map: The map.

    Attributes:
        rows: `rows[y, x]` is the row of the elite at that pixel, or -1. The y axis points up.
        width: The number of columns, before downsampling to `rows`.
        height: The number of lines, before downsampling to `rows`.
        x_axis: The horizontal axis.
        y_axis: The vertical axis.
    """

    def __init__(self, elite_map: MapData) -> None:
        header = elite_map.header
        raster = _get_raster(elite_map)
        self._features = header.features if header.shape else header.features[:2]
        if header.shape:
            self._shape = header.shape
        elif raster is not None:
            self._shape = raster.shape
        else:
            self._shape = (_PROJECTION_SIZE, _PROJECTION_SIZE)
        self.width = math.prod(self._shape[::2])
        if len(header.shape) == 1 and self.width > _MAX_UNWRAPPED_WIDTH:
            self.width = math.ceil(math.sqrt(_WRAPPED_ASPECT_RATIO * self.width))
        self.height = math.ceil(math.prod(self._shape) / self.width)
        self.rows = self._rasterize(elite_map, raster)
        self.x_axis = self._make_axis(0, self.width)
        self.y_axis = self._make_axis(1, self.height)

    def to_coordinates(self, features: Array) -> Array:
        """Return the position (x, y) of each row of `features`, as fractions of the width and the height."""
        x, y = self._unravel_pixels(self._find_pixels(features))
        return np.transpose([(x + 0.5) / self.width, (y + 0.5) / self.height])

    def _rasterize(self, elite_map: MapData, raster: Array | None) -> Array:
        elites = elite_map.elites
        elite_rows = np.arange(elites.size)
        pixels = elite_map.cells if elite_map.header.shape else self._find_pixels(elites.features)
        if raster is not None:
            filled_pixels = np.flatnonzero(np.isin(raster, elite_map.cells))
            raster_rows = np.searchsorted(elite_map.cells, raster.ravel()[filled_pixels])
            # An elite whose cell is smaller than a pixel competes for the pixel that contains its features.
            subpixel_rows = elite_rows[~np.isin(elite_map.cells, raster)]
            elite_rows = np.append(raster_rows, subpixel_rows)
            pixels = np.append(filled_pixels, pixels[subpixel_rows])
        order = np.argsort(elites.scores[elite_rows])  # the best elite of a pixel is written last
        x, y = self._unravel_pixels(pixels[order])
        width = min(self.width, _MAX_SIZE)
        height = min(self.height, _MAX_SIZE)
        rows = np.full((height, width), EMPTY)
        rows[y * height // self.height, x * width // self.width] = elite_rows[order]
        return rows

    def _find_pixels(self, features: Array) -> Array:
        return compute_grid_cells(features[:, : len(self._shape)], self._features, self._shape)

    def _unravel_pixels(self, pixels: Array) -> tuple[Array, Array]:
        """Return x and y for flat indices. The even features are nested along x, and the odd ones along y."""
        shape = self._shape
        if len(shape) == 1:
            return pixels % self.width, pixels // self.width
        indices = np.unravel_index(pixels, shape)
        x = np.ravel_multi_index(indices[0::2], shape[0::2])
        y = np.ravel_multi_index(indices[1::2], shape[1::2])
        return np.asarray(x), np.asarray(y)

    def _make_axis(self, axis_index: int, pixel_count: int) -> Axis:
        features = self._features[axis_index::2]
        if len(features) == 1 and self._shape[axis_index] == pixel_count:
            return Axis(features[0].name, features[0].low, features[0].high)
        label = " > ".join(feature.name for feature in features)
        if len(features) > 1:
            label += " (nested)"
        return Axis(label, 0, pixel_count, has_scale=False)


def _get_raster(elite_map: MapData) -> Array | None:
    """Return the cell at each pixel, or None for a grid or a custom archive of more than two features."""
    centroids = elite_map.centroids
    if centroids is None:
        return None if elite_map.header.shape else elite_map.raster
    feature_count = centroids.shape[1]
    size = _CVT_SIZE if feature_count <= 2 else _PROJECTION_SIZE
    dimensions = min(feature_count, 2)
    find_nearest = NearestNeighborIndex(centroids[:, :2])
    return find_nearest(compute_pixel_centers(size, dimensions)).reshape([size] * dimensions)
