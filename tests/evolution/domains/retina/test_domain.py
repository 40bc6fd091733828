import numpy as np
import pytest

from evolution.domains.retina import Retina
from evolution.domains.retina.evaluation import get_modularity_cache
from evolution.domains.retina.task import (
    GENE_COUNT,
    INPUTS,
    LABELS,
    LINK_COSTS,
    LINK_COUNT,
    LINK_SOURCES,
    LINK_TARGETS,
    NEURON_COUNT,
    NEURON_XS,
)


def compute_reference_modularity(adjacency):
    """Leicht and Newman's recursive bisection, with LAPACK's eigenvectors."""
    linked_nodes = np.flatnonzero(adjacency.sum(axis=0) + adjacency.sum(axis=1))
    if not len(linked_nodes):
        return 0
    link_count = adjacency.sum()
    directed_matrix = adjacency - np.outer(adjacency.sum(axis=1), adjacency.sum(axis=0)) / link_count

    def compute_total_gain(community):
        matrix = (directed_matrix + directed_matrix.T)[np.ix_(community, community)]
        matrix -= np.diag(matrix.sum(axis=1))
        signs = np.where(np.linalg.eigh(matrix).eigenvectors[:, -1] > 0, 1, -1)
        gain = signs @ matrix @ signs / (4 * link_count)
        if gain <= 1e-9:
            return 0
        return gain + compute_total_gain(community[signs > 0]) + compute_total_gain(community[signs < 0])

    return compute_total_gain(linked_nodes)


def compute_reference_accuracy(weights, biases):
    activations = np.zeros((NEURON_COUNT, 256))
    activations[:8] = INPUTS
    for neuron, bias in enumerate(biases, 8):
        activations[neuron] = np.tanh(20 * (weights[:, neuron] @ activations + bias))
    return ((activations[-1] >= 0) == LABELS).mean()


def compute_features(genomes):
    _, features = Retina().evaluate(genomes, np.zeros(len(genomes)))
    return features


def test_task_matches_the_paper():
    assert LINK_COUNT == 106
    assert LABELS.sum() == 64
    assert LINK_COSTS.sum() == 1056
    always_false = np.zeros((1, GENE_COUNT), np.int8)
    always_false[0, -1] = -1
    scores, features = Retina().evaluate(always_false, np.zeros(1))
    assert scores.tolist() == [0.75]
    assert features.tolist() == [[0, 0]]


def test_scores_and_features_match_their_definitions():
    domain = Retina()
    genomes = domain.random(300, np.random.default_rng(0))
    scores, features = domain.evaluate(genomes, np.zeros(300))
    modularity_errors = []
    for genome, score, (cost, modularity) in zip(genomes, scores, features, strict=True):
        weights = np.zeros((NEURON_COUNT, NEURON_COUNT))
        weights[LINK_SOURCES, LINK_TARGETS] = genome[:LINK_COUNT]
        assert score == compute_reference_accuracy(weights, genome[LINK_COUNT:])
        sources, targets = weights.nonzero()
        assert cost == ((NEURON_XS[sources] - NEURON_XS[targets]) ** 2 + 1).sum()
        adjacency = (weights != 0).astype(float)
        reaches_output = np.linalg.matrix_power(adjacency + np.eye(NEURON_COUNT), 4)[:, -1] > 0
        modularity_errors.append(abs(modularity - compute_reference_modularity(adjacency * reaches_output)))
    # The others have repeated eigenvalues or zero components, which each solver resolves differently.
    assert np.mean(np.array(modularity_errors) < 1e-9) > 0.95


def test_cached_modularity_equals_the_computed_one():
    domain = Retina()
    rng = np.random.default_rng(1)
    parents = domain.random(20_000, rng)
    children = domain.vary(parents, rng)
    cache = get_modularity_cache()
    cache.fill(0)
    expected = compute_features(children)

    cache.fill(0)
    compute_features(parents)
    assert np.array_equal(compute_features(children), expected)

    cache[:, 2] ^= np.uint64(1 << 50)  # simulates a torn write of each entry by another thread
    assert np.array_equal(compute_features(children), expected)


def test_mutation_has_the_published_values_and_rates():
    domain = Retina()
    rng = np.random.default_rng(0)
    parents = np.repeat(domain.random(1, rng), 5_000, axis=0)
    parents[:, :LINK_COUNT] = np.resize([0, -1, 1], LINK_COUNT)
    children = domain.vary(parents, rng)
    before = parents[:, :LINK_COUNT]
    after = children[:, :LINK_COUNT]
    is_reweighted = (before != after) & (before * after != 0)
    is_removed = (before != 0) & (after == 0)
    assert set(children.ravel()) == {-2, -1, 0, 1, 2}
    assert is_reweighted.sum(axis=1).mean() == pytest.approx(2, abs=0.1)
    assert is_removed.sum(axis=1).mean() == pytest.approx(0.2, abs=0.03)
    assert set(after[(before == -1) & (after != 0)]) == {-2, -1, 1}
