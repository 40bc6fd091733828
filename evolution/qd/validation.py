"""Validation of a domain's features, floor and evaluation results."""

import math
import numbers
from typing import Any

import numpy as np

from evolution.qd.domain import DISCARD, Domain, Feature
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

MAX_SCORE = 1e300  # keeps the sum over the largest map finite


def validate_features(domain: Domain) -> list[Feature]:
    """Return `domain.features`, with fields of Python's built-in types.

    Raises:
        InputError: There are no features, or a feature has an invalid range or cell count.
    """
    try:
        raw_features = [Feature(*feature) for feature in domain.features]
        features = [Feature(str(name), float(low), float(high), int(cells)) for name, low, high, cells in raw_features]
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"the domain's features must be a list of Feature(name, low, high, cells), not {domain.features!r:.60}"
        ) from None
    if not features:
        raise InputError("the domain has no features; expected at least one Feature(name, low, high, cells)")
    for feature, raw_feature in zip(features, raw_features, strict=True):
        if not 0 < feature.high - feature.low < math.inf:
            raise InputError(
                f"the feature {feature.name!r} needs a finite range with low < high, "
                f"not {feature.low:g} to {feature.high:g}"
            )
        if not 1 <= feature.cells == raw_feature.cells:
            raise InputError(
                f"the cells of the feature {feature.name!r} must be a positive integer, not {raw_feature.cells!r}"
            )
    return features


def validate_floor(domain: Domain) -> float | None:
    """Return `domain.floor` as a float, or None if it is None or minus infinity.

    Raises:
        InputError: The floor is not a real number, is NaN, or exceeds `MAX_SCORE`.
    """
    floor: Any = domain.floor
    if floor is None:
        return None
    if not (isinstance(floor, numbers.Real) and float(floor) <= MAX_SCORE):
        raise InputError(f"the domain's floor must be a number or None, not {floor!r}")
    return None if float(floor) < -MAX_SCORE else float(floor)


def validate_results(results: Any, genome_count: int, feature_count: int) -> tuple[Array, Array]:
    """Convert the return value of `Domain.evaluate` to new float arrays.

    Args:
        results: The scores and the features. The features of a discarded genome need not be finite.
        genome_count: The number of genomes that were evaluated.
        feature_count: The expected number of features per genome.

    Returns:
        The scores, of shape (genome_count,), and finite features, of shape (genome_count, feature_count).

    Raises:
        InputError: `results` has the wrong type or shapes, or contains NaN or an out-of-range value.
    """
    try:
        raw_scores, raw_features = results
        scores = np.array(raw_scores, float, ndmin=1)
        features = np.array(raw_features, float, order="C")
    except TypeError, ValueError:
        raise InputError(
            f"evaluate must return scores and features, as two numeric arrays, not {results!r:.60}"
        ) from None
    if feature_count == 1 and features.ndim == 1:
        features = features[:, None]
    if scores.shape != (genome_count,) or features.shape != (genome_count, feature_count):
        raise InputError(
            f"expected scores of shape ({genome_count},) and features of shape ({genome_count}, {feature_count}), "
            f"but got {scores.shape} and {features.shape}"
        )
    if not np.abs(scores).max() <= MAX_SCORE:
        is_valid = (np.abs(scores) <= MAX_SCORE) | (scores == DISCARD)
        if not is_valid.all():
            raise InputError(f"the score of genome {is_valid.argmin()} of this batch is NaN or beyond ±{MAX_SCORE:g}")
    if not np.isfinite(features).all():
        is_valid = np.isfinite(features).all(axis=1) | (scores == DISCARD)
        if not is_valid.all():
            raise InputError(f"a feature of genome {is_valid.argmin()} of this batch is NaN or infinite")
        np.nan_to_num(features, copy=False)
    return scores, features
