import numpy as np
import pytest
from scipy.optimize import Bounds

from evolution.qd import Search
from tests.helpers.qd import assert_rejected_before_run, make_bowl


def sample_large_mutations(domain, parent):
    search = Search(domain, sigma=100)
    search.add([parent], [0], [(0, 0)])
    return search.ask()


@pytest.mark.parametrize(
    ("bounds", "low", "high"),
    [
        ([(-5, 5), (-1, 1)], (-5, -1), (5, 1)),
        (((-5, -1), (5, 1)), (-5, -1), (5, 1)),
        ([(0, 1), (0, 1)], (0, 0), (1, 1)),
        ([(0, 1), (2, 3)], (0, 1), (2, 3)),
        (Bounds((0, 1), (2, 3)), (0, 1), (2, 3)),
        ([(0, 1), (0, 2), (-3, 3)], (0, 0, -3), (1, 2, 3)),
        ((0, np.array([1, 2, 3])), (0, 0, 0), (1, 2, 3)),
        ((np.float32(-1), 1), (-1, -1, -1), (1, 1, 1)),
    ],
)
def test_genomes_are_clipped_to_each_form_of_bounds(bounds, low, high):
    domain = make_bowl(bounds=bounds, random=lambda self, count, rng: rng.uniform(low, high, (count, len(low))))
    genomes = sample_large_mutations(domain, low)
    assert np.array_equal(genomes.min(axis=0), low)
    assert np.array_equal(genomes.max(axis=0), high)


def test_none_means_unbounded():
    genomes = sample_large_mutations(make_bowl(bounds=[(0, None), None, (None, 0), (-1, 1)]), [0, 0, 0, 0])
    assert genomes.min(axis=0).clip(-9).tolist() == [0, -9, -9, -1]
    assert genomes.max(axis=0).clip(0, 9).tolist() == [9, 9, 0, 1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"bounds": (5, -5)}, "lows below their highs"),
        ({"bounds": (np.zeros(3), np.ones(3))}, "bounds must be"),
        ({"bounds": [(0, 1), (2, 3)], "random": lambda self, count, rng: [(0.5, 2.5)] * count}, r"Bounds\(lows, highs"),
    ],
)
def test_invalid_bounds_are_rejected_before_the_run(overrides, message, tmp_path):
    assert_rejected_before_run(make_bowl(**overrides), message, tmp_path)
