"""Intelligent Trial and Error: Bayesian optimization over a map, with the map as the Gaussian process's prior mean.

Reference: Cully, Clune, Tarapore and Mouret (2015), "Robots that can adapt like animals".
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_integer


@dataclass(frozen=True, kw_only=True)
class AdaptSettings:
    """The hyperparameters of an `Adaptation`.

    The defaults are those of Cully et al. for the hexapod, whose score is in meters per trial.

    Attributes:
        rho: The length scale of the Matérn 5/2 kernel, in units of the features.
        kappa: The weight of the standard deviation in the upper confidence bound that selects a trial.
        spread: The prior standard deviation (sigma) of an elite's result around its score in the map.
        noise: The variance of a result, in addition to the variance that repeated measurements show.
        alpha: Stop at a result within `(1 - alpha) * abs(highest prediction)` of the highest prediction.
        good_enough: If not None, stop at this result, and ignore `alpha`.
        max_trials: The maximum number of trials.
    """

    rho: float = 0.4
    kappa: float = 0.05
    spread: float = 1.0
    noise: float = 0.001
    alpha: float = 0.9
    good_enough: float | None = None
    max_trials: int = 20


class Adaptation:
    """Finds an elite that still performs well after a change, such as damage to a robot, in a few trials.

    Call `ask`, measure that elite and call `tell`, until `done` is true. Then use `best`.

        adaptation = Adaptation(elites.features, elites.scores)
        while not adaptation.done:
            row = adaptation.ask()
            adaptation.tell(row, measure(elites.genomes[row]))

    Args:
        features: The features of each elite, of shape (elite_count, feature_count).
        prior: The expected result of each elite, of shape (elite_count,), such as its score in the map.
        settings: The hyperparameters, or None for the defaults.

    Attributes:
        mean: The posterior mean of each elite's result.
        variance: The posterior variance of each elite's result.
        tried: The row of each trial, in order.
        observed: The result of each trial.

    Raises:
        InputError: `features` and `prior` are empty, or their shapes do not match.
    """

    def __init__(self, features: ArrayLike, prior: ArrayLike, settings: AdaptSettings | None = None) -> None:
        self.features = np.asarray(features, float)
        self.prior = np.asarray(prior, float)
        if self.features.ndim != 2 or self.prior.shape != self.features.shape[:1] or not len(self.prior):
            raise InputError(
                "adaptation needs at least one elite, with features of shape (elite_count, feature_count) and a prior "
                f"of shape (elite_count,), not {self.features.shape} and {self.prior.shape}"
            )
        self.settings = settings or AdaptSettings()
        self.mean = self.prior.copy()
        self.variance = np.full(len(self.prior), self.settings.spread**2)
        self.tried: list[int] = []
        self.observed: list[float] = []
        self._trial_samples: list[Array] = []

    @property
    def best(self) -> int:
        """The row with the highest result, or for noisy trials the tried row with the highest posterior `mean`.

        Raises:
            InputError: If nothing has been tried yet.
        """
        if not self.tried:
            raise InputError("nothing has been tried yet; call ask and tell before reading best")
        is_noisy = self._compute_pooled_variance() != 0
        estimates = self.mean[self.tried] if is_noisy else self.observed
        return self.tried[int(np.argmax(estimates))]

    @property
    def done(self) -> bool:
        """Whether a result meets the stopping criterion of `settings`, or `max_trials` is reached."""
        settings = self.settings
        if len(self.tried) >= settings.max_trials:
            return True
        if not self.tried:
            return False
        if settings.good_enough is not None:
            return max(self.observed) >= settings.good_enough
        highest_prediction = float(self.mean.max())
        factor = settings.alpha if highest_prediction >= 0 else 2 - settings.alpha
        return max(self.observed) >= factor * highest_prediction or self._is_converged()

    def ask(self) -> int:
        """Return the row of the elite to try next, which has the highest upper confidence bound."""
        upper_bounds = self.mean + self.settings.kappa * np.sqrt(self.variance)
        return int(upper_bounds.argmax())

    def tell(self, row: int, result: ArrayLike) -> None:
        """Update `mean` and `variance` with the result of a trial.

        Args:
            row: The row of the elite that was tried.
            result: One measurement, or a list of repeated noisy measurements. Their mean is the result, and their
                variance is added to its noise.

        Raises:
            InputError: `row` is out of range, or `result` is empty or not finite.
        """
        samples = np.array(result, float).ravel()
        if not (len(samples) and np.isfinite(samples).all()):
            raise InputError(f"result must be a finite number, or a list of them, not {result!s:.60}")
        self.tried.append(validate_integer(row, 0, len(self.prior) - 1, "the row"))
        self.observed.append(float(samples.mean()))
        self._trial_samples.append(samples)

        sample_counts = np.array([len(trial) for trial in self._trial_samples])
        noise_variances = self.settings.noise + self._compute_pooled_variance() / sample_counts
        prior_variance = self.settings.spread**2
        covariance = prior_variance * self._compute_matern_kernel(self.features[self.tried])
        weights = np.linalg.solve(covariance[self.tried] + np.diag(noise_variances), covariance.T).T
        self.mean = self.prior + weights @ (self.observed - self.prior[self.tried])
        self.variance = np.maximum(prior_variance - (weights * covariance).sum(axis=1), 0)

    def _is_converged(self) -> bool:
        """Return whether the next trial would repeat a noise-free one. The margin of `alpha` vanishes near 0."""
        is_noise_free = self._compute_pooled_variance() == 0
        return is_noise_free and int(self.mean.argmax()) in self.tried and self.ask() in self.tried

    def _compute_pooled_variance(self) -> float:
        """Return the variance of one measurement within a trial, pooled over all trials."""
        degrees_of_freedom = sum(len(trial) - 1 for trial in self._trial_samples)
        sum_of_squares = float(sum(trial.var() * len(trial) for trial in self._trial_samples))
        return sum_of_squares / max(degrees_of_freedom, 1)

    def _compute_matern_kernel(self, points: Array) -> Array:
        """Return the Matérn 5/2 correlations, of shape (elite_count, len(points))."""
        distances = np.linalg.norm(self.features[:, None] - points, axis=2)
        scaled = math.sqrt(5) * distances / self.settings.rho
        return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
