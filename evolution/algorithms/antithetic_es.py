"""The steps of an evolution strategy with antithetic sampling (Salimans et al. 2017).

No sample needs an accurate fitness, because the gradient estimate averages the noise over the population. The caller
draws the perturbations and scales the step.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]


def mirror_perturbations(perturbations: FloatArray) -> FloatArray:
    """Make antithetic samples.

    Args:
        perturbations: Shape (..., pair_count, dimension).

    Returns:
        Shape (..., 2 * pair_count, dimension): `perturbations`, followed by their negations.
    """
    return np.concatenate([perturbations, -perturbations], axis=-2)


def standardize_fitness(fitness: FloatArray) -> FloatArray:
    """Return the z-scores of `fitness`, which are all 0 if its values are equal."""
    return (fitness - fitness.mean()) / (fitness.std() or 1)


def combine_objectives(objectives: Iterable[FloatArray]) -> FloatArray:
    """Combine objectives with equal weights, whatever their scales.

    Args:
        objectives: For each objective, an array of shape (sample_count,).

    Returns:
        The standardized sum of the standardized objectives.
    """
    return standardize_fitness(np.sum([standardize_fitness(values) for values in objectives], axis=0))


def estimate_gradient(fitness: FloatArray, perturbations: FloatArray) -> FloatArray:
    """Estimate the direction in which the fitness increases. The sum avoids BLAS, whose rounding depends on the CPU.

    Args:
        fitness: Standardized, of shape (sample_count,).
        perturbations: Shape (sample_count, dimension).

    Returns:
        The fitness-weighted sum of the perturbations, which is not divided by `sample_count`.
    """
    gradient: FloatArray = (fitness[:, None] * perturbations).sum(axis=0)
    return gradient


def update_average(
    averages: FloatArray, centers: FloatArray, step_counts: int | NDArray[np.int64], averaged_fraction: float
) -> None:
    """Update a moving average of the iterates (Polyak averaging), in place.

    Args:
        averages: Shape (..., dimension).
        centers: The latest iterates, of the same shape.
        step_counts: The steps that each iterate has taken, the latest included. Shape (...).
        averaged_fraction: The length of the averaging window, as a fraction of `step_counts`.
    """
    window_lengths = np.maximum(1, np.multiply(step_counts, averaged_fraction))
    averages += (centers - averages) / window_lengths[..., None]
