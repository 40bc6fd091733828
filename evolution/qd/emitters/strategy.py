"""Evolution strategies that maximize the score while they approach target features, after ME-ES.

No sample needs an accurate score, since the gradient estimate averages the noise over antithetic samples.

Reference: Colas, Madhavan, Huizinga and Clune (2020), "Scaling MAP-Elites to Deep Neuroevolution".
"""

import math
from typing import Any

import numpy as np

from evolution.algorithms.antithetic_es import (
    combine_objectives,
    estimate_gradient,
    mirror_perturbations,
    standardize_fitness,
    update_average,
)
from evolution.qd.archives.grid import EveryCellArchive
from evolution.qd.emitters.emitter import Emitter, Offspring
from evolution.qd.guards import unchecked
from evolution.qd.solutions import NO_PARENT, Solutions
from evolution.runs.state_codec import StateDict, require_shapes
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

STEP_SIZE = 0.2  # the distance that each gene moves in a step, in units of sigma
RESTART_INTERVAL = 20  # the number of steps toward one target
TARGET_SIGMA = 0.25  # the standard deviation of a target around its parent's features, as a fraction of their ranges
SIGMA_SCALE_RANGE = (1.5, 6)  # a restart scales sigma log-uniformly, since other behaviors need large changes
TOURNAMENT_SIZE = 2  # a restart's parent is the best of this many elites
AVERAGING_FRACTION = 1 / 4  # the fraction of its steps so far over which an instance averages its mean
_STATE_ATTRIBUTES = {  # by checkpoint key
    "centres": "means",
    "averages": "averages",
    "goals": "target_features",
    "sigmas": "sigmas",
    "steps": "step_counts",
    "parents": "parents",
}


