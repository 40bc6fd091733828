import numpy as np
import pytest

from evolution.qd import DISCARD, Feature
from evolution.qd.archives.grid import compute_grid_cells
from tests.helpers.qd import get_scores_by_cell, make_search_with_results


def test_out_of_range_features_are_counted_and_clipped_to_edge_cells():
    search = make_search_with_results([1, 2, 3], [(-1, 0), (0.5, 1e300), (1, -100)])
    assert search.out_of_range == 2
    assert get_scores_by_cell(search) == {1: 1, 5: 2, 6: 3}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0.1, 0.7)])
def test_features_on_boundaries_fill_every_cell(dtype, low, high):
    for side in [*range(1, 130), 1_000, 10_000]:
        boundaries = (low + (high - low) * np.arange(side) / side).astype(dtype)
        cells = compute_grid_cells(boundaries[:, None], [Feature("x", low, high)], [side])
        assert cells.tolist() == list(range(side))


@pytest.mark.parametrize(
    ("value", "high", "expected"), [(0.3 - 1e-9, 1, 2), (np.float32(0.29999), 1, 2), (999_999, 1e7, 0), (1, 1, 9)]
)
def test_feature_below_a_boundary_stays_in_the_lower_cell(value, high, expected):
    assert compute_grid_cells(np.array([[value]]), [Feature("x", 0, high)], [10]).tolist() == [expected]


def test_subdivision_reinserts_each_elite():
    search = make_search_with_results([1, 2], [(0.2, -10), (0.9, 90)], subdivide_at=(2,))
    assert search.archive.shape == (8, 4)
    assert get_scores_by_cell(search) == {1 * 4 + 1: 1, 7 * 4 + 3: 2}


def test_child_can_win_several_cells_of_the_every_cell_archive():
    cell_scores = [(0.9, 0.8, 0.1), (0.2, 0.3, 0.4), (1, 1, 1)]
    search = make_search_with_results([0, 0, DISCARD], cell_scores, archive="every-cell")
    assert get_scores_by_cell(search) == {0: 0.9, 1: 0.8, 2: 0.4}
    assert search.archive.elites.ids.tolist() == [0, 0, 1]
