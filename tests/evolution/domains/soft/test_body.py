import numpy as np
from scipy import ndimage

from evolution.domains.soft.body import CPPN_INPUT_COUNT, CPPN_OUTPUT_COUNT, Material, decode_body
from tests.helpers.cppns import make_mutated_cppns


def test_bodies_are_connected_and_use_every_material():
    genomes = make_mutated_cppns(60, mutation_count=5, input_count=CPPN_INPUT_COUNT, output_count=CPPN_OUTPUT_COUNT)
    bodies = [decode_body(genome, 6) for genome in genomes]
    component_counts = {ndimage.label(body)[1] for body in bodies}
    assert component_counts <= {0, 1}
    assert set(np.unique(bodies)) == set(Material)
