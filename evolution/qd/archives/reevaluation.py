"""Reevaluation for noisy domains, which removes the selection bias from the map's scores.

A child that would enter the archive first becomes a candidate. It then competes with the mean of new evaluations,
which excludes its first, biased one. Elites are reevaluated in turn, and change cells or are replaced as their means
converge.
"""

from collections.abc import Callable

import numpy as np

from evolution.qd.archives.archive import Archive
from evolution.qd.settings import SearchSettings
from evolution.qd.solutions import Solutions
from pacman_env.compiled.records import Array

ELITE_REEVALUATIONS_PER_CHILD = 0.25
FINAL_REPEATS_FACTOR = 2  # each of the two final passes makes this many times `repeats` evaluations per elite

EvaluateFunction = Callable[[Array], tuple[Array, Array]]
"""Maps a batch of genomes to their scores and features."""


class Reevaluator:
    """Adds solutions to the archive of a noisy domain, and requests the reevaluations that this requires.

    Args:
        archive: The archive.
        settings: The search's settings, of which it reads `repeats` and `batch`.

    Attributes:
        candidates: The children that await their reevaluations.
    """

    def __init__(self, archive: Archive, settings: SearchSettings) -> None:
        self.archive = archive
        self.repeats = settings.repeats
        self.elites_per_batch = max(1, int(settings.batch * ELITE_REEVALUATIONS_PER_CHILD))
        self.candidates = Solutions.make_empty(archive.width)

    @property
    def batch_size(self) -> int:
        """The number of genomes that the next `ask` returns."""
        return self.candidates.size * self.repeats + min(self.elites_per_batch, self.archive.size)

    def ask(self) -> list[Array]:
        """Return the batches to concatenate: each candidate `repeats` times, then the least sampled elites."""
        candidate_genomes = np.repeat(self.candidates.genomes, self.repeats, axis=0)
        elite_genomes = self.archive.elites.genomes[self._find_least_sampled_rows()]
        return [genomes for genomes in (candidate_genomes, elite_genomes) if len(genomes)]

    def tell(self, scores: Array, features: Array) -> None:
        """Update the elites' means with the `scores` and `features` of the last `ask`, and add the candidates."""
        elites_start = self.candidates.size * self.repeats
        elites = self.archive.elites
        rows = self._find_least_sampled_rows()
        updated_elites = _update_means(elites.take(rows), scores[elites_start:], features[elites_start:], 1)
        for column, values in zip(elites, updated_elites, strict=True):
            column[rows] = values
        self.archive.refill(elites)
        if self.candidates.size:
            candidates = _update_means(self.candidates, scores[:elites_start], features[:elites_start], self.repeats)
            self.archive.add(candidates)
        self.candidates = Solutions.make_empty(self.archive.width)

    def add(self, children: Solutions, is_probe: Array) -> tuple[Array, Array]:
        """Make a candidate of the best admitted child in each cell.

        Args:
            children: Solutions after their first evaluation.
            is_probe: Whether each child is one of `Emitter.probes`, which never become candidates.

        Returns:
            Each child's cell and gain, as `Archive.add` does.
        """
        cells, gains, is_admitted = self.archive.compare(children)
        is_eligible = is_admitted & ~is_probe
        ranked_rows = np.argsort(-children.scores, kind="stable")
        ranked_rows = ranked_rows[is_eligible[ranked_rows]]
        _, first_per_cell = np.unique(cells[ranked_rows], return_index=True)
        selected = children.take(np.sort(ranked_rows[first_per_cell]))
        selected = selected._replace(samples=np.zeros_like(selected.samples))  # excludes the first evaluation
        self.candidates = self.candidates.concatenate(selected)
        return cells, gains

    def finalize(self, evaluate: EvaluateFunction) -> None:
        """End the search with two passes of `evaluate`: the first selects the elites, and the second scores them.

        The second pass takes part in no selection, so its scores are unbiased.
        """
        repeats = FINAL_REPEATS_FACTOR * self.repeats
        solutions = self.archive.elites.concatenate(self.candidates)
        self.candidates = Solutions.make_empty(self.archive.width)
        if solutions.size:
            scores, features = evaluate(np.repeat(solutions.genomes, repeats, axis=0))
            self.archive.refill(_update_means(solutions, scores, features, repeats))
        if self.archive.size:
            elites = self.archive.elites
            scores, _ = evaluate(np.repeat(elites.genomes, repeats, axis=0))
            mean_scores = scores.reshape(-1, repeats).mean(axis=1)
            self.archive.refill(elites._replace(scores=mean_scores, samples=np.full(elites.size, repeats)))

    def _find_least_sampled_rows(self) -> Array:
        return np.argsort(self.archive.elites.samples, kind="stable")[: self.elites_per_batch]


def _update_means(solutions: Solutions, scores: Array, features: Array, repeats: int) -> Solutions:
    """Return `solutions` with `repeats` consecutive rows of `scores` and `features` averaged into each."""
    samples = solutions.samples + repeats
    score_sums = scores.reshape(solutions.size, repeats).sum(axis=1)
    feature_sums = features.reshape(solutions.size, repeats, solutions.features.shape[1]).sum(axis=1)
    return solutions._replace(
        scores=(solutions.scores * solutions.samples + score_sums) / samples,
        features=(solutions.features * solutions.samples[:, None] + feature_sums) / samples[:, None],
        samples=samples,
    )
