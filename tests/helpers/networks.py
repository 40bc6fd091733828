"""Build small networks, and run a compiled network on explicit sensor readings."""

import numpy as np

from agents.engine.forward_pass import clear_neurons, evaluate_directions
from agents.engine.policy import get_activation_rows
from agents.networks.network import Module, Network
from pacman_env.compiled.jit import kernel


@kernel
def _run_forward_pass(policies, policy_states, open_directions, reset):
    if reset:
        clear_neurons(policies[0], policy_states[0])
    evaluate_directions(policies[0], policy_states[0], open_directions)


def compute_direction_values(network, policies, policy_states, readings, reset=False):
    """Return each direction's value. `readings` has a sensor vector for each direction, or None for a wall.

    `reset` first clears the recurrent state in `policy_states`.
    """
    input_rows = get_activation_rows(network)[: network.inputs]
    open_directions = 0
    for direction, vector in enumerate(readings):
        if vector is not None:
            policy_states["activations"][0, input_rows, direction] = np.tanh(vector)
            open_directions |= 1 << direction
    _run_forward_pass(policies, policy_states, open_directions, reset)
    return np.tanh(policy_states["values"][0, 0])


def make_linear_network(**weights):
    """Return a network whose only neuron is a weighted sum of sensors. `weights` is keyed by sensor name."""
    output = len(weights)
    links = [(source, output, weight) for source, weight in enumerate(weights.values())]
    return Network(
        sensors=tuple(weights), arbitration="preference", neurons=output + 1, modules=[Module(output)], links=links
    )