@unchecked
class EvolutionStrategy(Emitter):
    """Several antithetic evolution strategies, for noisy domains, after ME-ES (Colas et al. 2020).

    The first instance maximizes the score alone. Each other instance restarts periodically from an elite, and also
    minimizes its distance to random target features near that elite's. A batch contains the moving average of each
    instance's mean, followed by the antithetic samples, which are `probes`.

    Each argument overrides the search setting of the same name, unless it is None.

    Args:
        sigma: The standard deviation of the perturbations.
        instances: The number of instances. It is reduced if an instance would have fewer than 3 genomes per batch.
    """

    def __init__(self, sigma: float | None = None, instances: int | None = None) -> None:
        # The attribute's name is part of the checksum by which a stored run identifies this instance.
        self._own: dict[str, Any] = {"sigma": sigma, "instances": instances}

    def setup(self) -> None:
        """Start each instance at the domain's `start`, or at a random genome.

        Raises:
            InputError: The genomes are not real vectors, or the archive is an `EveryCellArchive`.
        """
        self.require_real_genomes()
        if isinstance(self.archive, EveryCellArchive):
            raise InputError("the emitter es does not support the archive every-cell")
        self.sigma = self.resolve_setting("sigma", self._own["sigma"])
        requested_count = self.resolve_setting("instances", self._own["instances"])
        instance_count = max(1, min(requested_count, self.batch // 3))
        self.pair_count = (self.batch // instance_count - 1) // 2  # antithetic pairs per instance
        self.probes = 2 * self.pair_count * instance_count
        if self.space.start is None:
            self.means = np.array(self.sample_initial_solutions(instance_count), float)
        else:
            self.means = np.array([self.space.start] * instance_count, float)
        self.averages = self.means.copy()
        self.sigmas = np.full(instance_count, float(self.sigma))
        self.target_features = np.full((instance_count, self.archive.width), np.nan)  # NaN until the first restart
        self.step_counts = np.zeros(instance_count, int)
        self.parents = np.full(instance_count, NO_PARENT)

    def ask(self, count: int) -> Offspring:
        """Return `count` genomes: the averages, the means in any remaining rows, and then the antithetic samples."""
        instance_count, gene_count = self.means.shape
        if self.archive.size:
            for instance in range(instance_count):
                if self._needs_restart(instance):
                    self._restart(instance)
        noise = self.rng.standard_normal((instance_count, self.pair_count, gene_count))
        self._perturbations = mirror_perturbations(self.sigmas[:, None, None] * noise)
        samples = (self.means[:, None] + self._perturbations).reshape(-1, gene_count)
        candidates = np.resize(np.concatenate([self.averages, self.means]), (count - self.probes, gene_count))
        genomes = np.concatenate([candidates, samples])
        parents = np.append(np.resize(self.parents, len(candidates)), self.parents.repeat(2 * self.pair_count))
        return Offspring(self.space.clip(genomes), parents)

    def tell(self, children: Solutions, cells: Array, gains: Array) -> None:
        """Move each mean along the gradient that the antithetic samples in `children` estimate.

        The fitness depends on their scores and features, so `cells` and `gains` are unused.
        """
        instance_count = len(self.parents)
        self.parents = children.ids[:instance_count].copy()
        if not self.pair_count:
            return
        samples = children.take(slice(-self.probes, None))
        scores = samples.scores.reshape(instance_count, -1)
        features = self.archive.normalize_features(samples.features).reshape(instance_count, 2 * self.pair_count, -1)
        for instance in range(instance_count):
            fitness = self._compute_fitness(instance, scores[instance], features[instance])
            gradient = estimate_gradient(fitness, self._perturbations[instance])
            self.means[instance] += STEP_SIZE * gradient / math.sqrt(len(fitness))
        self.step_counts += 1
        self.space.clip(self.means)
        update_average(self.averages, self.means, self.step_counts, AVERAGING_FRACTION)

    def get_live_ids(self) -> Array:
        """Return the id of each instance's last evaluated average."""
        return self.parents

    def state(self) -> StateDict:
        """Return the state of the instances."""
        return {key: getattr(self, attribute) for key, attribute in _STATE_ATTRIBUTES.items()}

    def restore(self, state: StateDict) -> None:
        """Load `state`, a result of the method `state`."""
        require_shapes(state, self.state())
        for key, attribute in _STATE_ATTRIBUTES.items():
            setattr(self, attribute, state[key])

    def _compute_fitness(self, instance: int, scores: Array, features: Array) -> Array:
        """Weight the score and the proximity to the target equally. A discarded sample gets the worst of each."""
        is_valid = np.isfinite(scores)
        worst_score = scores[is_valid].min() if is_valid.any() else 0
        scores = np.where(is_valid, scores, worst_score)
        if instance == 0 or not self._has_target(instance):
            return standardize_fitness(scores)
        proximity = -np.linalg.norm(features - self.target_features[instance], axis=1)
        return combine_objectives([scores, np.where(is_valid, proximity, proximity.min())])

    def _has_target(self, instance: int) -> bool:
        return not np.isnan(self.target_features[instance, 0])

    def _needs_restart(self, instance: int) -> bool:
        return not self._has_target(instance) or (instance > 0 and self.step_counts[instance] >= RESTART_INTERVAL)

    def _restart(self, instance: int) -> None:
        """The first instance restarts only once, from the best elite, which may come from `start_from`."""
        elites = self.archive.elites
        is_first = instance == 0
        rows = np.arange(elites.size) if is_first else self.rng.integers(elites.size, size=TOURNAMENT_SIZE)
        parent_row = rows[elites.scores[rows].argmax()]
        self.means[instance] = elites.genomes[parent_row]
        self.averages[instance] = elites.genomes[parent_row]
        parent_features = self.archive.normalize_features(elites.features[parent_row])
        target = parent_features + TARGET_SIGMA * self.rng.standard_normal(len(parent_features))
        self.target_features[instance] = target.clip(0, 1)
        sigma_scale = 1 if is_first else np.exp(self.rng.uniform(*np.log(SIGMA_SCALE_RANGE)))
        self.sigmas[instance] = self.sigma * sigma_scale
        self.step_counts[instance] = 0
        self.parents[instance] = elites.ids[parent_row]
