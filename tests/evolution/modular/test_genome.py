import json
import zipfile

import msgspec
import numpy as np
import pytest

from evolution.domains import domain_of
from evolution.modular.genome import Genome, to_network
from evolution.qd import load_map
from evolution.qd.genome_space import GenomeSpace
from tests.helpers.commands import DATA
from tests.helpers.training_runs import make_genome_and_mutator


@pytest.mark.parametrize(
    ("method", "neuron_count", "link_count"),
    [("1M", 31, 30), ("2M", 34, 62), ("3M", 36, 93), ("MMD", 32, 31), ("MT3", 33, 90)],
)
def test_initial_network_has_the_size_of_the_papers(method, neuron_count, link_count):
    genome, mutator = make_genome_and_mutator(method)
    network = to_network(genome, mutator.settings)
    assert network.neurons == neuron_count
    assert len(network.links) == link_count
    assert all(abs(weight) <= 1 for _, _, weight in network.links)


def test_version_1_genome_loses_only_its_disabled_links():
    stored = {"modules": 1, "hidden": [1000], "genes": [[0, -1, 0.5, False], [0, 1000, 1, True], [1000, -1, 2, True]]}
    assert msgspec.convert(stored, Genome) == Genome(1, [1000], [(0, 1000, 1), (1000, -1, 2)])


def test_version_1_genomes_keep_their_links_in_a_version_2_copy_of_their_map(tmp_path):
    load_map(DATA / "stored/pacman-v1").save(tmp_path / "map.zip")
    with zipfile.ZipFile(tmp_path / "map.zip") as archive:
        assert json.loads(archive.read("header.json"))["version"] > 1
        stored_genomes = json.loads(np.load(archive.open("elites/genomes.json.npy")).tobytes())
    expected = [[tuple(gene[:3]) for gene in genome["genes"] if gene[3]] for genome in stored_genomes]
    elite_map = load_map(tmp_path / "map.zip")
    genomes = elite_map.decode_genomes(GenomeSpace(domain_of(elite_map)))
    assert all(expected)
    assert [genome.links for genome in genomes] == expected
