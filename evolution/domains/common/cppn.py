"""Compositional pattern-producing networks (CPPNs): neat-python genomes, evaluated on arrays of coordinates."""

import itertools
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from typing import Any

import neat
import numpy as np
from neat.innovation import InnovationTracker

from evolution.modular.neat_genomes import NeatGenome, make_neat_config
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array
from pacman_env.utils.seeds import SeedStream, seed_global_rngs

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sine": np.sin,
    "sigmoid": lambda x: np.tanh(x / 2),  # equal to 2 / (1 + exp(-x)) - 1
    "gaussian": lambda x: np.exp(-np.minimum(x * x, 80)),
    "linear": lambda x: np.clip(x, -3, 3) / 3,
}
# The mutation rates of the Innovation Engine (Nguyen, Yosinski and Clune 2015).
_GENOME_CONFIG = {
    "conn_add_prob": 0.5,
    "conn_delete_prob": 0.3,
    "node_add_prob": 0.5,
    "node_delete_prob": 0.2,
    "activation_default": "random",
    "activation_options": list(ACTIVATIONS),
    "activation_mutate_rate": 0.1,
    "weight_min_value": -10.0,
    "weight_max_value": 10.0,
    "weight_init_stdev": 1.5,
    "weight_mutate_rate": 0.1,
    "weight_mutate_power": 1.0,
    "weight_replace_rate": 0.0,
    "enabled_mutate_rate": 0.0,
}

type _IncomingLinks = dict[int, list[tuple[int, float]]]  # the source and weight of each enabled link, by target


class CppnVariation:
    """The initialization and mutation operators of CPPNs.

    Args:
        input_count: The number of inputs of each network.
        output_count: The number of outputs.
    """

    def __init__(self, input_count: int, output_count: int) -> None:
        self.config = make_neat_config(input_count, output_count)
        self._output_count = output_count
        for name, value in _GENOME_CONFIG.items():
            setattr(self.config.genome_config, name, value)

    def sample(self, count: int, rng: np.random.Generator) -> list[NeatGenome]:
        """Sample `count` networks from `rng`, in which each input is linked directly to each output."""
        return self._apply_operator([NeatGenome(0, [], [])] * count, neat.DefaultGenome.configure_new, rng)

    def mutate(self, parents: Sequence[NeatGenome], rng: np.random.Generator) -> list[NeatGenome]:
        """Return a copy of each of the `parents`, with mutations sampled from `rng`."""
        return self._apply_operator(parents, neat.DefaultGenome.mutate, rng)

    def _apply_operator(
        self, genomes: Sequence[NeatGenome], operator: Callable[[Any, Any], None], rng: np.random.Generator
    ) -> list[NeatGenome]:
        config = self.config.genome_config
        results = []
        with seed_global_rngs(rng.bit_generator.random_raw(), SeedStream.CPPN):
            for genome in genomes:
                # Without crossover, ids need only be unique within a genome, so no counter outlives this call.
                max_node_id = max((node_id for node_id, _ in genome.nodes), default=self._output_count)
                max_innovation = max((innovation for _, _, innovation, *_ in genome.links), default=0)
                config.node_indexer = itertools.count(max_node_id + 1)
                config.innovation_tracker = InnovationTracker(max_innovation)
                neat_genome = genome.to_neat()
                operator(neat_genome, config)
                results.append(NeatGenome.from_neat(neat_genome))
        return results


def make_coordinate_inputs(side: int, dimension_count: int) -> Array:
    """Create the inputs of a CPPN for a regular grid of points.

    Args:
        side: The number of points along each axis.
        dimension_count: The number of axes.

    Returns:
        An array of shape (dimension_count + 2, side**dimension_count). Its rows are the coordinates in [-1, 1], the
        distance from the center, and a bias of 1.
    """
    grids = np.meshgrid(*[np.linspace(-1, 1, side)] * dimension_count, indexing="ij")
    coordinates = np.reshape(grids, (dimension_count, -1))
    distances = np.linalg.norm(coordinates, axis=0)
    return np.vstack([coordinates, distances, np.ones_like(distances)]).astype(np.float32)


def evaluate_cppn(genome: NeatGenome, inputs: Array, output_count: int) -> Array:
    """Run the forward pass of a CPPN on many points.

    Args:
        genome: The network.
        inputs: The inputs, of shape (input_count, point_count).
        output_count: The number of outputs of the network.

    Returns:
        The outputs, of shape (output_count, point_count).
    """
    incoming_links: _IncomingLinks = {node: [] for node, _ in genome.nodes}
    for source, target, _, weight, enabled in genome.links:
        if enabled:
            incoming_links[target].append((source, weight))
    node_order = _sort_required_nodes(incoming_links, output_count)
    activation_names = dict(genome.nodes)
    input_nodes = range(-1, -1 - len(inputs), -1)  # neat-python gives inputs negative ids
    rows = {node: row for row, node in enumerate([*input_nodes, *node_order])}
    values = np.empty((len(rows), inputs.shape[1]), inputs.dtype)
    values[: len(inputs)] = inputs
    for node in node_order:
        row = rows[node]
        links = [(rows[source], weight) for source, weight in incoming_links[node]]
        _compute_weighted_sum(values, np.array(links, inputs.dtype).reshape(-1, 2), values[row])
        values[row] = ACTIVATIONS[activation_names[node]](values[row])
    return values[[rows[output] for output in range(output_count)]]


def _sort_required_nodes(incoming_links: _IncomingLinks, output_count: int) -> list[int]:
    """Return the outputs and the hidden nodes that they depend on, in topological order."""
    dependencies: dict[int, list[int]] = {}
    pending = list(range(output_count))
    while pending:
        node = pending.pop()
        if node not in dependencies:
            dependencies[node] = [source for source, _ in incoming_links[node] if source >= 0]
            pending += dependencies[node]
    return list(TopologicalSorter(dependencies).static_order())


@kernel
def _compute_weighted_sum(values: Array, links: Array, total: Array) -> None:
    """Sum over `links` of (row of `values`, weight). One call per neuron keeps contention for the GIL low."""
    for point in range(len(total)):
        total[point] = 0
    for link in links:
        source_values = values[int(link[0])]
        weight = link[1]
        for point in range(len(total)):
            total[point] += weight * source_values[point]
