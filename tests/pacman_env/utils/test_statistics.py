from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy import stats

from pacman_env.utils.statistics import (
    apply_holm_correction,
    compute_paired_p,
    run_kruskal_wallis_test,
    run_mann_whitney_test,
)


def enumerate_mann_whitney_p(first, second):
    """Count the partitions whose pairwise wins minus losses are at least as extreme as the observed ones."""
    pooled = np.concatenate([first, second])
    net_wins = np.sign(pooled[:, None] - pooled).sum(axis=1)
    observed = abs(net_wins[: len(first)].sum())
    return np.mean([abs(sum(subset)) >= observed for subset in combinations(net_wins, len(first))])


@pytest.mark.parametrize("samples", [([1, 2, 3], [4, 5, 6]), ([1, 1, 1], [0.5, 0.5, 0.5])])
def test_separated_samples_of_size_3_have_p_of_one_tenth(samples):
    assert run_mann_whitney_test(*samples)[1:] == (pytest.approx(0.1), "exact")
    assert run_kruskal_wallis_test(samples)[1:] == (pytest.approx(0.1), "exact")


def test_mann_whitney_matches_enumeration_with_ties_and_single_values():
    rng = np.random.default_rng(0)
    for first_size, second_size in [(1, 1), (1, 4), (2, 2), (2, 7), (3, 3), (4, 6), (5, 5)]:
        for distinct_count in (2, 4, 1_000):
            first = rng.integers(distinct_count, size=first_size)
            second = rng.integers(distinct_count, size=second_size)
            assert run_mann_whitney_test(first, second).p == pytest.approx(enumerate_mann_whitney_p(first, second))


def test_separated_samples_of_size_10_have_exact_p():
    assert run_mann_whitney_test(range(10, 20), range(10)) == (100, pytest.approx(2 / comb(20, 10)), "exact")


def test_monte_carlo_p_is_near_the_exact_p_and_independent_of_order():
    first = [1] * 8 + [0] * 2
    second = [1] * 3 + [0] * 7
    result = run_mann_whitney_test(first, second)
    assert result.method == "monte carlo"
    assert result.p == pytest.approx(stats.fisher_exact([[8, 2], [3, 7]]).pvalue, abs=0.006)
    assert run_mann_whitney_test(second[::-1], first[::-1]).p == result.p


def test_kruskal_wallis_is_exact_for_three_small_samples():
    assert run_kruskal_wallis_test([[1, 2], [3, 4], [5, 6]]).p == pytest.approx(6 / 90)
    assert run_kruskal_wallis_test([[1, 1, 1], [2, 2, 2], [3, 3, 3]]) == pytest.approx((8, 6 / 1680, "exact"))
    assert run_kruskal_wallis_test([[1], [2], [3]]).p == 1
    assert run_kruskal_wallis_test([[1, 1], [1, 1], [1]]) == (0, 1, "exact")


def test_large_samples_use_the_asymptotic_distributions():
    samples = np.random.default_rng(0).normal([[0], [0.5], [1]], size=(3, 30))
    assert run_kruskal_wallis_test(samples) == (*stats.kruskal(*samples), "asymptotic")
    assert run_mann_whitney_test(*samples[:2]) == (*stats.mannwhitneyu(*samples[:2]), "asymptotic")


def test_paired_p_is_the_t_test_or_the_sign_test_for_constant_differences():
    differences = [3, -1, 4, 1, 5]
    assert compute_paired_p(differences) == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    assert compute_paired_p([10, 10, 10]) == 0.25
    assert compute_paired_p([10]) == 1
    assert compute_paired_p([0, 0]) == 1


def test_holm_correction_is_monotonic_and_keeps_the_order():
    assert apply_holm_correction([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert apply_holm_correction([0.6, 0.7]) == [1, 1]
    assert apply_holm_correction([]) == []
