import numpy as np
import pytest

from evolution.qd import Feature, Search
from evolution.qd.archives.cvt import NearestNeighborIndex
from tests.helpers.qd import Plane


def find_nearest_by_brute_force(points, queries):
    return np.linalg.norm(queries[:, None] - points, axis=2).argmin(axis=1)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
@pytest.mark.parametrize("point_count", [1, 7, 500])
def test_nearest_neighbor_index_matches_brute_force_on_uneven_points(dimensions, point_count):
    rng = np.random.default_rng(point_count)
    points = rng.random((point_count, dimensions)) ** 3
    queries = (rng.random((500, dimensions)) * 1.2 - 0.1).clip(0, 1)
    assert np.array_equal(NearestNeighborIndex(points)(queries), find_nearest_by_brute_force(points, queries))


@pytest.mark.parametrize("dimensions", [2, 5])
def test_cells_are_voronoi_regions_of_similar_volume(dimensions):
    domain = Plane()
    domain.features = [Feature("f", 0, 10 * axis + 1) for axis in range(dimensions)]
    archive = Search(domain, archive="cvt", cells=100).archive
    points = np.random.default_rng(1).random((20_000, dimensions))
    cells = archive.cells_of(points * archive.high)
    assert np.array_equal(cells, find_nearest_by_brute_force(archive.centroids, points))
    assert np.bincount(cells).std() / 200 < 0.25
