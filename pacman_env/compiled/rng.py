"""SplitMix64, a random number generator whose state is one 64-bit field of a record.

Steele, Lea and Flood (2014), "Fast splittable pseudorandom number generators".
"""

from typing import Any, Protocol

import numpy as np

from pacman_env.compiled.bits import count_bits, find_lowest_bit
from pacman_env.compiled.jit import inlined
from pacman_env.compiled.records import U64, Record

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the increment of the state per sample


class HasRngState(Protocol):
    """Any record with an `rng_state` field."""

    rng_state: Any


class RngState(Record):
    """A record that contains only the state of a generator."""

    rng_state: U64


@inlined
def mix64(word: Any) -> Any:
    """Return a bijective hash of the uint64 `word`, in which similar inputs have uncorrelated outputs."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inlined
def sample_uint64(rng: HasRngState) -> Any:
    """Advance `rng`, and return 64 random bits."""
    rng.rng_state += _GOLDEN_GAMMA
    return mix64(rng.rng_state)


@inlined
def sample_uniform(rng: HasRngState) -> float:
    """Advance `rng`, and return a uniform float in [0, 1)."""
    return float(np.int64(sample_uint64(rng) >> np.uint64(11)) * 2.0**-53)


@inlined
def sample_integer(rng: HasRngState, count: int) -> int:
    """Advance `rng`, and return a uniform integer in [0, `count`)."""
    return int(sample_uniform(rng) * count)


@inlined
def sample_set_bit(rng: HasRngState, bits: int) -> int:
    """Return the index of a uniformly chosen set bit of `bits`. If only one bit is set, `rng` does not advance."""
    bit_count = count_bits(bits)
    if bit_count > 1:
        for _ in range(sample_integer(rng, bit_count)):
            bits &= bits - 1  # clear the lowest set bit
    return find_lowest_bit(bits)
