import configparser
import random
from pathlib import Path

import msgspec
import neat
import numpy as np
import pytest

from agents.engine.policy import PolicyState, build_network_policy
from evolution.modular import TrainSettings, plain_neat, train
from evolution.modular.neat_genomes import NeatGenome
from evolution.modular.plain_neat import PlainNeat, compute_offspring_counts, to_network
from pacman_env.compiled.records import allocate
from pacman_env.utils.seeds import seed_global_rngs
from tests.helpers.networks import compute_direction_values


@pytest.mark.slow
def test_population_keeps_its_size_with_many_small_species():
    parameters = {"compatibility_threshold": 0.5}
    settings = TrainSettings(method="neat", population=30, parameters=parameters, games=1, seed=1)
    assert train(settings, workers=1).log[-1]["games"] == 80 * 30


def test_neat_python_can_always_correct_the_offspring_counts():
    rng = random.Random(0)
    correct_counts = neat.DefaultReproduction._adjust_spawn_exact
    failure_count = 0
    for _ in range(500):
        sizes = [rng.choice([1, 1, 1, 2, 20]) for _ in range(rng.randint(1, 15))]
        arguments = ([rng.random() ** 4 for _ in sizes], sizes, sum(sizes), min(2, sum(sizes) // len(sizes)))
        actual = correct_counts(None, compute_offspring_counts(*arguments), *arguments[2:])
        assert sum(actual) == sum(sizes)
        try:
            expected = correct_counts(None, neat.DefaultReproduction.compute_spawn(*arguments), *arguments[2:])
        except RuntimeError:
            failure_count += 1
        else:
            assert actual == expected
    assert failure_count > 0


@pytest.mark.parametrize("population", [2, 3, 5])
def test_run_completes_when_the_species_elites_outnumber_the_population(population):
    settings = TrainSettings(method="neat", population=population, games=1, seed=2, generations=40)
    assert len(train(settings).log) == 40


@pytest.mark.parametrize("seed", range(5))
def test_compiled_network_matches_neat_python(seed):
    settings = TrainSettings(method="neat", population=2)
    config = PlainNeat().make_config(settings)
    with seed_global_rngs(seed, "test"):
        genome = neat.Population(config).population[1]
        for _ in range(60):
            genome.mutate(config.genome_config)
    network = to_network(NeatGenome.from_neat(genome), settings)
    oracle = neat.nn.FeedForwardNetwork.create(genome, config)
    readings = np.random.default_rng(seed).random((4, settings.input_count))
    actual = compute_direction_values(network, build_network_policy(network), allocate(PolicyState), readings)
    assert actual == pytest.approx([oracle.activate(np.tanh(vector))[0] for vector in readings], abs=1e-5)


def test_help_text_of_each_option_states_the_default_in_neat_ini():
    parser = configparser.ConfigParser()
    parser.read(Path(plain_neat.__file__).with_name("neat.ini"), "utf-8")
    defaults = {name: value for section in parser.values() for name, value in section.items()}
    for field in msgspec.structs.fields(PlainNeat.Options):
        (meta,) = field.type.__metadata__
        assert meta.description.endswith(f"(default: {defaults[field.name]})")
