"""The compiled form of an agent: the read-only `Policy` record, and its mutable `PolicyState`."""

import math
from collections.abc import Callable, Iterable
from enum import IntEnum
from itertools import chain, groupby
from typing import Annotated, cast

import msgspec
import numpy as np

from agents.networks.module_rules import MAX_CONDITIONS, Condition, parse_rules
from agents.networks.network import MAX_LINKS, MAX_NEURONS, Network
from pacman_env.compiled.records import F32, I32, U8, U16, U32, U64, Array, Flag, Record, RecordArray, Table, allocate
from pacman_env.compiled.simd import LANE_COUNT
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.options import MAX_MODULES
from pacman_env.sensors.names import ROW_COUNT, Row, get_sensor_groups, sensor_table
from pacman_env.sensors.scratch import Scales, Scratch, make_scales
from pacman_env.sensors.user_sensors import UserSensors, compile_user_sensors

_TANH_SCALES = make_scales(apply_tanh=True)

_IncomingLinks = dict[int, list[tuple[int, float]]]  # (source, weight) pairs by target neuron


class PolicyType(IntEnum):
    """The types of compiled agent."""

    RANDOM = 0
    STARTER = 1
    NETWORK = 2


class Neuron(Record):
    """A hidden or output neuron. Four consecutive neurons with equal sources are computed as one SIMD block."""

    row: U16  # in `PolicyState.activations`
    first_pair: U16  # its range in `Policy.link_pairs`
    end_pair: U16
    width: U16  # the number of neurons that its links compute: 1, 4 for a block's first, 0 for a block's others


class Link(Record):
    """The weights of a neuron, or of each neuron of a block, on one row of `PolicyState.activations`."""

    source: U32
    weights: Annotated[Table[F32], 1, LANE_COUNT]


class Output(Record):
    """A module's neurons, as indices in `Policy.neurons`."""

    policy: U16
    preference: U16


class Comparison(Record):
    """One condition of a module rule."""

    threshold: F32
    row: U8
    accepts: U8  # a bit mask of BELOW, EQUAL and ABOVE
    uses_minimum: Flag  # of the open directions' readings; otherwise their maximum
    module: U8


