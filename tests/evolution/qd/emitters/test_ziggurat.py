import numpy as np
from scipy import stats

from evolution.qd.emitters.ziggurat import sample_normal_array


def test_samples_are_normal_including_the_tails():
    samples = sample_normal_array(np.random.default_rng(0), 4_000_000)
    edges = [-np.inf, *np.linspace(-4.2, 4.2, 85), np.inf]
    counts, _ = np.histogram(samples, edges)
    expected_counts = np.diff(stats.norm.cdf(edges)) * len(samples)
    assert stats.chisquare(counts, expected_counts).pvalue > 0.01
