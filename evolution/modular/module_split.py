"""Split a module at a threshold of one sensor, without changing the network's behavior."""

import math
import random

from agents.networks.roles import Bounds, compute_threshold_weights
from evolution.modular.genome import Genome, policy_id, preference_id
from evolution.modular.settings import CommonSettings
from evolution.modular.variation import copy_incoming_links
from pacman_env.sensors.names import Sensor, sensor_table

MAX_SMALL_RANGE = 16  # a discrete sensor whose counts span at most this is split just above its lowest count
THRESHOLD_RANGE = (0.05, 0.5)  # any other sensor is split at a log-uniform reading in this range
NON_TREE_GAIN_FACTOR = 1e-3


def sample_threshold(sensor_name: str, sensor: Sensor, bounds: Bounds, rng: random.Random) -> float | None:
    """Draw a threshold at which to split a module.

    Args:
        sensor_name: The sensor's key in `bounds`.
        sensor: The sensor.
        bounds: The region in which the module is active, as the lower and upper count of some sensors.
        rng: The random number generator.

    Returns:
        The threshold, in the sensor's counts, or None if one side of it would be empty.
    """
    low, high = bounds.get(sensor_name, (-math.inf, math.inf))
    low = max(low, sensor.lowest)
    high = min(high, sensor.highest)
    if sensor.step and sensor.highest - sensor.lowest <= MAX_SMALL_RANGE:
        threshold = math.ceil(low) + 0.5
    else:
        count = sensor.scale * math.exp(rng.uniform(*map(math.log, THRESHOLD_RANGE)))
        threshold = math.floor(count) + 0.5 if sensor.step else float(f"{count:.2g}")
    return threshold if low < threshold < high else None


def split_module(
    genome: Genome,
    module: int,
    sensor_name: str,
    threshold: float,
    neuron_id: int,
    settings: CommonSettings,
    *,
    is_tree: bool,
) -> None:
    """Duplicate a module. The copy is active wherever the original was and a sensor is below a threshold.

    The copy's preference is the original's, plus a gain times a new threshold neuron whose output is 1 or -1.

    Args:
        genome: The genome to modify.
        module: The index of the module to duplicate.
        sensor_name: One of the sensors of `settings`.
        threshold: In the sensor's counts.
        neuron_id: An unused id, for the threshold neuron.
        settings: The run's settings, whose sensors include `bias`.
        is_tree: Whether all earlier modules come from splits. The gain is then half the previous one. All later gains
            sum to less than any earlier one, so no other module loses a tick. Otherwise the gain is tiny.
    """
    sensor_names = settings.sensor_names
    new_module = genome.modules
    copy_incoming_links(genome, policy_id(module), policy_id(new_module))
    copy_incoming_links(genome, preference_id(module), preference_id(new_module))
    sensor_weight, bias_weight = compute_threshold_weights(sensor_table(sensor_names)[sensor_name], threshold)
    gain = 0.5**new_module
    if not is_tree:
        gain *= NON_TREE_GAIN_FACTOR
    genome.hidden.append(neuron_id)
    genome.links += [
        (sensor_names.index(sensor_name), neuron_id, sensor_weight),
        (sensor_names.index("bias"), neuron_id, bias_weight),
        (neuron_id, preference_id(new_module), gain),
    ]
    genome.modules += 1
