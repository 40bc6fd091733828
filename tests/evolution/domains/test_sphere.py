import numpy as np
import pytest

from evolution.domains.sphere import Sphere


def test_score_is_100_at_the_optimum_and_0_at_the_farthest_corner():
    scores, _ = Sphere(genes=4).evaluate(np.array([[2.048] * 4, [-5.12] * 4]), np.zeros(2))
    assert scores == pytest.approx([100, 0])


def test_features_are_the_sums_of_the_clipped_halves():
    _, features = Sphere(genes=4).evaluate(np.array([[10.24, 1, 0, 0]]), np.zeros(1))
    assert features.tolist() == [[1.5, 0]]
