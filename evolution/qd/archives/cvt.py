"""A centroidal Voronoi tessellation (CVT): any number of cells of similar volume, in any number of dimensions.

Reference: Vassiliades, Chatzilygeroudis and Mouret (2018), "Using centroidal Voronoi tessellations to scale up the
multidimensional archive of phenotypic elites algorithm".
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from evolution.qd.archives.archive import Archive
from evolution.qd.guards import unchecked
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

MAX_CVT_CELLS = 200_000
_DEFAULT_CELL_COUNT = 10_000
_SAMPLES_PER_CELL = 16
_MIN_SAMPLE_COUNT = 10_000
_MAX_LLOYD_ITERATIONS = 20
_MIN_LLOYD_ITERATIONS = 3
_MAX_GRID_DIMENSIONS = 3


@unchecked
class CvtArchive(Archive):
    """An archive in which a genome belongs to the cell of the centroid nearest to its normalized features.

    Attributes:
        centroids: Evenly spaced points in the unit cube, of shape (cell_count, feature_count).
    """

    derived_attributes = ("cell_count", "centroids")

    def setup(self) -> None:
        """Compute the centroids. Their number is the product of `settings.cells`, or else 10,000.

        Raises:
            InputError: That number exceeds 200,000.
        """
        self.cell_count = math.prod(self.settings.cells) if self.settings.cells else _DEFAULT_CELL_COUNT
        if self.cell_count > MAX_CVT_CELLS:
            raise InputError(f"cells must total at most {MAX_CVT_CELLS:,} for a CVT, not {self.cell_count:,}")
        self.centroids = compute_centroids(self.cell_count, self.width)
        self._find_nearest = NearestNeighborIndex(self.centroids)

    def cells_of(self, features: Array) -> Array:
        """Return the index of the nearest centroid for each row of `features`, after clipping it to the ranges."""
        clipped_features = np.minimum(np.maximum(features, self.low), self.high)
        return self._find_nearest(self.normalize_features(clipped_features))

    def compute_raster(self) -> Array | None:
        """Return None, since figures draw the cells from the centroids."""
        return None


@lru_cache(maxsize=2)
def compute_centroids(cell_count: int, dimensions: int) -> Array:
    """Run Lloyd's algorithm in the unit cube. Its seed is fixed, so that all runs have the same cells.

    Args:
        cell_count: The number of centroids.
        dimensions: The number of features.

    Returns:
        The centroids, of shape (cell_count, dimensions). The array is cached, and must not be modified.
    """
    rng = np.random.default_rng(0)
    centroids = rng.random((cell_count, dimensions))
    sample_count = max(cell_count * _SAMPLES_PER_CELL, _MIN_SAMPLE_COUNT)
    # In more dimensions the queries are much slower, and each iteration improves the spacing less.
    iteration_count = max(_MIN_LLOYD_ITERATIONS, 2 * _MAX_LLOYD_ITERATIONS // max(dimensions, 2))
    for _ in range(iteration_count):
        samples = rng.random((sample_count, dimensions))
        sample_cells = NearestNeighborIndex(centroids)(samples)
        sums = np.transpose([np.bincount(sample_cells, column, cell_count) for column in samples.T])
        counts = np.bincount(sample_cells, minlength=cell_count)
        centroids = (sums + centroids) / (counts[:, None] + 1)  # the old centroid counts as a sample of its cell
    return np.ascontiguousarray(centroids)


class NearestNeighborIndex:
    """A callable that finds the nearest of a fixed set of points.

    In up to three dimensions it searches the buckets of a uniform grid, since a query of SciPy's k-d tree takes longer
    than a cheap domain's evaluation. In more dimensions a bucket has too many neighbors, and the tree is faster.

    Args:
        points: Points in the unit cube, of shape (point_count, dimensions).
    """

    def __init__(self, points: Array) -> None:
        point_count, dimensions = points.shape
        self._tree = None
        if dimensions > _MAX_GRID_DIMENSIONS:
            from scipy.spatial import KDTree

            self._tree = KDTree(points)
            return
        self._side = math.ceil(point_count ** (1 / dimensions))
        grid_indices = (points * self._side).clip(0, self._side - 1).astype(int)
        buckets = np.ravel_multi_index(tuple(grid_indices.T), [self._side] * dimensions)
        bucket_sizes = np.bincount(buckets, minlength=self._side**dimensions)
        self._order = np.argsort(buckets)
        self._bucket_starts = np.append(0, bucket_sizes.cumsum()).astype(np.uint32)
        self._sorted_points = np.zeros((point_count, _MAX_GRID_DIMENSIONS))  # padded with leading zero columns
        self._sorted_points[:, -dimensions:] = points[self._order]

    def __call__(self, queries: Array) -> Array:
        """Return the index of the point nearest to each row of `queries`, which must lie in the unit cube."""
        if self._tree is not None:
            _, indices = self._tree.query(queries)
            return indices
        indices = np.empty(len(queries), np.int64)
        _search_buckets(self._sorted_points, self._order, self._bucket_starts, self._side, queries, indices)
        return indices


@inlined
def _get_bucket_range(value: float, radius: float, side: int) -> tuple[int, int]:
    """Return the start and the exclusive end of the buckets along an axis that lie within `radius` of `value`."""
    first = int((value - radius) * side)
    last = int((value + radius) * side)
    return min(max(first, 0), side - 1), min(max(last, 0), side - 1) + 1


@kernel
def _search_buckets(
    points: Array, order: Array, bucket_starts: Array, side: int, queries: Array, indices: Array
) -> None:
    """Double the search radius around each query until it contains the nearest point found so far."""
    dimensions = queries.shape[1]
    for row in range(len(queries)):
        x = queries[row, 0] if dimensions > 2 else 0.0
        y = queries[row, dimensions - 2] if dimensions > 1 else 0.0
        z = queries[row, dimensions - 1]
        radius = 0.375 / side
        min_squared_distance = np.inf
        nearest: Any = np.uint32(0)
        while min_squared_distance > radius * radius and radius < 2:  # a radius of 2 covers the cube
            radius *= 2
            start_x, end_x = _get_bucket_range(x, radius, side if dimensions > 2 else 1)
            start_y, end_y = _get_bucket_range(y, radius, side if dimensions > 1 else 1)
            start_z, end_z = _get_bucket_range(z, radius, side)
            for bucket_x in range(start_x, end_x):
                for bucket_y in range(start_y, end_y):
                    offset = (bucket_x * side + bucket_y) * side
                    for point in range(bucket_starts[offset + start_z], bucket_starts[offset + end_z]):
                        squared_distance = (points[point, 0] - x) ** 2 + (points[point, 1] - y) ** 2
                        squared_distance += (points[point, 2] - z) ** 2
                        nearest = point if squared_distance < min_squared_distance else nearest
                        min_squared_distance = min(squared_distance, min_squared_distance)
        indices[row] = order[nearest]
