import numpy as np
import pytest

from evolution.domains.soft.body import Material
from evolution.domains.soft.domain import measure_travel_distance
from evolution.domains.soft.lattice import GRAVITY, TIME_STEP, Lattice


def compute_energy(lattice):
    springs = lattice.springs
    positions = lattice.positions.astype(float)
    kinetic = (lattice.velocities.astype(float) ** 2).sum() / 2
    gravitational = GRAVITY * positions[2, lattice.has_mass].sum()
    elastic = 0
    for direction, offset in enumerate(springs.offsets.astype(int)):
        lengths = np.linalg.norm(positions[:, offset:] - positions[:, :-offset], axis=0)
        extensions = lengths - springs.rest_lengths[direction]
        elastic += (springs.stiffness[direction, :-offset] * extensions**2).sum() / 2
    return kinetic + gravitational + elastic


def test_single_voxel_has_12_edges_and_12_face_diagonals():
    assert np.count_nonzero(Lattice(np.ones((1, 1, 1), np.uint8)).springs.stiffness) == 12 + 12


@pytest.mark.parametrize("material", [Material.BONE, Material.TISSUE])
def test_passive_body_comes_to_rest_without_drifting(material):
    lattice = Lattice(np.full((6, 6, 6), material, np.uint8))
    start = lattice.center_of_mass
    lattice.run(10)
    displacement = np.abs(lattice.center_of_mass - start)
    assert displacement[:2].max() < 1e-3
    assert displacement[2] < 0.01
    assert np.abs(lattice.velocities).max() < 1e-3


def test_passive_body_dissipates_energy():
    lattice = Lattice(np.random.default_rng(0).integers(1, 3, (4, 5, 3)).astype(np.uint8))
    lattice.positions[2] += 0.2
    lattice.velocities[0] += 0.5
    energies = [compute_energy(lattice)]
    for _ in range(100):
        lattice.run(0.02)
        energies.append(compute_energy(lattice))
    assert np.diff(energies).max() < 1e-4 * energies[0]
    assert energies[-1] < 0.4 * energies[0]


def test_halving_the_time_step_changes_the_distance_by_under_10_percent():
    body = np.full((6, 3, 3), Material.MUSCLE, np.uint8)
    body[2:4, :, :2] = Material.EMPTY
    body[4:] = Material.TISSUE
    lattice = Lattice(body)
    start = lattice.center_of_mass
    lattice.run(10, TIME_STEP / 2)
    expected = np.linalg.norm((lattice.center_of_mass - start)[:2])
    distance = measure_travel_distance(body)
    assert distance > 0.1
    assert distance == pytest.approx(expected, rel=0.1)
