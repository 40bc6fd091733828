"""Several independent CMA-ES instances, updated together.

The constants and their names follow Hansen, "The CMA Evolution Strategy: A Tutorial" (arXiv 1604.00772), without
negative weights. Sampling uses the Cholesky factor of the covariance, which costs a twentieth of an eigendecomposition.
"""

import math

import numpy as np

from evolution.qd.emitters.ziggurat import sample_normal_array
from evolution.runs.state_codec import StateDict
from pacman_env.compiled.records import Array

MAX_CONDITION_NUMBER = 1e14
MIN_STEP_SIZE = 1e-11
MIN_FITNESS_RANGE = 1e-12
_STATE_ATTRIBUTES = ("mean", "sigma", "covariance", "factor", "sigma_path", "covariance_path", "age")


class CmaEs:
    """CMA-ES instances that maximize a fitness. Call `restart` for each instance before the first `ask`.

    Args:
        instance_count: The number of instances.
        gene_count: The dimension of the search space (n).
        population_size: The number of samples per instance and generation (lambda).
        sigma: The initial step size.

    Attributes:
        mean: The distribution means, of shape (instance_count, gene_count).
        sigma: The step sizes, of shape (instance_count,).
        covariance: The covariance matrices, of shape (instance_count, gene_count, gene_count).
        factor: Their Cholesky factors, as of the last decomposition.
        sigma_path: The evolution paths of the step size (p_sigma).
        covariance_path: The evolution paths of the covariance (p_c).
        age: The number of generations since each instance's restart.
    """

    def __init__(self, instance_count: int, gene_count: int, population_size: int, sigma: float) -> None:
        self.gene_count = gene_count
        self.population_size = population_size
        self.initial_sigma = sigma

        mu = population_size // 2
        weights = math.log(mu + 0.5) - np.log(np.arange(1, mu + 1))
        self.weights = weights / weights.sum()
        mu_eff = 1 / (self.weights**2).sum()
        self.mu_eff = mu_eff
        self.c_c = (4 + mu_eff / gene_count) / (gene_count + 4 + 2 * mu_eff / gene_count)
        self.c_sigma = (mu_eff + 2) / (gene_count + mu_eff + 5)
        self.c_1 = 2 / ((gene_count + 1.3) ** 2 + mu_eff)
        self.c_mu = min(1 - self.c_1, 2 * (mu_eff - 2 + 1 / mu_eff) / ((gene_count + 2) ** 2 + mu_eff))
        self.d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (gene_count + 1)) - 1) + self.c_sigma
        # The covariance changes slowly, so it is decomposed only once in this many generations.
        self.decomposition_interval = max(1, int(0.5 / (gene_count * (self.c_1 + self.c_mu))))

        self.mean = np.zeros((instance_count, gene_count))
        self.sigma = np.zeros(instance_count)
        self.covariance = np.zeros((instance_count, gene_count, gene_count))
        self.factor = np.zeros((instance_count, gene_count, gene_count))
        self.sigma_path = np.zeros((instance_count, gene_count))
        self.covariance_path = np.zeros((instance_count, gene_count))
        self.age = np.zeros(instance_count, int)
        self._noise = np.empty(0)  # z of the last `ask`: standard normal
        self._steps = np.empty(0)  # y of the last `ask`: normal with the covariance

    def restart(self, instance: int, mean: Array) -> None:
        """Reset the instance with the index `instance` to an isotropic distribution around `mean`."""
        self.mean[instance] = mean
        self.sigma[instance] = self.initial_sigma
        self.covariance[instance] = np.eye(self.gene_count)
        self.factor[instance] = np.eye(self.gene_count)
        self.sigma_path[instance] = 0
        self.covariance_path[instance] = 0
        self.age[instance] = 0

    def ask(self, rng: np.random.Generator) -> Array:
        """Sample a generation with `rng`, of shape (instance_count, population_size, gene_count)."""
        self._noise = sample_normal_array(rng, len(self.mean), self.population_size, self.gene_count)
        self._steps = self._noise @ self.factor.transpose(0, 2, 1)
        return self.mean[:, None] + self.sigma[:, None, None] * self._steps

    def tell(self, fitness: Array) -> Array:
        """Update the distributions with the results of the last `ask`.

        Args:
            fitness: The value to maximize for each sample, of shape (instance_count, population_size).

        Returns:
            Whether each instance has converged, and so needs a `restart`.
        """
        best_samples = np.argsort(-fitness, axis=1, kind="stable")[:, : len(self.weights)]
        selected = np.arange(len(best_samples))[:, None], best_samples
        steps = self._steps[selected]
        mean_step = self.weights @ steps
        self.mean += self.sigma[:, None] * mean_step
        self.age += 1

        self.sigma_path = self._accumulate_path(self.sigma_path, self.c_sigma, self.weights @ self._noise[selected])
        path_mean_square = (self.sigma_path**2).sum(axis=1) / self.gene_count
        bias_correction = 1 - (1 - self.c_sigma) ** (2 * self.age)
        h_sigma = path_mean_square / bias_correction < 2 + 4 / (self.gene_count + 1)
        self.covariance_path = self._accumulate_path(self.covariance_path, self.c_c, h_sigma[:, None] * mean_step)
        self.sigma *= np.exp(np.minimum(1, self.c_sigma / self.d_sigma * (path_mean_square - 1) / 2))

        # The rank-mu and the rank-one update are one weighted sum of outer products.
        rank_one_decay = self.c_1 * (1 - ~h_sigma * self.c_c * (2 - self.c_c))
        vectors = np.concatenate([steps, self.covariance_path[:, None]], axis=1)
        vector_weights = np.append(self.c_mu * self.weights, self.c_1)
        self.covariance *= (1 - rank_one_decay - self.c_mu)[:, None, None]
        self.covariance += (vectors.transpose(0, 2, 1) * vector_weights) @ vectors

        is_degenerate = self._update_factors()
        is_flat = fitness.max(axis=1) <= fitness.min(axis=1) + MIN_FITNESS_RANGE
        return is_degenerate | is_flat

    def state_dict(self) -> StateDict:
        """Return the arrays that `restart` and `tell` change."""
        return {name: getattr(self, name) for name in _STATE_ATTRIBUTES}

    def load_state_dict(self, state: StateDict) -> None:
        """Load `state`, a result of `state_dict`."""
        for name in _STATE_ATTRIBUTES:
            setattr(self, name, state[name])

    def _accumulate_path(self, path: Array, rate: float, step: Array) -> Array:
        return (1 - rate) * path + math.sqrt(rate * (2 - rate) * self.mu_eff) * step

    def _update_factors(self) -> Array:
        """Decompose the covariances that are due, and return whether each distribution is degenerate."""
        has_failed = np.zeros(len(self.mean), bool)
        for instance in np.flatnonzero(self.age % self.decomposition_interval == 0):
            try:
                self.factor[instance] = np.linalg.cholesky(self.covariance[instance])
            except np.linalg.LinAlgError:
                has_failed[instance] = True
        scales = np.diagonal(self.factor, axis1=1, axis2=2)
        max_scale = scales.max(axis=1)
        is_ill_conditioned = max_scale**2 > MAX_CONDITION_NUMBER * scales.min(axis=1) ** 2
        return has_failed | is_ill_conditioned | (self.sigma * max_scale < MIN_STEP_SIZE)
