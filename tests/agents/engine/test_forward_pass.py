"""The compiled forward pass, against reference traces and a plain NumPy implementation."""

import numpy as np
import pytest

from agents import Network, evaluate, load_network, make_player
from agents.engine.forward_pass import tanh
from agents.engine.policy import PolicyState, build_network_policy, get_activation_rows, make_reweighter
from agents.networks import Module
from pacman_env import Game
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import allocate
from pacman_env.compiled.simd import load, store
from tests.helpers.commands import DATA, LURING_NETWORK, MULTITASK_NETWORK
from tests.helpers.networks import compute_direction_values
from tests.helpers.traces import replay_trace

INPUT_COUNT = 30  # of the sensor set "conflict"


@kernel
def apply_tanh(table):
    for row in range(len(table)):
        store(table, row, tanh(load(table, row)))


def sample_readings(rng):
    """Return a random sensor vector for each direction, or None for a wall. Direction 0 is always open."""
    return [rng.random(INPUT_COUNT) if direction == 0 or rng.random() < 0.7 else None for direction in range(4)]


def test_fast_tanh_is_accurate():
    values = np.linspace(-20, 20, 40_000, dtype=np.float32).reshape(-1, 4)
    expected = np.tanh(values.astype(float))
    apply_tanh(values)
    assert np.abs(values - expected).max() < 4e-7


@pytest.mark.parametrize("name", ["four-maze-luring", "interleaved-multitask"])
def test_direction_values_match_the_reference_trace(name):
    trace = replay_trace(name)
    network = load_network(DATA / "networks" / trace.header["network"])
    policies = build_network_policy(network, compute_all_neurons=True)
    policy_states = allocate(PolicyState)
    rows = get_activation_rows(network)
    previous_spawn = None
    checked_count = 0
    for line, state in zip(trace.lines, trace.states, strict=True):
        if "values" not in line:
            continue
        spawn = (line["game"], state.spawn_time)
        values = compute_direction_values(network, policies, policy_states, line["sensors"], spawn != previous_spawn)
        previous_spawn = spawn
        for direction, expected in enumerate(line["values"]):
            if expected is not None and abs(values[direction] - expected) > 1e-4:
                # If preference neurons tie, another module's value is correct too.
                activations = policy_states["activations"][0, rows, direction]
                assert len({activations[module.preference] for module in network.modules}) == 1
                assert min(abs(activations[module.policy] - expected) for module in network.modules) < 1e-4
        checked_count += 1
    assert checked_count > 12_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "reference_mean", "reference_error"), [(LURING_NETWORK, 16_434, 535), (MULTITASK_NETWORK, 14_319, 701)]
)
def test_mean_score_matches_the_reference(path, reference_mean, reference_error):
    report = evaluate(path, games=2_000)
    standard_error = report.std_score / report.games**0.5
    assert abs(report.mean_score - reference_mean) < 3 * np.hypot(reference_error, standard_error)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("compute_all_neurons", [False, True])
def test_random_recurrent_network_matches_the_definition(seed, compute_all_neurons):
    rng = np.random.default_rng(seed)
    links = [(int(rng.integers(40)), int(rng.integers(INPUT_COUNT, 40)), rng.normal()) for _ in range(30)]
    links += [(3, 37, 0.5), (4, 39, -0.5)]
    network = Network(
        sensors="conflict", arbitration="preference", neurons=40, modules=[Module(36, 37), Module(38, 39)], links=links
    )
    policies = build_network_policy(network, compute_all_neurons=compute_all_neurons)
    policy_states = allocate(PolicyState)
    expected_activations = np.zeros((4, 40))
    for _ in range(20):
        readings = sample_readings(rng)
        values = compute_direction_values(network, policies, policy_states, readings)
        for vector, activations, value in zip(readings, expected_activations, values, strict=True):
            if vector is None:
                activations[:] = 0
                continue
            activations[:INPUT_COUNT] = np.tanh(vector)
            for neuron in range(INPUT_COUNT, 40):
                total = sum(activations[source] * weight for source, target, weight in links if target == neuron)
                activations[neuron] = np.tanh(total)
            policy_neuron = 36 if activations[37] > activations[39] else 38
            assert value == pytest.approx(activations[policy_neuron], abs=1e-4)


@pytest.mark.parametrize(("layer_size", "block_count"), [(3, 0), (4, 1), (5, 2), (9, 3)])
@pytest.mark.parametrize("recurrent_source", ["none", "output", "same layer"])
def test_simd_blocks_are_bitwise_equal_to_single_neurons(layer_size, block_count, recurrent_source, monkeypatch):
    rng = np.random.default_rng(layer_size)
    output = INPUT_COUNT + layer_size
    layer = range(INPUT_COUNT, output)
    recurrent_sources = {"none": [], "output": [output], "same layer": [layer[1]]}[recurrent_source]
    pairs = [(source, target) for target in layer for source in [*range(7), *recurrent_sources]]
    pairs += [(source, output) for source in layer]
    links = [(*pair, rng.normal()) for pair in pairs]
    network = Network(
        sensors="conflict", arbitration="single", neurons=output + 1, modules=[Module(output)], links=links
    )
    weights = rng.normal(size=len(links))
    block_policies = make_reweighter(network)(weights)
    expected_block_count = 0 if recurrent_source == "same layer" else block_count
    assert (block_policies["neurons"]["width"] == 4).sum() == expected_block_count

    monkeypatch.setattr("agents.engine.policy._find_block_widths", lambda *_: {})
    network.links = [(*pair, weight) for pair, weight in zip(pairs, weights.tolist(), strict=True)]
    scalar_policies = build_network_policy(network)
    block_states = allocate(PolicyState)
    scalar_states = allocate(PolicyState)
    for _ in range(10):
        readings = sample_readings(rng)
        actual = compute_direction_values(network, block_policies, block_states, readings)
        expected = compute_direction_values(network, scalar_policies, scalar_states, readings)
        assert np.array_equal(actual, expected)


def test_ties_between_modules_and_directions_are_broken_at_random():
    modules = [Module(30, 31), Module(32, 33), Module(34, 35)]
    network = Network(sensors="conflict", arbitration="preference", neurons=36, modules=modules, links=[])
    assert evaluate(network, games=200).module_usage == pytest.approx([1 / 3] * 3, abs=0.02)
    game = Game()
    player = make_player(network, game)
    first_moves = []
    for seed in range(400):
        game.reset(seed)
        first_moves.append(player.choose()[0])
    assert np.bincount(first_moves) / 400 == pytest.approx([0, 0.5, 0, 0.5], abs=0.08)
