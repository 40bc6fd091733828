import math
import random

import numpy as np
import pytest

from agents.agent import load_agent
from agents.engine.batch_runner import BatchRunner
from agents.engine.policy import build_network_policy
from agents.networks.roles import get_module_bounds, module_roles
from evolution.modular import TrainSettings
from evolution.modular.genome import find_unused_id, from_network, policy_id, sample_genome, to_network
from evolution.modular.module_split import sample_threshold, split_module
from pacman_env.sensors.names import SENSORS
from tests.helpers.commands import LURING_NETWORK

SETTINGS = TrainSettings()
SEEDS = np.arange(6, dtype=np.uint64)
PILL_DISTANCE_ID = SETTINGS.sensor_names.index("pill_distance")
OPTIONS_ID = SETTINGS.sensor_names.index("options")


def play_games(genome):
    policies = build_network_policy(to_network(genome, SETTINGS))
    return BatchRunner(SETTINGS.variants[0]).play(policies, SEEDS).outcomes


def apply_split(genome, module, sensor_name, threshold, is_tree=True):
    split_module(genome, module, sensor_name, threshold, find_unused_id(genome), SETTINGS, is_tree=is_tree)


def make_pill_seeker():
    genome = sample_genome(SETTINGS, random.Random(0))
    genome.links = [(source, target, weight / 20) for source, target, weight in genome.links if target == policy_id(0)]
    genome.links[PILL_DISTANCE_ID] = (PILL_DISTANCE_ID, policy_id(0), -3.0)
    genome.links[OPTIONS_ID] = (OPTIONS_ID, policy_id(0), 2.0)
    return genome


@pytest.mark.parametrize("seed", range(3))
def test_split_changes_no_move_and_takes_ticks_only_from_the_original_module(seed):
    genome = make_pill_seeker()
    rng = random.Random(seed)
    before = play_games(genome)
    while genome.modules < 12:
        module = rng.randrange(genome.modules)
        sensor_name = rng.choice(SETTINGS.sensor_names)
        bounds = get_module_bounds(to_network(genome, SETTINGS))[module]
        threshold = sample_threshold(sensor_name, SENSORS[sensor_name], bounds, rng)
        if threshold is None:
            continue
        new_module = genome.modules
        apply_split(genome, module, sensor_name, threshold)
        after = play_games(genome)
        assert np.array_equal(after["score"], before["score"])
        assert np.array_equal(after["ticks"], before["ticks"])
        merged_ticks = after["module_ticks"].copy()
        merged_ticks[:, module] += merged_ticks[:, new_module]
        assert np.array_equal(merged_ticks[:, :new_module], before["module_ticks"][:, :new_module])
        before = after
    assert np.count_nonzero(before["module_ticks"].sum(axis=0)) > 4


def test_split_of_an_evolved_preference_leaves_most_games_unchanged():
    genome = from_network(load_agent(LURING_NETWORK).network, SETTINGS)
    before = play_games(genome)
    apply_split(genome, 0, "any_edible", 0.5, is_tree=False)
    assert np.mean(play_games(genome)["score"] == before["score"]) > 0.5


def test_module_roles_describe_the_thresholds_of_splits():
    genome = make_pill_seeker()
    assert module_roles(to_network(genome, SETTINGS)) == ["always"]
    apply_split(genome, 0, "options", 0.5)
    apply_split(genome, 0, "any_edible", 0.5)
    apply_split(genome, 2, "pill_distance", 20.5)
    apply_split(genome, 1, "pills_left", 0.25)
    assert module_roles(to_network(genome, SETTINGS)) == [
        "options >= 1 and any_edible == 1",
        "options == 0 and pills_left > 0.25",
        "options >= 1 and any_edible == 0 and pill_distance >= 21",
        "options >= 1 and any_edible == 0 and pill_distance <= 20",
        "options == 0 and pills_left < 0.25",
    ]


def test_module_roles_describe_rules():
    settings = TrainSettings(method="MT2")
    network = to_network(sample_genome(settings, random.Random(0)), settings)
    assert module_roles(network) == ["otherwise", "any_edible == 1"]


def test_module_roles_describe_evolved_preferences():
    network = load_agent(LURING_NETWORK).network
    first, second = (module.preference for module in network.modules)
    network.links = [link for link in network.links if link[1] not in (first, second)]
    network.links += [(OPTIONS_ID, first, 2.0), (0, second, 0.1)]
    assert module_roles(network) == ["selected by high options", "selected by low options"]


@pytest.mark.parametrize(
    ("sensor_name", "bounds", "expected"),
    [
        ("options", {}, 0.5),
        ("options", {"options": (0.5, math.inf)}, 1.5),
        ("options", {"options": (-math.inf, 0.5)}, None),
        ("any_edible", {"any_edible": (0.5, math.inf)}, None),
        ("bias", {}, None),
    ],
)
def test_threshold_leaves_no_side_empty(sensor_name, bounds, expected):
    assert sample_threshold(sensor_name, SENSORS[sensor_name], bounds, random.Random(0)) == expected
