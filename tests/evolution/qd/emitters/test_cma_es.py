import numpy as np
import pytest

from evolution.qd.emitters.cma_es import CmaEs

GENE_COUNT = 10
POPULATION_SIZE = 20
SIGMA = 0.5
TARGET_COST = 1e-8
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(GENE_COUNT, GENE_COUNT))).Q


def compute_ellipsoid_cost(points):
    return ((points @ ROTATION) ** 2 * np.logspace(0, 6, GENE_COUNT)).sum(axis=-1)


def make_cma_es(instance_count):
    cma_es = CmaEs(instance_count, GENE_COUNT, POPULATION_SIZE, SIGMA)
    for instance in range(instance_count):
        cma_es.restart(instance, np.ones(GENE_COUNT))
    return cma_es


def measure_median_generations_to_target(instance_count):
    cma_es = make_cma_es(instance_count)
    rng = np.random.default_rng(0)
    min_costs = []
    for _ in range(450):
        costs = compute_ellipsoid_cost(cma_es.ask(rng))
        cma_es.tell(-costs)
        min_costs.append(costs.min(axis=1))
    is_at_target = np.array(min_costs) < TARGET_COST
    assert is_at_target.any(axis=0).all()
    return np.median(is_at_target.argmax(axis=0))


def test_converges_on_a_rotated_ill_conditioned_ellipsoid():
    assert measure_median_generations_to_target(3) < 400


def test_constant_fitness_counts_as_converged():
    cma_es = make_cma_es(2)
    fitness = -compute_ellipsoid_cost(cma_es.ask(np.random.default_rng(0)))
    fitness[1] = 7
    assert cma_es.tell(fitness).tolist() == [False, True]


@pytest.mark.extra
def test_generations_to_target_match_pycma():
    import cma

    options = {"popsize": POPULATION_SIZE, "CMA_active": False, "ftarget": TARGET_COST, "verbose": -9}
    pycma_generations = []
    for seed in range(1, 8):
        strategy = cma.CMAEvolutionStrategy(np.ones(GENE_COUNT), SIGMA, options | {"seed": seed})
        pycma_generations.append(strategy.optimize(compute_ellipsoid_cost).countiter)
    assert measure_median_generations_to_target(7) == pytest.approx(np.median(pycma_generations), rel=0.15)
