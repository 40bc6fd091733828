"""Describe when each module of a network is selected."""

import math
from collections import defaultdict

from agents.networks.network import Network
from pacman_env.sensors.names import Sensor, sensor_table
from pacman_env.utils.plugins import get_short_name

# A threshold neuron has weights so large that it outputs 1 below a given count of one sensor, and -1 above it.
_THRESHOLD_GAIN = 1e5
_BIAS_ACTIVATION = math.tanh(1)

Bounds = dict[str, tuple[float, float]]  # by sensor name, the interval of counts in which a module is selected
_IncomingWeights = dict[int, dict[int, float]]  # by target neuron, then by source neuron


def compute_threshold_weights(sensor: Sensor, count: float) -> tuple[float, float]:
    """Return the weights, from `sensor` and from the bias, of a neuron that tests whether it is below `count`."""
    return -_THRESHOLD_GAIN, _THRESHOLD_GAIN * math.tanh(count / sensor.scale) / _BIAS_ACTIVATION


def module_roles(network: Network) -> list[str]:
    """Describe when each module is selected.

    Args:
        network: A network that passes `Network.check`.

    Returns:
        A short text per module, such as `options == 0`. It is the module's rule, or the thresholds of its preference
        neuron, or else the two sensors with the largest effective weights in that neuron.
    """
    if len(network.modules) == 1:
        return ["always"]
    if network.rules:
        return ["otherwise", *network.rules]
    sensors = sensor_table(network.sensor_names)
    module_bounds = get_module_bounds(network)
    if module_bounds is None:
        return _describe_preferences(network)
    roles = []
    for bounds in module_bounds:
        conditions = [_format_interval(name, sensors[name], low, high) for name, (low, high) in bounds.items()]
        roles.append(" and ".join(conditions))
    return roles


def get_module_bounds(network: Network) -> list[Bounds] | None:
    """Return each module's bounds, or None unless threshold splits created all the modules of `network`."""
    if network.rules:
        return None
    incoming = _collect_incoming_weights(network)
    preferences = [incoming[module.preference or -1] for module in network.modules]
    module_bounds: list[Bounds] = [{}]
    for index, preference in enumerate(preferences[1:], 1):
        # A split copies its parent's preference links, and adds one from a threshold neuron with the smallest weight.
        threshold_neuron = min(preference, key=preference.__getitem__, default=-1)
        inherited = {source: weight for source, weight in preference.items() if source != threshold_neuron}
        threshold = _decode_threshold(network, incoming[threshold_neuron])
        if threshold is None or inherited not in preferences[:index] or preference[threshold_neuron] != 0.5**index:
            return None
        name, count = threshold
        parent_bounds = module_bounds[preferences.index(inherited)]
        low, high = parent_bounds.get(name, (-math.inf, math.inf))
        module_bounds.append(parent_bounds | {name: (low, min(high, count))})
        parent_bounds[name] = (max(low, count), high)
    return module_bounds


def _collect_incoming_weights(network: Network) -> _IncomingWeights:
    incoming: _IncomingWeights = defaultdict(dict)
    for source, target, weight in network.links:
        incoming[target][source] = incoming[target].get(source, 0) + weight
    return incoming


def _decode_threshold(network: Network, weights: dict[int, float]) -> tuple[str, float] | None:
    """Invert `compute_threshold_weights`. Return the sensor's name and the count, or None for any other neuron."""
    names = network.sensor_names
    sensor_weights = {names[source]: weight for source, weight in weights.items() if source < len(names)}
    activation = sensor_weights.pop("bias", math.inf) * _BIAS_ACTIVATION / _THRESHOLD_GAIN
    if len(weights) != 2 or list(sensor_weights.values()) != [-_THRESHOLD_GAIN] or abs(activation) >= 1:
        return None
    (name,) = sensor_weights
    return name, round(math.atanh(activation) * sensor_table(names)[name].scale, 6)


def _format_interval(reference: str, sensor: Sensor, low: float, high: float) -> str:
    name = get_short_name(reference)
    if not sensor.step:
        if low == -math.inf:
            return f"{name} < {high:g}"
        if high == math.inf:
            return f"{name} > {low:g}"
        return f"{low:g} < {name} < {high:g}"
    first = math.ceil(max(low, sensor.lowest))
    last = math.floor(min(high, sensor.highest))
    if first == last:
        return f"{name} == {first}"
    if first > sensor.lowest and last < sensor.highest:
        return f"{first} <= {name} <= {last}"
    return f"{name} >= {first}" if first > sensor.lowest else f"{name} <= {last}"


def _describe_preferences(network: Network) -> list[str]:
    """Only differences between preferences select a module, so each weight is relative to the mean over modules."""
    incoming = _collect_incoming_weights(network)
    module_weights = [
        _compute_effective_weights(module.preference or 0, incoming, network.inputs) for module in network.modules
    ]
    roles = []
    for weights in module_weights:
        deviations = {}
        for neuron, name in enumerate(network.sensor_names):
            mean = sum(other_weights[neuron] for other_weights in module_weights) / len(module_weights)
            if name != "bias" and weights[neuron] != mean:
                deviations[name] = weights[neuron] - mean
        strongest = sorted(deviations, key=lambda name: -abs(deviations[name]))[:2]
        terms = [f"{'high' if deviations[name] > 0 else 'low'} {get_short_name(name)}" for name in strongest]
        roles.append(f"selected by {' and '.join(terms) or 'no sensor'}")
    return roles


def _compute_effective_weights(neuron: int, incoming: _IncomingWeights, input_count: int) -> dict[int, float]:
    """Return the derivative of `neuron` by each earlier neuron, over forward links and with linear activations."""
    derivatives = defaultdict(float, {neuron: 1.0})
    for target in range(neuron, input_count - 1, -1):
        for source, weight in incoming[target].items():
            if source < target:
                derivatives[source] += weight * derivatives[target]
    return derivatives
