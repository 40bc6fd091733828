"""CMA-MAE: CMA-ES maximizes the improvement over per-cell thresholds, which rise in the cells that it visits.

Reference: Fontaine and Nikolaidis (2023), "Covariance Matrix Adaptation MAP-Annealing".
"""

from typing import Any

import numpy as np

from evolution.qd.archives.grid import EveryCellArchive
from evolution.qd.emitters.cma_es import CmaEs
from evolution.qd.emitters.emitter import Emitter, Offspring
from evolution.qd.emitters.ziggurat import sample_normal_array
from evolution.qd.guards import unchecked
from evolution.qd.solutions import NO_PARENT, Solutions
from evolution.runs.state_codec import StateDict, require_shapes
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

MAX_COVARIANCE_ENTRIES = 50_000_000
MIN_POPULATION_SIZE = 4


@unchecked
class CmaMae(Emitter):
    """Several CMA-ES instances that share the thresholds of CMA-MAE (Fontaine and Nikolaidis 2023).

    Each argument overrides the search setting of the same name, unless it is None.

    Args:
        sigma: The initial step size.
        instances: The number of CMA-ES instances, which divide the emitter's `batch` evenly.
        learning_rate: The archive learning rate (alpha), from 0 to 1, at which a threshold approaches the scores.
    """

    def __init__(
        self, sigma: float | None = None, instances: int | None = None, learning_rate: float | None = None
    ) -> None:
        # The attribute's name is part of the checksum by which a stored run identifies this instance.
        self._own: dict[str, Any] = {"sigma": sigma, "instances": instances, "learning_rate": learning_rate}

    def setup(self) -> None:
        """Start each instance at the domain's `start`, or at a random genome.

        Raises:
            InputError: The genomes, the batch size or the archive are unsuitable for CMA-MAE.
        """
        self.require_real_genomes()
        sigma = self.resolve_setting("sigma", self._own["sigma"])
        instance_count = self.resolve_setting("instances", self._own["instances"])
        self.learning_rate = self.resolve_setting("learning_rate", self._own["learning_rate"])
        gene_count = self.space.examples.shape[1]
        if self.batch % instance_count or self.batch < MIN_POPULATION_SIZE * instance_count:
            raise InputError(
                f"cma-mae's batch must be a multiple of its {instance_count} instances, with at least "
                f"{MIN_POPULATION_SIZE} genomes for each, not {self.batch}"
            )
        if isinstance(self.archive, EveryCellArchive) or self.settings.subdivide_at:
            raise InputError("cma-mae supports neither the archive every-cell nor subdivide_at")
        if instance_count * gene_count**2 > MAX_COVARIANCE_ENTRIES:
            raise InputError(
                f"{instance_count} CMA-ES instances with {gene_count:,} genes need more than the limit of "
                f"{MAX_COVARIANCE_ENTRIES:,} covariance entries; use fewer instances, or the emitter iso-line"
            )
        self.cma = CmaEs(instance_count, gene_count, self.batch // instance_count, sigma)
        sample_normal_array(np.random.default_rng(0), 1)  # loads the kernel before the run is timed
        self.floor = self.archive.floor
        self.thresholds = np.full(self.archive.cell_count, self.floor)
        self.parents = np.full(instance_count, NO_PARENT)  # for lineages: the id of each instance's last best child
        for instance in range(instance_count):
            self._restart(instance)

    def ask(self, count: int) -> Offspring:
        """Return one generation of each instance, `count` genomes in total."""
        genomes = self.cma.ask(self.rng).reshape(count, -1)
        return Offspring(self.space.clip(genomes), np.repeat(self.parents, self.cma.population_size))

    def tell(self, children: Solutions, cells: Array, gains: Array) -> None:
        """Rank `children` by their improvement over the thresholds of `cells`, and restart converged instances.

        The thresholds replace the elites' scores as the baseline, so `gains` is unused.
        """
        instance_count = len(self.parents)
        improvements = self._update_thresholds(children.scores, cells).reshape(instance_count, -1)
        child_ids = children.ids.reshape(improvements.shape)
        self.parents = child_ids[np.arange(instance_count), improvements.argmax(axis=1)]
        has_converged = self.cma.tell(improvements)
        for instance in np.flatnonzero(has_converged):
            self._restart(int(instance))

    def observe(self, solutions: Solutions, cells: Array) -> None:
        """Raise the thresholds of `cells` with `solutions` from other sources."""
        self._update_thresholds(solutions.scores, cells)

    def get_live_ids(self) -> Array:
        """Return the id of each instance's last best child."""
        return self.parents

    def state(self) -> StateDict:
        """Return the state of the instances, and the thresholds."""
        floor = np.array([self.floor])
        return self.cma.state_dict() | {"thresholds": self.thresholds, "parents": self.parents, "floor": floor}

    def restore(self, state: StateDict) -> None:
        """Load `state`, a result of the method `state`."""
        require_shapes(state, self.state())
        self.cma.load_state_dict(state)
        self.thresholds = state["thresholds"]
        self.parents = state["parents"]
        self.floor = float(state["floor"][0])

    def _update_thresholds(self, scores: Array, cells: Array) -> Array:
        """Apply the batch update of CMA-MAE, and return each score minus its cell's previous threshold."""
        if len(self.thresholds) != self.archive.cell_count:
            raise InputError(
                "cma-mae requires a constant cell_count, but the archive's changed "
                f"from {len(self.thresholds):,} to {self.archive.cell_count:,}"
            )
        if self.archive.floor < self.floor:  # a threshold above every score would never be updated
            self.thresholds[self.thresholds == self.floor] = self.archive.floor
            self.floor = self.archive.floor
        improvements = scores - self.thresholds[cells]
        is_improved = improvements > 0
        improved_cells, groups, counts = np.unique(cells[is_improved], return_inverse=True, return_counts=True)
        mean_scores = np.bincount(groups, scores[is_improved], len(improved_cells)) / counts
        decay = (1 - self.learning_rate) ** counts
        self.thresholds[improved_cells] = decay * self.thresholds[improved_cells] + (1 - decay) * mean_scores
        return improvements

    def _restart(self, instance: int) -> None:
        """Restart from a random elite, if there is one."""
        self.parents[instance] = NO_PARENT
        if self.archive.size:
            row = self.rng.integers(self.archive.size)
            mean = self.archive.elites.genomes[row]
            self.parents[instance] = self.archive.elites.ids[row]
        elif self.space.start is not None:
            mean = self.space.start
        else:
            mean = self.sample_initial_solutions(1)[0]
        self.cma.restart(instance, mean)
