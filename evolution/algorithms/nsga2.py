"""The ranking of NSGA-II (Deb et al. 2002): by Pareto front, then by crowding distance. Objectives are maximized.

DEAP and moocore are imported on first use, so that commands start quickly.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ObjectiveRows = Sequence[Sequence[float]]


class Rank(NamedTuple):
    """An individual's sort key. Lower is better.

    Attributes:
        front: The index of its Pareto front, from 0.
        negated_crowding_distance: Minus its crowding distance.
    """

    front: int
    negated_crowding_distance: float


class _Fitness:
    """The members of a `deap.base.Fitness` that DEAP's sorting and crowding use. All weights are 1."""

    __slots__ = ("crowding_dist", "values", "wvalues")
    crowding_dist: float

    def __init__(self, objectives: Sequence[float]) -> None:
        self.values = tuple(objectives)
        if len(self.values) == 1:  # sortLogNondominated needs two objectives
            self.values *= 2
        self.wvalues = self.values


class _Individual(NamedTuple):
    row_index: int
    fitness: _Fitness


def rank_nsga2(objectives: ObjectiveRows) -> list[Rank]:
    """Rank a population with DEAP. As in MM-NEAT, crowding distance is measured in the whole population.

    Args:
        objectives: A row of objective values for each individual.

    Returns:
        The rank of each individual.
    """
    from deap.tools.emo import assignCrowdingDist, sortLogNondominated

    individuals = [_Individual(index, _Fitness(row)) for index, row in enumerate(objectives)]
    assignCrowdingDist(individuals)
    fronts = sortLogNondominated(individuals, len(individuals))
    front_indices = {member.row_index: front_index for front_index, front in enumerate(fronts) for member in front}
    return [Rank(front_indices[index], -fitness.crowding_dist) for index, fitness in individuals]


def argsort_nsga2(*objectives: NDArray[np.float64]) -> NDArray[np.intp]:
    """Sort a large population, with crowding distance measured within each front as in Deb et al.

    This is the order of DEAP's `selNSGA2`, computed on arrays by DEAP's dependency moocore. DEAP's own functions take
    longer than the evaluations of a cheap domain.

    Args:
        objectives: For each objective, an array of shape (individual_count,).

    Returns:
        The individuals' indices, best first. Ties keep their order.
    """
    import moocore

    fronts = moocore.pareto_rank(np.transpose(objectives).astype(float), maximise=True)
    crowding_distances = np.zeros(len(fronts))
    for values in objectives:
        order = np.lexsort((values, fronts))
        sorted_values = values[order]
        boundaries = np.flatnonzero(np.diff(fronts[order])) + 1
        first_indices = np.append(0, boundaries)
        last_indices = np.append(boundaries, len(order)) - 1
        spans = np.repeat(sorted_values[last_indices] - sorted_values[first_indices], last_indices - first_indices + 1)
        gaps = (np.roll(sorted_values, -1) - np.roll(sorted_values, 1)) / np.where(spans > 0, spans, np.inf)
        gaps[first_indices] = np.inf
        gaps[last_indices] = np.inf
        crowding_distances[order] += gaps
    return np.lexsort((-crowding_distances, fronts))


def run_rank_tournament(ranks: Sequence[Rank], rng: random.Random) -> int:
    """Run a binary tournament on rank. DEAP's own ignores fronts, and draws from the global generator.

    Args:
        ranks: The result of `rank_nsga2`.
        rng: Draws the two candidates.

    Returns:
        The winner's index.
    """
    first = rng.randrange(len(ranks))
    second = rng.randrange(len(ranks))
    return min(first, second, key=ranks.__getitem__)


def run_dominance_tournament(objectives: ObjectiveRows, rng: random.Random) -> int:
    """Run a binary tournament that the first candidate wins unless the second dominates it.

    Args:
        objectives: A row of objective values for each individual.
        rng: Draws the two candidates.

    Returns:
        The winner's index.
    """
    from deap.tools.emo import isDominated

    first = rng.randrange(len(objectives))
    second = rng.randrange(len(objectives))
    return second if isDominated(objectives[first], objectives[second]) else first
