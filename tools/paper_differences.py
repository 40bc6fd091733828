"""Measure how each known difference from MM-NEAT affects the study's champions: python -m tools.paper_differences

Each blended-mode champion is evaluated on the states of a game that was recorded in the original simulator.
"""

import pkgutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.engine.forward_pass import evaluate_directions, select_best_direction
from agents.engine.policy import Policy, PolicyState, build_network_policy, get_activation_rows
from agents.networks.network import Network, load_network
from evolution.modular.variation import MIN_RELATIVE_USAGE
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array, Table, allocate
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.sensors.names import ROW_COUNT, SENSOR_SETS, SENSORS

STUDY_DIRECTORY = Path(__file__).parents[1] / "docs/results/paper-study"
TRACE_NAME = "four-maze-luring"
SATURATION_THRESHOLD = 18  # above about this input, a float64 tanh no longer distinguishes inputs


class TraceReadings(NamedTuple):
    """The sensor readings of each tick of a trace.

    Attributes:
        computed: This project's readings, of shape (tick, row, direction).
        recorded: The same, with the original simulator's values for the `conflict` sensors.
        is_open: Whether each direction is open, of shape (tick, direction).
    """

    computed: Array
    recorded: Array
    is_open: Array


class Decisions(NamedTuple):
    """A network's outputs on each tick.

    Attributes:
        moves: The selected direction, of shape (tick,).
        modules: The active module, of shape (tick, direction).
        output_sums: The pre-activations of the output neurons, of shape (tick, output, direction).
    """

    moves: Array
    modules: Array
    output_sums: Array


def load_trace_readings(name: str) -> TraceReadings:
    """Replay the reference trace `name`, and return the readings of the ticks for which it recorded sensors."""
    trace = pkgutil.resolve_name("tests.helpers.traces:replay_trace")(
        name
    )  # a static import would type-check the tests
    ticks = [tick for tick, line in enumerate(trace.lines) if "sensors" in line]
    vectors = [trace.lines[tick]["sensors"] for tick in ticks]
    is_open = np.array([[vector is not None for vector in tick_vectors] for tick_vectors in vectors])
    computed = trace.readings[ticks]
    recorded = computed.copy()
    rows = [SENSORS[sensor_name].row for sensor_name in SENSOR_SETS["conflict"]]
    for index, direction in np.argwhere(is_open):
        recorded[index, rows, direction] = vectors[index][direction]
    return TraceReadings(computed, recorded, is_open)


def compute_decisions(network: Network, readings: Array, is_open: Array) -> Decisions:
    """Run `network` on the ticks of `readings` in order, with the open directions `is_open`."""
    tick_count = len(readings)
    moves = np.zeros(tick_count, int)
    modules = np.zeros(is_open.shape, int)
    sums = np.zeros((tick_count, network.neurons - network.inputs, DIRECTION_COUNT))
    policies = build_network_policy(network, compute_all_neurons=True)
    direction_masks = is_open @ 2 ** np.arange(DIRECTION_COUNT)
    _run_forward_passes(policies, allocate(PolicyState), np.tanh(readings), direction_masks, moves, modules, sums)
    output_neurons = [module.policy for module in network.modules]
    output_neurons += [module.preference for module in network.modules if module.preference is not None]
    output_rows = np.array(get_activation_rows(network))[output_neurons]
    return Decisions(moves, modules, sums[:, output_rows - ROW_COUNT])


def measure_differences(network: Network, trace: TraceReadings) -> tuple[float, float, bool]:
    """Measure the effect of the three differences on one network.

    Args:
        network: A champion.
        trace: The readings to evaluate it on.

    Returns:
        The fraction of ticks on which the recorded readings change the move, the fraction with a saturated output,
        and whether the test for adding a module depends on counting usage per move or per open direction.
    """
    decisions = compute_decisions(network, trace.computed, trace.is_open)
    has_changed_move = decisions.moves != compute_decisions(network, trace.recorded, trace.is_open).moves
    is_saturated = (np.abs(decisions.output_sums).max(axis=1) > SATURATION_THRESHOLD) & trace.is_open
    passes_per_move = _are_all_modules_used(network, np.choose(decisions.moves, decisions.modules.T))
    passes_per_direction = _are_all_modules_used(network, decisions.modules[trace.is_open])
    return has_changed_move.mean(), is_saturated.any(axis=1).mean(), passes_per_move != passes_per_direction


def _are_all_modules_used(network: Network, active_modules: Array) -> bool:
    usage = np.bincount(active_modules, minlength=len(network.modules))
    return bool(usage.min() >= MIN_RELATIVE_USAGE * usage.mean())


@kernel
def _run_forward_passes(
    policies: Table[Policy],
    policy_states: Table[PolicyState],
    inputs: Array,
    direction_masks: Array,
    moves: Array,
    modules: Array,
    sums: Array,
) -> None:
    policy = policies[0]
    policy_state = policy_states[0]
    for tick in range(len(inputs)):
        for row in range(ROW_COUNT):
            for direction in range(DIRECTION_COUNT):
                policy_state.activations[row, direction] = inputs[tick, row, direction]
        policy_state.rng_state = tick  # so that both sets of readings break ties identically
        evaluate_directions(policy, policy_state, direction_masks[tick])
        moves[tick] = select_best_direction(policy_state, direction_masks[tick])
        for direction in range(DIRECTION_COUNT):
            modules[tick, direction] = policy_state.modules[0, direction]
            for row in range(sums.shape[1]):
                sums[tick, row, direction] = policy_state.sums[ROW_COUNT + row, direction]


def main() -> None:
    """Print one row per method: two means over its champions, and the number whose module test changes."""
    trace = load_trace_readings(TRACE_NAME)
    print(f"{len(trace.is_open):,} ticks. Move changed by their readings | saturated output | module test changed")
    for condition_directory in sorted(STUDY_DIRECTORY.glob("blended-*")):
        champions = [load_network(path) for path in condition_directory.glob("*/champion.json")]
        results = [measure_differences(network, trace) for network in champions]
        changed_moves, saturations, changed_tests = np.transpose(results)
        cells = f"{changed_moves.mean():.2%} | {saturations.mean():.2%} | {changed_tests.sum():.0f} of {len(champions)}"
        print(f"{condition_directory.name:<12} {cells}")


if __name__ == "__main__":
    main()
