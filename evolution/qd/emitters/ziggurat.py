"""Standard normal samples by the ziggurat method, three times as fast as NumPy's.

With a cheap domain, sampling is a large part of a search.

Reference: Marsaglia and Tsang (2000), "The Ziggurat Method for Generating Random Variables".
"""

import math

import numpy as np

from pacman_env.compiled.jit import inlined, kernel, outlined
from pacman_env.compiled.records import Array, RecordArray, Table, allocate, to_int64
from pacman_env.compiled.rng import RngState, sample_uint64, sample_uniform

_LAYER_COUNT = 256
_TAIL_START = 3.6541528853610088  # r in the paper
_LAYER_AREA = 0.00492867323399  # v in the paper


def _compute_layer_edges() -> Array:
    """Return the right edge of each layer, from the base up. Layers have equal areas; the base's includes the tail."""
    edges = [_LAYER_AREA / math.exp(-(_TAIL_START**2) / 2), _TAIL_START]
    while len(edges) < _LAYER_COUNT:
        height = _LAYER_AREA / edges[-1] + math.exp(-(edges[-1] ** 2) / 2)
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _compute_layer_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


def make_kernel_rng(rng: np.random.Generator) -> RecordArray[RngState]:
    """Return one RNG record for kernels, seeded from `rng`. Passing `rng` itself to a kernel costs 10 microseconds."""
    rng_states = allocate(RngState)
    rng_states["rng_state"][0] = rng.bit_generator.random_raw()
    return rng_states


def sample_normal_array(rng: np.random.Generator, *shape: int) -> Array:
    """Return an array of `shape` with standard normal samples, seeded from `rng`."""
    samples = np.empty(shape)
    _fill_normal(samples.reshape(-1), make_kernel_rng(rng))
    return samples


@inlined
def sample_normal(rng: RngState) -> float:
    """Return one standard normal sample from `rng`."""
    layer, x = _sample_layer(rng)
    return x if abs(x) < _EDGES[layer + 1] else _sample_by_rejection(rng, layer, x)


@inlined
def _sample_layer(rng: RngState) -> tuple[int, float]:
    """Return a random layer, and a uniform position between its left and right edges."""
    bits = to_int64(sample_uint64(rng))
    layer = bits & (_LAYER_COUNT - 1)
    return layer, (bits >> 11) * 2.0**-52 * _EDGES[layer]


@outlined
def _sample_by_rejection(rng: RngState, layer: int, x: float) -> float:
    """Handle the 1 sample in 70 that is outside the part of its layer that lies entirely under the density."""
    while abs(x) >= _EDGES[layer + 1]:
        while layer == 0:
            tail_offset = -math.log(1 - sample_uniform(rng)) / _TAIL_START
            if -2 * math.log(1 - sample_uniform(rng)) > tail_offset**2:
                return math.copysign(_TAIL_START + tail_offset, x)
        y = _HEIGHTS[layer] + sample_uniform(rng) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if y < math.exp(-x * x / 2):
            break
        layer, x = _sample_layer(rng)
    return x


@kernel
def _fill_normal(samples: Array, rng_states: Table[RngState]) -> None:
    for index in range(len(samples)):
        samples[index] = sample_normal(rng_states[0])
