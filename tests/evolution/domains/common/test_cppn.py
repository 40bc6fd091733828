import neat
import numpy as np
import pytest

from evolution.domains.common.cppn import ACTIVATIONS, CppnVariation, evaluate_cppn, make_coordinate_inputs
from tests.helpers.cppns import make_mutated_cppns


def test_outputs_match_the_evaluator_of_neat_python():
    config = CppnVariation(4, 3).config
    config.genome_config.activation_defs.functions.update(ACTIVATIONS)
    inputs = make_coordinate_inputs(4, 2)
    genomes = make_mutated_cppns(count=25, mutation_count=30)
    assert max(len(genome.nodes) for genome in genomes) > 10
    for genome in genomes:
        oracle = neat.nn.FeedForwardNetwork.create(genome.to_neat(), config)
        expected = [oracle.activate(point) for point in inputs.T.tolist()]
        outputs = evaluate_cppn(genome, inputs, 3).T
        assert outputs == pytest.approx(np.array(expected), abs=1e-3)
