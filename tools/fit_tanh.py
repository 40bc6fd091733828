"""Fit the rational approximation of tanh in `agents.engine.forward_pass`: python -m tools.fit_tanh"""

import numpy as np

MAX_INPUT = 9.0
NUMERATOR_DEGREE = 4
DENOMINATOR_DEGREE = 4
SAMPLE_COUNT = 4_000
ITERATION_COUNT = 200


def fit_coefficients() -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Fit tanh(x) = x P(x^2) / Q(x^2), with P(0) = Q(0) = 1, on [0, `MAX_INPUT`].

    Iteratively reweighted least squares on the linearized relative error approaches the minimax solution.

    Returns:
        The coefficients of P and of Q, from the highest power down.
    """
    x = np.linspace(1e-4, MAX_INPUT, SAMPLE_COUNT)
    x_squared = x * x
    target = np.tanh(x) / x
    numerator_basis = np.vander(x_squared, NUMERATOR_DEGREE + 1)[:, :-1]
    denominator_basis = np.vander(x_squared, DENOMINATOR_DEGREE + 1)[:, :-1]
    design_matrix = np.hstack([numerator_basis, -target[:, None] * denominator_basis])
    error_weights = np.ones_like(x)
    denominator = np.ones_like(x)
    for _ in range(ITERATION_COUNT):
        row_weights = np.sqrt(error_weights) / (denominator * target)
        weighted_matrix = design_matrix * row_weights[:, None]
        column_scales = np.abs(weighted_matrix).max(axis=0)
        solution = np.linalg.lstsq(weighted_matrix / column_scales, (target - 1) * row_weights)[0] / column_scales
        p = (*solution[:NUMERATOR_DEGREE].tolist(), 1.0)
        q = (*solution[NUMERATOR_DEGREE:].tolist(), 1.0)
        denominator = np.polyval(q, x_squared)
        error_weights *= np.abs(np.polyval(p, x_squared) / denominator / target - 1)
        error_weights = error_weights / error_weights.max() + 1e-9
    return p, q


def main() -> None:
    """Print the coefficients as Python source."""
    for name, coefficients in zip(("TANH_P", "TANH_Q"), fit_coefficients(), strict=True):
        literals = [f"{value:.9g}" for value in coefficients[:-1]]
        print(f"{name} = ({', '.join(literals)}, 1.0)")


if __name__ == "__main__":
    main()
