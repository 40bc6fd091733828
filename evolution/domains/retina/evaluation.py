"""The accuracy, connection cost and modularity of networks for the retina task."""

from functools import cache

import numpy as np

from evolution.domains.retina.modularity import Workspace, compute_modularity
from evolution.domains.retina.task import (
    INPUTS,
    LABELS,
    LINK_COSTS,
    LINK_COUNT,
    LINK_SOURCES,
    LINK_TARGETS,
    NEURON_COUNT,
    PATTERN_COUNT,
    PIXEL_COUNT,
)
from pacman_env.compiled.bits import has_bit
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import U64, Array, Table, allocate
from pacman_env.compiled.rng import mix64

_CACHE_SIZE = 2**20


def evaluate_networks(genomes: Array) -> tuple[Array, Array]:
    """Evaluate networks on all 256 patterns.

    Args:
        genomes: The genomes, of shape (batch_size, GENE_COUNT).

    Returns:
        The fraction of patterns that each classifies correctly, and its connection cost and modularity, of shape
        (batch_size, 2). Modularity counts only the links that have a path to the output.
    """
    scores = np.empty(len(genomes))
    features = np.empty((len(genomes), 2))
    activations = np.concatenate([INPUTS, np.empty((NEURON_COUNT - PIXEL_COUNT, PATTERN_COUNT), np.int8)])
    _evaluate_batch(genomes, activations, allocate(Workspace), get_modularity_cache(), scores, features)
    return scores, features


@cache
def get_modularity_cache() -> Array:
    """Return the process's hash table from a topology to its modularity. A row is two key words and the value.

    Computing the modularity dominates an evaluation, and most children have the topology of their parent.
    """
    return np.zeros((_CACHE_SIZE, 3), np.uint64)


@kernel
def _evaluate_batch(
    genomes: Array,
    activations: Array,
    workspaces: Table[Workspace],
    modularity_cache: Array,
    scores: Array,
    features: Array,
) -> None:
    workspace = workspaces[0]
    for row in range(len(genomes)):
        genome = genomes[row]
        scores[row] = _compute_accuracy(genome, activations)
        cost = 0.0
        output_ancestors = 1 << (NEURON_COUNT - 1)  # a bit set of the neurons that have a path to the output
        low_key = np.uint64(0)  # with `high_key`, a bit set of the links that have a path to the output
        high_key = np.uint64(0)
        for link in range(LINK_COUNT - 1, -1, -1):
            cost += LINK_COSTS[link] * (genome[link] != 0)
            affects_output = genome[link] != 0 and has_bit(output_ancestors, LINK_TARGETS[link])
            workspace.adjacency[LINK_SOURCES[link], LINK_TARGETS[link]] = affects_output
            output_ancestors |= int(affects_output) << LINK_SOURCES[link]
            if link < LINK_COUNT // 2:
                low_key = low_key << np.uint64(1) | np.uint64(affects_output)
            else:
                high_key = high_key << np.uint64(1) | np.uint64(affects_output)
        features[row, 0] = cost
        features[row, 1] = _get_cached_modularity(workspace, modularity_cache, low_key, high_key)


@inlined
def _get_cached_modularity(workspace: Workspace, modularity_cache: Array, low_key: U64, high_key: U64) -> float:
    """Threads share the cache without a lock. A key is stored XORed with its value, so a torn entry matches no key."""
    entry = modularity_cache[mix64(mix64(low_key) ^ high_key) % np.uint64(_CACHE_SIZE)]
    value_bits = entry[2]
    if entry[0] != low_key ^ value_bits or entry[1] != high_key ^ value_bits:
        value_bits = np.float64(compute_modularity(workspace, NEURON_COUNT)).view(np.uint64)
        entry[0] = low_key ^ value_bits
        entry[1] = high_key ^ value_bits
        entry[2] = value_bits
    return np.uint64(value_bits).view(np.float64)


@inlined
def _compute_accuracy(genome: Array, activations: Array) -> float:
    """Run the forward pass on all patterns. On integer sums, the paper's tanh(20 x) is the sign function."""
    link = 0
    for neuron in range(PIXEL_COUNT, NEURON_COUNT):
        sums = activations[neuron]
        bias = genome[LINK_COUNT + neuron - PIXEL_COUNT]
        for pattern in range(PATTERN_COUNT):
            sums[pattern] = bias
        while link < LINK_COUNT and LINK_TARGETS[link] == neuron:
            weight = genome[link]
            source_activations = activations[LINK_SOURCES[link]]
            for pattern in range(PATTERN_COUNT if weight else 0):
                sums[pattern] += weight * source_activations[pattern]
            link += 1
        for pattern in range(PATTERN_COUNT):
            sums[pattern] = min(max(sums[pattern], -1), 1)
    correct_count = 0
    for pattern in range(PATTERN_COUNT):
        correct_count += (activations[NEURON_COUNT - 1, pattern] >= 0) == LABELS[pattern]
    return correct_count / PATTERN_COUNT
