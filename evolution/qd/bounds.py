"""Parsing of the forms that `Domain.bounds` accepts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

Bounds = tuple[Any, Any]
"""The lower and the upper bounds, each a scalar or an array that broadcasts to the shape of a genome."""


def parse_bounds(raw_bounds: Any, examples: Array) -> Bounds | None:
    """Convert a domain's `bounds` to lower and upper bounds.

    For genomes of two genes, two pairs can mean `(lows, highs)` or a pair per gene. The interpretation that contains
    `examples` is then selected.

    Args:
        raw_bounds: `(low, high)`, a pair per gene, or SciPy's `Bounds`. None in place of a limit means unbounded.
        examples: Random genomes of the domain.

    Returns:
        The bounds, or None if `raw_bounds` is None or the genomes are not integers or floats.

    Raises:
        InputError: `raw_bounds` does not match the genomes' shape, has a low above a high, or is ambiguous.
    """
    if raw_bounds is None or examples.dtype.kind not in "iuf":
        return None
    shape = examples.shape[1:]
    interpretations = [_convert_limits(get_limits, shape) for get_limits in _list_limit_getters(raw_bounds, shape)]
    candidates = [bounds for bounds in interpretations if bounds]
    if not candidates:
        raise InputError(
            f"the domain's bounds must be (low, high), or such a pair for each gene of genomes of shape {shape}, "
            f"not {' '.join(repr(raw_bounds).split()):.60}"
        )
    candidates = [(low, high) for low, high in candidates if (low <= high).all() and (low < high).any()]
    if not candidates:
        raise InputError("the domain's bounds must have their lows below their highs")
    if len(candidates) == 2 and not all(map(np.array_equal, *candidates, strict=True)):
        candidates = [(low, high) for low, high in candidates if ((low <= examples) & (examples <= high)).all()]
        if len(candidates) != 1:
            raise InputError(
                "the domain's bounds are ambiguous: they may be (lows, highs), or a pair for each of its two genes; "
                "use scipy.optimize.Bounds(lows, highs)"
            )
    return candidates[0]


def _list_limit_getters(raw_bounds: Any, shape: tuple[int, ...]) -> list[Callable[[], Bounds]]:
    """Return a function for each possible form. It raises TypeError or ValueError if `raw_bounds` has another form."""
    if hasattr(raw_bounds, "lb"):
        return [lambda: (raw_bounds.lb, raw_bounds.ub)]
    return [lambda: raw_bounds, partial(_unzip_pairs, raw_bounds, shape)]


def _unzip_pairs(raw_pairs: Any, shape: tuple[int, ...]) -> Bounds:
    pairs = [(None, None) if pair is None else pair for pair in raw_pairs]
    lows, highs = zip(*pairs, strict=True)
    if (len(lows),) != shape:
        raise ValueError(f"{len(lows)} pairs do not match genomes of shape {shape}")
    return lows, highs


def _convert_limits(get_limits: Callable[[], Bounds], shape: tuple[int, ...]) -> Bounds | None:
    """Return the limits as floats, or None if they do not broadcast to `shape`."""
    try:
        raw_low, raw_high = get_limits()
        low = _replace_none(raw_low, -np.inf)
        high = _replace_none(raw_high, np.inf)
        broadcast_shape = np.broadcast_shapes(low.shape, high.shape, shape)
    except TypeError, ValueError:
        return None
    if broadcast_shape != shape:
        return None
    return low[()], high[()]  # a scalar limit stays a scalar, with which clipping is faster


def _replace_none(limits: Any, default: float) -> Array:
    is_none = np.equal(limits, None)  # type: ignore[call-overload]
    return np.where(is_none, default, limits).astype(float)
