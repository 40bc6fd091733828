"""The forward pass of a network, on all four directions in SIMD lanes, and the arbitration between its modules."""

import math

import numpy as np

from agents.engine.policy import Comparison, Link, Neuron, Policy, PolicyState
from agents.networks.module_rules import ABOVE, BELOW, EQUAL
from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import to_int64
from pacman_env.compiled.rng import sample_set_bit, sample_uint64
from pacman_env.compiled.simd import (
    Lanes,
    load,
    make_lanes,
    repeat_lanes,
    store,
    tile_lanes,
    to_bits,
    to_floats,
    where,
)
from pacman_env.directions import DIRECTION_COUNT

_RANDOM_RANGE = 2**15
# tanh(x) = x * P(x^2) / Q(x^2) to within 4e-7, as fitted by tools.fit_tanh. Beyond the limit it is 1 in float32.
TANH_LIMIT = 9.0
TANH_P = (1.34192039e-08, 2.066083e-05, 0.00349897061, 0.133839591, 1.0)
TANH_Q = (7.80447997e-07, 0.000329099611, 0.0258901105, 0.467172806, 1.0)


@inlined
def tanh(sums: Lanes) -> Lanes:
    """Return the tanh of each of `sums`, with bit-identical results on every processor."""
    x = where(sums > -TANH_LIMIT, sums, -TANH_LIMIT)
    x = where(x < TANH_LIMIT, x, TANH_LIMIT)
    square = x * x
    return x * _evaluate_quartic(TANH_P, square) / _evaluate_quartic(TANH_Q, square)


