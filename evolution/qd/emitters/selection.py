"""Parent selection: from the archive for MAP-Elites, or from a population for its baselines.

Reference: Mouret and Clune (2015), "Illuminating search spaces by mapping elites".
"""

import numpy as np

from evolution.algorithms.nsga2 import argsort_nsga2
from evolution.qd.archives.archive import Archive
from evolution.qd.solutions import Solutions
from evolution.runs.state_codec import StateDict
from pacman_env.compiled.records import Array

NOVELTY_ARCHIVE_SIZE = 2_000
NOVELTY_ARCHIVE_PROBABILITY = 0.02
MAX_DISTANCE_COUNT = 2**24  # per batch; this covers every pair up to a batch size of 2,048
_DISTANCES_PER_BLOCK = 2**20


class Selection:
    """The selection of MAP-Elites: uniform over the elites.

    Args:
        archive: The search's archive.
        rng: The search's RNG.

    Attributes:
        population: The potential parents outside the archive, best first. It is empty for MAP-Elites.
    """

    def __init__(self, archive: Archive, rng: np.random.Generator) -> None:
        self.archive = archive
        self.settings = archive.settings
        self.rng = rng
        self.population = Solutions.make_empty(archive.width)

    @property
    def pool(self) -> Solutions:
        """The potential parents."""
        return self.archive.elites

    def select_rows(self, count: int) -> Array:
        """Return the rows in `pool` of `count` parents."""
        return self.rng.integers(self.archive.size, size=count)

    def update(self, children: Solutions) -> None:
        """Update `population` with the evaluated batch `children`."""

    def state_dict(self) -> StateDict:
        """Return what a checkpoint must store besides `population`."""
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        """Load `state`, a result of `state_dict`."""


class PlainEa(Selection):
    """A (mu + lambda) evolutionary algorithm on the score, with binary tournaments and `batch` as mu and lambda."""

    @property
    def pool(self) -> Solutions:
        """The population."""
        return self.population

    def select_rows(self, count: int) -> Array:
        """Return the winners of `count` binary tournaments. The population is sorted, so the lower row wins."""
        return self.rng.integers(self.population.size, size=(2, count)).min(axis=0)

    def update(self, children: Solutions) -> None:
        """Retain the best of `children` and the population. Children win ties, which allows neutral drift."""
        candidates = children.take(np.isfinite(children.scores)).concatenate(self.population)
        if candidates.size:
            self.population = candidates.take(self.rank(candidates)[: self.settings.batch])

    def rank(self, candidates: Solutions) -> Array:
        """Return the rows of `candidates`, best first."""
        return np.argsort(-candidates.scores, kind="stable")


class DiverseEa(PlainEa):
    """NSGA-II on the score and on the mean distance to the other candidates in feature space."""

    def rank(self, candidates: Solutions) -> Array:
        """Return the rows of `candidates`, best first. In a large population, distances are to a random sample."""
        from scipy.spatial.distance import cdist

        points = self.archive.normalize_features(candidates.features)
        reference_points = points
        if len(points) ** 2 > MAX_DISTANCE_COUNT:  # all pairs would take hours
            reference_points = self.rng.choice(points, MAX_DISTANCE_COUNT // len(points), replace=False)
        blocks = np.array_split(points, 1 + len(points) * len(reference_points) // _DISTANCES_PER_BLOCK)
        mean_distances = np.concatenate([cdist(block, reference_points).mean(axis=1) for block in blocks])
        return argsort_nsga2(candidates.scores, mean_distances)


class NoveltySearch(PlainEa):
    """Novelty search with local competition (Lehman and Stanley 2011).

    It runs NSGA-II on the distance to the nearest neighbors in feature space, and on the number of those neighbors
    that have a lower score. Without `local_competition` it ranks by the distance alone.

    Attributes:
        seen_points: The normalized features in the novelty archive, a random sample of earlier children.
        seen_scores: Their scores.
    """

    def __init__(self, archive: Archive, rng: np.random.Generator) -> None:
        super().__init__(archive, rng)
        self.seen_points = np.empty((0, archive.width))
        self.seen_scores = np.empty(0)

    def update(self, children: Solutions) -> None:
        """Update the population, and add a random sample of `children` to the novelty archive."""
        super().update(children)
        is_sampled = self.rng.random(children.size) < NOVELTY_ARCHIVE_PROBABILITY
        sample = children.take(is_sampled & np.isfinite(children.scores))
        sample_points = self.archive.normalize_features(sample.features)
        self.seen_points = np.concatenate([self.seen_points, sample_points])[-NOVELTY_ARCHIVE_SIZE:]
        self.seen_scores = np.concatenate([self.seen_scores, sample.scores])[-NOVELTY_ARCHIVE_SIZE:]

    def rank(self, candidates: Solutions) -> Array:
        """Return the rows of `candidates`, best first."""
        from scipy.spatial import cKDTree

        points = np.concatenate([self.archive.normalize_features(candidates.features), self.seen_points])
        scores = np.concatenate([candidates.scores, self.seen_scores])
        if len(points) == 1:
            return np.zeros(1, int)
        tree = cKDTree(points)
        # The nearest point is the query itself, or a duplicate, and adds nothing to either objective.
        neighbor_count = min(self.settings.neighbours + 1, len(points))
        novelty = np.empty(candidates.size)
        local_wins = np.empty(candidates.size)
        block_count = 1 + candidates.size * neighbor_count // _DISTANCES_PER_BLOCK
        for rows in np.array_split(np.arange(candidates.size), block_count):
            queries = points[rows]
            query_indices = np.arange(len(rows))
            if len(points) ** 2 > MAX_DISTANCE_COUNT:  # a k-d tree cannot split duplicates, and would test every pair
                queries, query_indices = np.unique(queries, axis=0, return_inverse=True)
                query_indices = query_indices.ravel()
            distances, neighbors = tree.query(queries, neighbor_count)
            novelty[rows] = distances.sum(axis=1)[query_indices]
            local_wins[rows] = (scores[rows, None] > scores[neighbors[query_indices]]).sum(axis=1)
        if self.settings.local_competition:
            return argsort_nsga2(novelty, local_wins)
        return np.argsort(-novelty, kind="stable")

    def state_dict(self) -> StateDict:
        """Return the novelty archive."""
        return {"seen_points": self.seen_points, "seen_scores": self.seen_scores}

    def load_state_dict(self, state: StateDict) -> None:
        """Load `state`, a result of `state_dict`."""
        self.seen_scores = state["seen_scores"]
        self.seen_points = state["seen_points"].reshape(len(self.seen_scores), self.archive.width)


SELECTIONS: dict[str, type[Selection]] = {"ea": PlainEa, "ea-diversity": DiverseEa, "novelty": NoveltySearch}
