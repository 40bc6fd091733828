import math

import numpy as np
import pytest

from evolution.qd.adaptation import Adaptation, AdaptSettings


def test_posterior_after_a_trial_follows_the_matern_kernel():
    adaptation = Adaptation([[0.0], [0.4], [50.0]], [1.0, 0.9, 0.8])
    assert adaptation.ask() == 0
    assert not adaptation.done

    adaptation.tell(0, 0.0)
    covariance = (1 + math.sqrt(5) + 5 / 3) * math.exp(-math.sqrt(5))
    assert adaptation.mean == pytest.approx([1 - 1 / 1.001, 0.9 - covariance / 1.001, 0.8])
    assert adaptation.variance == pytest.approx([1 - 1 / 1.001, 1 - covariance**2 / 1.001, 1])
    assert adaptation.ask() == 2
    assert not adaptation.done

    adaptation.tell(2, 0.75)
    assert adaptation.done
    assert adaptation.best == 2


def test_trial_with_a_larger_standard_error_has_less_weight():
    adaptation = Adaptation([[0.0], [50.0]], [0.0, 0.0], AdaptSettings(spread=2, noise=0))
    adaptation.tell(0, [0, 10])  # the sample variance is 50, so the variance of the mean is 25
    assert adaptation.mean[0] == pytest.approx(5 * 4 / 29)
    assert adaptation.variance[0] == pytest.approx(4 - 16 / 29)

    adaptation.tell(1, [-3, 11] * 50)
    assert adaptation.observed == [5, 4]
    assert adaptation.best == 1


@pytest.mark.parametrize("offset", [0, -5, -10, -100])
@pytest.mark.parametrize(("best_elite_loss", "expected_rows"), [(0, [0]), (30, [0, 1])])
def test_adaptation_stops_early_whatever_the_sign_of_the_scores(offset, best_elite_loss, expected_rows):
    prior = np.array([10.0, 5.0, 1.0]) + offset
    measured = prior - [best_elite_loss, 0, 0]
    adaptation = Adaptation([[0.0], [50.0], [100.0]], prior)
    while not adaptation.done:
        row = adaptation.ask()
        adaptation.tell(row, measured[row])
    assert adaptation.tried == expected_rows


def test_best_result_of_zero_is_not_measured_again():
    adaptation = Adaptation([[0.0], [50.0]], [5.0, -3.0])
    adaptation.tell(adaptation.ask(), 0)
    assert adaptation.done


def test_adaptation_stops_after_max_trials():
    adaptation = Adaptation(np.arange(9.0)[:, None], np.ones(9), AdaptSettings(max_trials=3))
    while not adaptation.done:
        adaptation.tell(adaptation.ask(), 0)
    assert len(set(adaptation.tried)) == 3
