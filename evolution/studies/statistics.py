"""The rank tests of the papers, as rows of a table."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from evolution.studies.page import Table
from pacman_env.utils.statistics import run_kruskal_wallis_test, run_mann_whitney_test

Samples = Mapping[str, Sequence[float]]


def tabulate_kruskal_wallis(samples: Samples) -> Table:
    """Test whether any of the `samples` differs. Return a row, or no row for a single sample."""
    if len(samples) < 2:
        return []
    result = run_kruskal_wallis_test(list(samples.values()))
    return [{"conditions": len(samples), "H": result.statistic, "p": result.p, "p_method": result.method}]


def tabulate_mann_whitney(samples: Samples, pairs: Sequence[tuple[str, str]] | None = None) -> Table:
    """Run two-sided Mann-Whitney tests, with the Bonferroni correction for the number of pairs.

    Args:
        samples: The samples, by name.
        pairs: The pairs of names to test. The default is all pairs.

    Returns:
        A row for each pair in which neither sample is empty.
    """
    if pairs is None:
        pairs = list(combinations(samples, 2))
    rows = []
    for first_name, second_name in pairs:
        first = samples[first_name]
        second = samples[second_name]
        if not first or not second:
            continue
        result = run_mann_whitney_test(first, second)
        rows.append(
            {
                "first": first_name,
                "second": second_name,
                "first_runs": len(first),
                "second_runs": len(second),
                "first_median": float(np.median(first)),
                "second_median": float(np.median(second)),
                "first_wins": result.statistic / (len(first) * len(second)),
                "p": result.p,
                "p_bonferroni": min(1.0, result.p * len(pairs)),
                "p_method": result.method,
            }
        )
    return rows