@inlined
def _evaluate_quartic(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    a, b, c, d, e = coefficients
    square = x * x
    return (a * square + (b * x + c)) * square + (d * x + e)  # shorter dependency chains than Horner's method


@inlined
def clear_neurons(policy: Policy, policy_state: PolicyState) -> None:
    """Set the activations of `policy`'s neurons in `policy_state` to zero, which clears the recurrent state."""
    for index in range(policy.neuron_count):
        store(policy_state.activations, policy.neurons[index].row, _make_zeros())


@inlined
def evaluate_directions(policy: Policy, policy_state: PolicyState, open_directions: int) -> None:
    """Run the network `policy` on the sensors' rows in `policy_state`, for the bit mask `open_directions`.

    The results are written to `policy_state.values` and `.modules`. A closed direction has the value -inf.
    """
    is_open = _expand_mask(open_directions)
    _activate_neurons(policy, policy_state, is_open)
    if policy.comparison_count == 0 and policy.module_count > 1:
        modules = _select_modules_by_preference(policy, policy_state, is_open)
    else:
        modules = make_lanes(0, 0, 0, 0) + _select_module_by_rules(policy, policy_state, open_directions)
    values = _make_zeros() - math.inf
    for module in range(policy.module_count):
        is_selected = is_open & (modules == module)
        if to_bits(is_selected):
            values = where(is_selected, _compute_output(policy, policy_state, policy.outputs[module].policy), values)
    store(policy_state.values, 0, values)
    store(policy_state.modules, 0, modules)


@inlined
def select_best_direction(policy_state: PolicyState, open_directions: int) -> int:
    """Return the direction in the bit mask `open_directions` with the highest of `policy_state.values`.

    Ties are broken at random.
    """
    highest = -math.inf
    for direction in range(DIRECTION_COUNT):
        highest = max(highest, policy_state.values[0, direction] if has_bit(open_directions, direction) else -math.inf)
    return sample_set_bit(policy_state, to_bits(load(policy_state.values, 0) == highest) & open_directions)


@inlined
def _make_zeros() -> Lanes:
    return to_floats(make_lanes(0, 0, 0, 0))


@inlined
def _expand_mask(bits: int) -> Lanes:
    return make_lanes(1, 2, 4, 8) & bits != 0


@inlined
def _activate_neurons(policy: Policy, policy_state: PolicyState, is_open: Lanes) -> None:
    """Update activations in place, so that a link from the same or a later neuron reads the previous tick's value."""
    for index in range(policy.eager_count):
        neuron = policy.neurons[index]
        if neuron.width == 1:
            _activate(policy_state, neuron, _sum_inputs(policy, policy_state, neuron), is_open)
        elif neuron.width:
            _activate(policy_state, neuron, _sum_block_inputs(policy, policy_state, neuron), tile_lanes(is_open))


@inlined
def _activate(policy_state: PolicyState, neuron: Neuron, total: Lanes, is_open: Lanes) -> None:
    store(policy_state.sums, neuron.row, total)
    store(policy_state.activations, neuron.row, where(is_open, tanh(total), 0.0))  # a wall clears the state


@inlined
def _sum_inputs(policy: Policy, policy_state: PolicyState, neuron: Neuron) -> Lanes:
    total = _make_zeros()
    for index in range(neuron.first_pair, neuron.end_pair):
        first_input = _compute_link_input(policy_state, policy.link_pairs[index, 0])
        second_input = _compute_link_input(policy_state, policy.link_pairs[index, 1])
        total = total + (first_input + second_input)
    return total


@inlined
def _sum_block_inputs(policy: Policy, policy_state: PolicyState, neuron: Neuron) -> Lanes:
    """Compute `_sum_inputs` for a block of neurons, in the same order of additions."""
    total = tile_lanes(_make_zeros())
    for index in range(neuron.first_pair, neuron.end_pair):
        first_input = _compute_block_link_input(policy_state, policy.link_pairs[index, 0])
        second_input = _compute_block_link_input(policy_state, policy.link_pairs[index, 1])
        total = total + (first_input + second_input)
    return total


@inlined
def _compute_link_input(policy_state: PolicyState, link: Link) -> Lanes:
    return load(policy_state.activations, link.source) * link.weights[0, 0]


@inlined
def _compute_block_link_input(policy_state: PolicyState, link: Link) -> Lanes:
    return tile_lanes(load(policy_state.activations, link.source)) * repeat_lanes(load(link.weights, 0))


@inlined
def _compute_output(policy: Policy, policy_state: PolicyState, index: int) -> Lanes:
    """Return an output's sum before the tanh, whose saturation would create ties."""
    neuron = policy.neurons[index]
    return (
        load(policy_state.sums, neuron.row) if index < policy.eager_count else _sum_inputs(policy, policy_state, neuron)
    )


@inlined
def _select_modules_by_preference(policy: Policy, policy_state: PolicyState, is_open: Lanes) -> Lanes:
    modules = make_lanes(0, 0, 0, 0)
    highest = _compute_output(policy, policy_state, policy.outputs[0].preference)
    tie_count = modules + 1
    for module in range(1, policy.module_count):
        preference = _compute_output(policy, policy_state, policy.outputs[module].preference)
        is_higher = preference > highest
        is_tied = is_open & (preference == highest)
        tie_count = where(is_higher, 1, where(is_tied, tie_count + 1, tie_count))
        if to_bits(is_tied):
            # Reservoir sampling: the nth tied module is selected with probability 1/n.
            is_higher = is_higher | is_tied & (_sample_lanes(policy_state) * tie_count < _RANDOM_RANGE)
        highest = where(is_higher, preference, highest)
        modules = where(is_higher, module, modules)
    return modules


@inlined
def _sample_lanes(policy_state: PolicyState) -> Lanes:
    word = to_int64(sample_uint64(policy_state) >> np.uint64(1))
    mask = _RANDOM_RANGE - 1
    return make_lanes(word & mask, word >> 16 & mask, word >> 32 & mask, word >> 48 & mask)


@inlined
def _select_module_by_rules(policy: Policy, policy_state: PolicyState, open_directions: int) -> int:
    """Return the module of the first rule whose conditions are all true, or 0."""
    module = 0
    is_rule_satisfied = False
    for index in range(policy.comparison_count):
        comparison = policy.comparisons[index]
        if comparison.module != module:
            if is_rule_satisfied:
                break
            module = comparison.module
            is_rule_satisfied = True
        is_rule_satisfied &= _is_satisfied(comparison, policy_state, open_directions)
    return module if is_rule_satisfied else 0


@inlined
def _is_satisfied(comparison: Comparison, policy_state: PolicyState, open_directions: int) -> bool:
    reading = math.inf if comparison.uses_minimum else -math.inf
    for direction in range(DIRECTION_COUNT):
        if has_bit(open_directions, direction):
            direction_reading = policy_state.activations[comparison.row, direction]
            reading = min(reading, direction_reading) if comparison.uses_minimum else max(reading, direction_reading)
    ordering = EQUAL
    if reading < comparison.threshold:
        ordering = BELOW
    elif reading > comparison.threshold:
        ordering = ABOVE
    return (comparison.accepts & ordering) != 0
