import numpy as np
import pytest

from evolution.algorithms.antithetic_es import (
    combine_objectives,
    estimate_gradient,
    mirror_perturbations,
    standardize_fitness,
    update_average,
)


def test_gradient_of_a_linear_function_points_along_its_coefficients():
    coefficients = np.array([3.0, -4.0, 0.0])
    perturbations = mirror_perturbations(np.random.default_rng(0).normal(size=(5_000, 3)))
    gradient = estimate_gradient(standardize_fitness(perturbations @ coefficients + 100), perturbations)
    assert gradient / len(perturbations) == pytest.approx([0.6, -0.8, 0], abs=0.04)


def test_antithetic_samples_cancel_an_even_function():
    perturbations = mirror_perturbations(np.random.default_rng(0).normal(size=(5, 3)))
    gradient = estimate_gradient(standardize_fitness((perturbations**2).sum(axis=1)), perturbations)
    assert gradient == pytest.approx([0, 0, 0])


def test_equal_fitness_standardizes_to_zero():
    assert standardize_fitness(np.full(3, 7.0)).tolist() == [0, 0, 0]


def test_objectives_have_equal_weight_at_any_scale():
    objectives = [np.array([0.0, 1, 1, 0]), np.array([0.0, 0, 1e6, 1e6])]
    assert combine_objectives(objectives) == pytest.approx([-(2**0.5), 0, 2**0.5, 0])


def test_averaging_window_grows_with_the_step_count_of_each_instance():
    averages = np.zeros((2, 1))
    update_average(averages, np.ones((2, 1)), np.array([2, 16]), 1 / 4)
    assert averages.tolist() == [[1], [0.25]]