class Policy(Record):
    """An agent in the form that the compiled loop reads."""

    type: I32
    sensor_groups: I32
    eager_count: I32  # the neurons after these are computed only when their module is considered
    neuron_count: I32
    module_count: I32
    comparison_count: I32
    user_sensors: UserSensors
    scales: Scales
    outputs: Annotated[Table[Output], MAX_MODULES]
    comparisons: Annotated[Table[Comparison], MAX_CONDITIONS]
    neurons: Annotated[Table[Neuron], MAX_NEURONS]
    link_pairs: Annotated[Table[Link], (MAX_LINKS + MAX_NEURONS) // 2, 2]


class PolicyState(Record):
    """An agent's values for the current tick, and its recurrent state."""

    activations: Annotated[Table[F32], ROW_COUNT + MAX_NEURONS, DIRECTION_COUNT]  # sensors, then neurons
    sums: Annotated[Table[F32], ROW_COUNT + MAX_NEURONS, DIRECTION_COUNT]
    values: Annotated[Table[F32], 1, DIRECTION_COUNT]  # for a network, the sums before the tanh
    modules: Annotated[Table[I32], 1, DIRECTION_COUNT]
    scratch: Scratch
    rng_state: U64
    spawn_time: I32


def build_baseline_policy(policy_type: PolicyType) -> RecordArray[Policy]:
    """Return an array of one `Policy` for the baseline `policy_type`."""
    policies = allocate(Policy)
    policies["type"] = policy_type
    policies["module_count"] = 1
    return policies


def build_network_policy(network: Network, *, compute_all_neurons: bool = False) -> RecordArray[Policy]:
    """Compile a network.

    Args:
        network: A network that has passed `Network.check`.
        compute_all_neurons: Whether to also compute the neurons that no decision needs, so that they can be displayed.
            The moves are the same.

    Returns:
        An array of one `Policy`.
    """
    sensors = sensor_table(network.sensor_names)
    rules = parse_rules(network.rules, sensors)
    conditions = [(module, condition) for module, rule in enumerate(rules, 1) for condition in rule]
    comparisons = [_encode_comparison(condition, module) for module, condition in conditions]
    output_neurons = [(module.policy, module.preference or module.policy) for module in network.modules]

    incoming: _IncomingLinks = {neuron: [] for neuron in range(len(sensors), network.neurons)}
    for source, target, weight in network.links:
        incoming[target].append((source, weight))
    eager_neurons = list(incoming)
    lazy_neurons: list[int] = []
    if not compute_all_neurons:
        eager_neurons, lazy_neurons = _partition_neurons(set(chain.from_iterable(output_neurons)), incoming)
    indices = {neuron: index for index, neuron in enumerate(eager_neurons + lazy_neurons)}
    outputs = [(indices[policy_neuron], indices[preference]) for policy_neuron, preference in output_neurons]

    policies = allocate(Policy)
    policy = policies[0]
    widths = _find_block_widths(eager_neurons, incoming)
    neurons = _write_links(policy["link_pairs"].reshape(-1), indices, incoming, widths, get_activation_rows(network))
    policy["type"] = PolicyType.NETWORK
    policy["sensor_groups"] = get_sensor_groups([*sensors.values(), *(condition.sensor for _, condition in conditions)])
    if isinstance(network.sensors, tuple):
        policies["user_sensors"] = compile_user_sensors(sensors)
    policy["scales"] = _TANH_SCALES[0]
    policy["neuron_count"] = len(neurons)
    policy["eager_count"] = len(eager_neurons)
    policy["module_count"] = len(outputs)
    policy["comparison_count"] = len(comparisons)
    for field, entries in (("outputs", outputs), ("comparisons", comparisons), ("neurons", neurons)):
        policy[field][: len(entries)] = np.array(entries, policy[field].dtype)
    return policies


def make_reweighter(network: Network) -> Callable[[Array], RecordArray[Policy]]:
    """Prepare the fast compilation of networks that differ from `network` only in their weights.

    Args:
        network: A network that has passed `Network.check`.

    Returns:
        A function from weights of shape (networks, links) to one `Policy` per row. The records overlap in their
        unused links, so pass them to a kernel one at a time.
    """
    # Compiling each link with its one-based index as the weight shows where each weight is stored.
    indexed_links = [(source, target, float(index)) for index, (source, target, _) in enumerate(network.links, 1)]
    template = build_network_policy(msgspec.structs.replace(network, links=indexed_links))
    pair_count = int(template["neurons"]["end_pair"].max())
    stored_weights = template["link_pairs"]["weights"][0, :pair_count]
    link_indices = stored_weights[stored_weights > 0].astype(int) - 1

    unused_bytes = template["link_pairs"][0, pair_count:].nbytes  # the links are the record's last field
    word_count = (template.dtype.itemsize - unused_bytes) // np.float32().itemsize
    marked_words = template.view(np.float32)[:word_count].copy()
    stored_weights[:] = 0
    template_words = template.view(np.float32)[:word_count].copy()
    (weight_offsets,) = np.nonzero(marked_words.view(np.int32) != template_words.view(np.int32))
    dtype = template.dtype

    def build_policies(weights: Array) -> RecordArray[Policy]:
        weights = np.atleast_2d(weights)
        policy_count = len(weights)
        buffer = np.empty(policy_count * word_count + unused_bytes // template_words.itemsize, np.float32)
        policy_words = buffer[: policy_count * word_count].reshape(policy_count, word_count)
        policy_words[:] = template_words
        policy_words[:, weight_offsets] = weights[:, link_indices]
        return cast("RecordArray[Policy]", np.ndarray(policy_count, dtype, buffer, strides=template_words.nbytes))

    return build_policies


def get_activation_rows(network: Network) -> list[int]:
    """Return the row in `PolicyState.activations` of each neuron of `network`."""
    sensor_rows = [int(sensor.row) for sensor in sensor_table(network.sensor_names).values()]
    return [*sensor_rows, *range(ROW_COUNT, ROW_COUNT + network.neurons - len(sensor_rows))]


def _encode_comparison(condition: Condition, module: int) -> tuple[float, int, int, bool, int]:
    """Return the fields of a `Comparison`. Most rows contain the tanh of a reading, so their threshold gets one too."""
    sensor = condition.sensor
    threshold = condition.threshold
    row = sensor.row
    if sensor.function:
        row += Row.USER_COUNTS - Row.USER_READINGS
    elif row != Row.PILL_COUNT:
        threshold = math.tanh(threshold / sensor.scale)
    return threshold, row, condition.accepts, sensor.is_distance, module


def _partition_neurons(outputs: set[int], incoming: _IncomingLinks) -> tuple[list[int], list[int]]:
    """Split the neurons that affect `outputs` into those to compute on every tick and those to compute on demand.

    An output can be computed on demand if no neuron reads it, and it reads nothing from the previous tick.
    """
    required = set(outputs)
    pending = list(outputs)
    sources = set()
    while pending:
        for source, _ in incoming[pending.pop()]:
            sources.add(source)
            if source in incoming and source not in required:
                required.add(source)
                pending.append(source)
    lazy = {neuron for neuron in required - sources if all(source < neuron for source, _ in incoming[neuron])}
    return sorted(required - lazy), sorted(lazy)


def _find_block_widths(neurons: list[int], incoming: _IncomingLinks) -> dict[int, int]:
    """Return `Neuron.width` for the neurons of layers: consecutive neurons with equal sources outside the layer."""

    def get_layer_key(entry: tuple[int, int]) -> tuple[int, list[int]]:
        index, neuron = entry
        return neuron - index, [source for source, _ in incoming[neuron]]

    widths: dict[int, int] = {}
    for (_, sources), entries in groupby(enumerate(neurons), get_layer_key):
        layer = [neuron for _, neuron in entries]
        if len(layer) >= LANE_COUNT and set(layer).isdisjoint(sources):
            block_starts = [*layer[:-LANE_COUNT:LANE_COUNT], layer[-LANE_COUNT]]  # the last two blocks may overlap
            widths |= dict.fromkeys(layer, 0)
            widths |= dict.fromkeys(block_starts, LANE_COUNT)
    return widths


def _write_links(
    links: Array, neurons: Iterable[int], incoming: _IncomingLinks, widths: dict[int, int], rows: list[int]
) -> list[tuple[int, int, int, int]]:
    """Fill the `Link` records `links`, and return the fields of a `Neuron` for each of `neurons`."""
    link_sources = links["source"]
    link_weights = links["weights"]
    neuron_fields = []
    end_pair = 0
    for neuron in neurons:
        width = widths.get(neuron, 1)
        first_pair = end_pair
        link_count = len(incoming[neuron]) if width else 0
        link_range = slice(2 * first_pair, 2 * first_pair + link_count)
        for lane in range(width):
            link_sources[link_range] = [rows[source] for source, _ in incoming[neuron]]
            link_weights[link_range, 0, lane] = [weight for _, weight in incoming[neuron + lane]]
        end_pair = (link_range.stop + 1) // 2
        neuron_fields.append((rows[neuron], first_pair, end_pair, width))
    return neuron_fields
