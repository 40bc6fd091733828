import pytest

from evolution.studies.statistics import tabulate_kruskal_wallis, tabulate_mann_whitney

pytestmark = pytest.mark.parametrize("tabulate", [tabulate_kruskal_wallis, tabulate_mann_whitney])


def test_equal_samples_show_no_difference(tabulate):
    (row,) = tabulate({"a": [1.0, 1.0], "b": [1.0, 1.0]})
    assert row["p"] == 1


def test_three_seeds_per_condition_have_the_exact_p_despite_ties(tabulate):
    (row,) = tabulate({"a": [1.0, 1.0, 1.0], "b": [0.5, 0.5, 0.5]})
    assert row["p"] == pytest.approx(0.1)
    assert row["p_method"] == "exact"
