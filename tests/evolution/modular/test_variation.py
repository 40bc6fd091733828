import numpy as np
import pytest

from evolution.modular.genome import policy_id, preference_id, to_network
from evolution.modular.mm_neat import MM_NEAT_METHODS
from evolution.modular.variation import add_neuron, append_module, apply_crossover
from tests.helpers.training_runs import make_genome_and_mutator

TWO_MODULE_LINK_COUNT = 62


def get_incoming_weights(genome, neuron_id):
    return {source: weight for source, target, weight in genome.links if target == neuron_id}


def list_pairs(genome):
    return [(source, target) for source, target, _ in genome.links]


def test_module_mutations_link_the_new_neurons_as_in_mm_neat():
    genome, mutator = make_genome_and_mutator("MMDPR")
    genome.links.append((policy_id(0), policy_id(0), 0.25))
    for mutation_code in "DPR":
        append_module(genome, mutator, mutation_code)
    original = get_incoming_weights(genome, policy_id(0))
    duplicate = get_incoming_weights(genome, policy_id(1))
    assert duplicate.pop(policy_id(1)) == original.pop(policy_id(0))
    assert duplicate == original
    assert get_incoming_weights(genome, policy_id(2)) == {policy_id(1): 1.0}
    assert 1 < max(map(abs, get_incoming_weights(genome, policy_id(3)).values())) <= 2
    assert [len(get_incoming_weights(genome, preference_id(module))) for module in range(4)] == [1, 1, 1, 1]


@pytest.mark.parametrize(("usage", "expected_module_rate"), [(None, 0.1), ([0.94, 0.06], 0.1), ([0.96, 0.04], 0.0)])
def test_mutations_apply_at_their_default_rates(usage, expected_module_rate):
    parent, mutator = make_genome_and_mutator("MMD")
    append_module(parent, mutator, "R")
    parent.usage = usage
    children = [parent.copy() for _ in range(3_000)]
    for child in children:
        mutator.mutate(child)
    parent_weights = {link[:2]: link[2] for link in parent.links}
    inherited_links = [link for child in children for link in child.links if link[:2] in parent_weights]
    is_perturbed = [link[2] != parent_weights[link[:2]] for link in inherited_links]
    assert np.mean([child.modules - 2 for child in children]) == pytest.approx(expected_module_rate, abs=0.02)
    assert np.mean([len(child.hidden) for child in children]) == pytest.approx(0.2, abs=0.03)
    assert np.mean(is_perturbed) == pytest.approx(0.05, abs=0.005)


def test_crossover_swaps_shared_links_and_keeps_each_topology():
    first, mutator = make_genome_and_mutator("2M", 1, neuron_chance=1)
    second, _ = make_genome_and_mutator("2M", 2)
    add_neuron(first, mutator)
    children = [first.copy(), second.copy()]
    apply_crossover(*children, mutator.rng)
    for parent, child in zip((first, second), children, strict=True):
        assert list_pairs(child) == list_pairs(parent)
        assert 15 < len(set(child.links) - set(parent.links)) < 45
    assert sorted(first.links + second.links) == sorted(children[0].links + children[1].links)


@pytest.mark.parametrize("method", MM_NEAT_METHODS)
def test_genomes_stay_valid_under_repeated_variation(method):
    first, mutator = make_genome_and_mutator(method, 1)
    second, _ = make_genome_and_mutator(method, 2)
    for _ in range(150):
        apply_crossover(first, second, mutator.rng)
        mutator.mutate(first)
        mutator.mutate(second)
    to_network(first, mutator.settings).check()
    assert len(set(list_pairs(first))) == len(first.links)
    assert len(first.hidden) > 10


def test_crossover_does_not_remove_a_link_that_the_mate_has_spliced():
    genome, mutator = make_genome_and_mutator("2M", neuron_chance=1)
    mate = genome.copy()
    for _ in range(20):
        add_neuron(genome, mutator)
    assert len(genome.links) == TWO_MODULE_LINK_COUNT + 20
    apply_crossover(genome, mate, mutator.rng)
    assert len(to_network(mate, mutator.settings).links) == TWO_MODULE_LINK_COUNT
