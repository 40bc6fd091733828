"""Confidence intervals and hypothesis tests. SciPy is imported on first use, because importing it is slow."""

import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_PERMUTATIONS = 20_000
"""A rank test enumerates up to this many permutations. If there are more, it samples this many with a fixed seed."""
MIN_ASYMPTOTIC_SAMPLE_SIZE = 20
"""A rank test uses its large-sample approximation if every sample has at least this many values."""
MAX_PERMUTED_VALUES = 1_000
"""A rank test also uses its large-sample approximation if the samples together have more values than this."""

type RankTestMethod = Literal["exact", "monte carlo", "asymptotic"]


class RankTestResult(NamedTuple):
    """The result of a rank test: its statistic (U or H), its p value, and how the p value was computed."""

    statistic: float
    p: float
    method: RankTestMethod


def compute_margin_95(samples: ArrayLike) -> float | None:
    """Return the half-width of Student's 95% confidence interval for the mean of 2 or more `samples`, or None."""
    from scipy.special import stdtrit

    values = np.asarray(samples, float)
    if len(values) < 2:
        return None
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))


def format_with_margin(mean: float, margin: float | None) -> str:
    """Format `mean` and `margin` as rounded integers, such as `1,234 +/- 56`. A margin of None is omitted."""
    return f"{mean:,.0f}" if margin is None else f"{mean:,.0f} +/- {margin:,.0f}"


def compute_paired_p(differences: ArrayLike) -> float:
    """Compute the p value of a two-sided paired t-test.

    Args:
        differences: The difference within each pair.

    Returns:
        The p value. If all differences are equal, t is undefined, and the result is that of the exact sign test.
    """
    from scipy.special import stdtr  # scipy.stats.ttest_rel would add half a second of imports to a tournament

    values = np.asarray(differences, float)
    pair_count = len(values)
    if not values.any():
        return 1.0
    if values.min() == values.max():
        return math.ldexp(1, 1 - pair_count)
    standard_error = values.std(ddof=1) / math.sqrt(pair_count)
    return float(2 * stdtr(pair_count - 1, -abs(values.mean()) / standard_error))


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values`, in the same order, with the step-down correction for multiple comparisons (Holm, 1979)."""
    order = np.argsort(p_values, kind="stable")
    multipliers = np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values, float)[order] * multipliers)
    return corrected.clip(max=1).tolist()


def run_mann_whitney_test(first: ArrayLike, second: ArrayLike) -> RankTestResult:
    """Run a two-sided Mann-Whitney U test.

    Args:
        first: A non-empty, one-dimensional sample.
        second: Another such sample, independent of `first`.

    Returns:
        The U statistic of `first` and the p value. For small samples, p comes from the permutation distribution.
    """
    from scipy.stats import mannwhitneyu

    samples = [np.asarray(first, float), np.asarray(second, float)]
    pooled = np.concatenate(samples)
    distinct_count = len(np.unique(pooled))
    if distinct_count == 1:
        return RankTestResult(len(samples[0]) * len(samples[1]) / 2, 1.0, "exact")
    is_small = _needs_permutation_test(samples)
    method: RankTestMethod = "exact" if is_small and distinct_count == len(pooled) else "asymptotic"
    statistic, p = mannwhitneyu(*samples, method=method)
    if is_small and method != "exact":  # SciPy's exact distribution of U assumes that there are no ties
        p, method = _run_permutation_test(_rank_samples(samples))
    return RankTestResult(float(statistic), float(p), method)


def run_kruskal_wallis_test(samples: Sequence[ArrayLike]) -> RankTestResult:
    """Run a Kruskal-Wallis H test.

    Args:
        samples: Two or more non-empty, one-dimensional, independent samples.

    Returns:
        The H statistic and the p value. For small samples, p comes from the permutation distribution. For two
        samples the test is equivalent to the Mann-Whitney test, and has the same p value.
    """
    from scipy.stats import kruskal

    arrays = [np.asarray(sample, float) for sample in samples]
    if len(np.unique(np.concatenate(arrays))) == 1:
        return RankTestResult(0.0, 1.0, "exact")
    statistic, p = kruskal(*arrays)
    method: RankTestMethod = "asymptotic"
    if len(arrays) == 2:
        _, p, method = run_mann_whitney_test(*arrays)
    elif _needs_permutation_test(arrays):
        p, method = _run_permutation_test(_rank_samples(arrays))
    return RankTestResult(float(statistic), float(p), method)


def _needs_permutation_test(samples: Sequence[NDArray[np.float64]]) -> bool:
    sizes = [len(sample) for sample in samples]
    return min(sizes) < MIN_ASYMPTOTIC_SAMPLE_SIZE and sum(sizes) <= MAX_PERMUTED_VALUES


def _rank_samples(samples: Sequence[NDArray[np.float64]]) -> tuple[tuple[float, ...], ...]:
    """Return each sample's centered midranks, sorted so that a Monte Carlo p does not depend on the input order."""
    from scipy.stats import rankdata

    ranks = rankdata(np.concatenate(samples))
    ranks -= (len(ranks) + 1) / 2
    boundaries = np.cumsum([len(sample) for sample in samples])[:-1]
    return tuple(sorted(tuple(sorted(part.tolist())) for part in np.split(ranks, boundaries)))


@functools.lru_cache(maxsize=1_024)
def _run_permutation_test(ranks: tuple[tuple[float, ...], ...]) -> tuple[float, RankTestMethod]:
    """Test the between-sample sum of squares of centered `ranks`, which increases with H and with |U - E[U]|."""
    from scipy.stats import permutation_test

    sizes = np.array([len(sample) for sample in ranks])
    offsets = np.cumsum(sizes) - sizes

    def compute_sum_of_squares(*parts: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
        rank_sums = np.add.reduceat(np.concatenate(parts, axis), offsets, axis)
        return (rank_sums**2 / sizes).sum(axis)

    # SciPy partitions only samples of 2 or more values. Reordering the pooled ranks has the same null distribution.
    can_partition = sizes.min() > 1
    result = permutation_test(
        ranks if can_partition else [np.concatenate(ranks)],
        compute_sum_of_squares,
        permutation_type="independent" if can_partition else "pairings",
        alternative="greater",
        n_resamples=MAX_PERMUTATIONS,
        batch=2_000,
        axis=-1,
        rng=0,
    )
    return float(result.pvalue), "exact" if len(result.null_distribution) < MAX_PERMUTATIONS else "monte carlo"
