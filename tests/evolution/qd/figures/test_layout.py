import numpy as np
import pytest

from evolution.qd import Feature, illuminate
from evolution.qd.figures.layout import Axis, Layout
from tests.helpers.qd import Plane, make_bowl, make_evaluate


def make_cvt_map(dimensions, evaluations):
    evaluate = make_evaluate(lambda genomes: (genomes[:, 3], genomes[:, :dimensions]))
    domain = make_bowl(features=[Feature("f", -2, 2)] * dimensions, evaluate=evaluate)
    return illuminate(domain, archive="cvt", cells=10, algorithm="random", evaluations=evaluations).map


def test_each_elite_is_located_at_its_features():
    elite_map = illuminate(Plane(), evaluations=200).map
    layout = Layout(elite_map)
    assert layout.rows.shape == (2, 4)
    assert layout.y_axis == Axis("y", -100, 100)
    for (y, x), row in np.ndenumerate(layout.rows):
        assert np.array_equal(elite_map.elites.features[row] // (0.25, 100), (x, y - 1))


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_full_cvt_covers_every_pixel(dimensions):
    assert set(Layout(make_cvt_map(dimensions, 999)).rows.ravel()) == set(range(10))


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_single_cvt_elite_covers_only_its_cell(dimensions):
    assert 0.02 < (Layout(make_cvt_map(dimensions, 1)).rows == 0).mean() < 0.25


def test_cvt_of_a_single_feature_is_ordered_along_a_scaled_axis():
    elite_map = make_cvt_map(1, 999)
    layout = Layout(elite_map)
    assert (np.diff(elite_map.elites.features[layout.rows[0], 0]) >= 0).all()
    assert layout.x_axis.has_scale
