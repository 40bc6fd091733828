import random
from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools

from evolution.algorithms.nsga2 import argsort_nsga2, rank_nsga2, run_dominance_tournament, run_rank_tournament

OBJECTIVES = [(0, 10), (5, 5), (5.1, 4.9), (10, 0), (1, 1), (0, 0), (2, 8)]


def test_fronts_follow_dominance():
    assert [rank.front for rank in rank_nsga2(OBJECTIVES)] == [0, 0, 0, 0, 1, 2, 0]


def test_one_objective_gives_a_front_for_each_value():
    assert [rank.front for rank in rank_nsga2([(1,), (3,), (1,), (2,)])] == [2, 0, 2, 1]


def test_crowding_is_measured_in_the_whole_population():
    """Measured within its front, the middle individual's distance would be infinite."""
    assert rank_nsga2([(0, 0), (1, 1), (4, 4)])[1] == (1, -1.0)


@pytest.mark.parametrize("objective_count", [2, 3])
def test_argsort_agrees_with_deap(objective_count):
    class Fitness(base.Fitness):
        weights = (1,) * objective_count

    objectives = np.random.default_rng(0).random((100, objective_count))
    members = [SimpleNamespace(fitness=Fitness(tuple(row))) for row in objectives.tolist()]
    for front_index, front in enumerate(tools.sortNondominated(members, len(members))):
        tools.emo.assignCrowdingDist(front)
        for member in front:
            member.rank = (front_index, -round(member.fitness.crowding_dist, 9))
    ranks = [members[index].rank for index in argsort_nsga2(*objectives.T)]
    assert ranks == sorted(ranks)


def test_rank_tournament_prefers_fronts_then_crowding_distance():
    ranks = rank_nsga2(OBJECTIVES)
    rng = random.Random(0)
    win_counts = np.bincount([run_rank_tournament(ranks, rng) for _ in range(4_900)])
    assert win_counts[5] == pytest.approx(100, abs=30)
    assert win_counts[0] > win_counts[1] > win_counts[4]


def test_dominance_tournament_ignores_crowding():
    rng = random.Random(0)
    win_counts = np.bincount([run_dominance_tournament([(0, 9), (5, 5), (4, 4)], rng) for _ in range(9_000)])
    assert win_counts == pytest.approx([3_000, 4_000, 2_000], rel=0.06)
