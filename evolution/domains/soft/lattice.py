"""A mass-spring model of a voxel body: unit masses on the corners, and springs along the edges and face diagonals.

The masses are stored as one flattened dense grid, so all springs of one direction join mass i to mass i + offset, and
the compiler can vectorize the loop over them. Where the body has no spring, the stiffness is 0.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from evolution.domains.soft.body import Material
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import U64, Array

VOXEL_SIZE = 0.05  # meters
GRAVITY = 9.81  # m/s^2
TIME_STEP = 0.001  # seconds
DAMPING = 10.0  # N s/m
FRICTION_COEFFICIENT = 1.0
MUSCLE_FREQUENCY = 4.0  # Hz
MUSCLE_AMPLITUDE = 0.063  # a fraction of the rest length; it changes a voxel's volume by 20%
STIFFNESS = {Material.BONE: 1e5, Material.TISSUE: 1e4, Material.MUSCLE: 2e4, Material.COUNTER_MUSCLE: 2e4}  # N/m
ACTUATION_SIGN = {Material.MUSCLE: 1.0, Material.COUNTER_MUSCLE: -1.0}

# The 3 edge directions and the 6 face diagonals.
_DIRECTIONS = np.array([step for step in product((0, 1, -1), repeat=3) if step > (0, 0, 0) and 0 in step])
_X, _Y, _Z = range(3)


class Springs(NamedTuple):
    """The properties of the springs.

    Attributes:
        offsets: The index of a spring's second mass minus that of its first, of shape (direction_count,).
        rest_lengths: In meters, of shape (direction_count,).
        stiffness: In N/m, by direction and first mass.
        amplitudes: The signed amplitude of the rest length's oscillation in meters, by direction and first mass.
        damping: In N s/m, by direction and first mass.
    """

    offsets: Array
    rest_lengths: Array
    stiffness: Array
    amplitudes: Array
    damping: Array


class Lattice:
    """The simulation of one body.

    Args:
        body: A 3-D array of `Material` that is not all empty.

    Attributes:
        body: The body, cropped to its bounding box, so that it starts on the floor.
        shape: The number of grid points along each axis.
        springs: The properties of the springs.
        has_mass: Whether each grid point is a corner of the body, of shape (point_count,).
        positions: In meters, of shape (3, point_count).
        velocities: In m/s, of shape (3, point_count).
        elapsed_seconds: The simulated time.
    """

    def __init__(self, body: Array) -> None:
        bounding_box = tuple(slice(indices.min(), indices.max() + 1) for indices in np.nonzero(body))
        self.body = body[bounding_box]
        self.shape = tuple(side + 1 for side in self.body.shape)
        self.springs = _build_springs(self.body, self.shape)
        self.has_mass = _sum_adjacent_voxels(self.body > 0, np.zeros(3, int)).ravel() > 0
        self.positions = (np.indices(self.shape).reshape(3, -1) * VOXEL_SIZE).astype(np.float32)
        self.velocities = np.zeros_like(self.positions)
        self.elapsed_seconds = 0.0

    @property
    def center_of_mass(self) -> Array:
        """Its x, y and z in meters."""
        return self.positions[:, self.has_mass].mean(axis=1, dtype=float)

    def run(self, seconds: float, time_step: float = TIME_STEP) -> None:
        """Advance the simulation by `seconds`, in steps of `time_step` seconds."""
        step_count = round(seconds / time_step)
        net_forces = np.zeros_like(self.positions)
        spring_forces = np.zeros_like(self.positions)
        gravity_forces = (self.has_mass * GRAVITY).astype(np.float32)
        _simulate(
            self.positions,
            self.velocities,
            net_forces,
            spring_forces,
            gravity_forces,
            self.springs,
            self.elapsed_seconds,
            np.float32(time_step),
            step_count,
        )
        self.elapsed_seconds += step_count * time_step


def _sum_adjacent_voxels(values: Array, direction: Array) -> Array:
    """For each grid point, sum `values` over the voxels that contain both it and the next point in `direction`."""
    padded = np.pad(values.astype(float), 1)
    starts_by_axis = [(0, 1) if step == 0 else (int(step > 0),) for step in direction]
    windows = []
    for starts in product(*starts_by_axis):
        slices = tuple(slice(start, start + side + 1) for start, side in zip(starts, values.shape, strict=True))
        windows.append(padded[slices])
    return np.sum(windows, axis=0)


def _sum_per_spring(values: Array) -> Array:
    """Sum `values` over the voxels that contain each spring, by direction and first mass."""
    return np.array([_sum_adjacent_voxels(values, direction).ravel() for direction in _DIRECTIONS])


def _look_up_property(values_by_material: dict[Material, float], body: Array) -> Array:
    return np.array([values_by_material.get(material, 0) for material in Material])[body]


def _build_springs(body: Array, shape: tuple[int, ...]) -> Springs:
    """A spring has the mean properties of the voxels that contain it."""
    voxel_counts = _sum_per_spring(body > 0)
    voxel_weights = 1 / np.maximum(voxel_counts, 1)
    stiffness = _sum_per_spring(_look_up_property(STIFFNESS, body)) * voxel_weights
    actuation = _sum_per_spring(_look_up_property(ACTUATION_SIGN, body)) * voxel_weights
    rest_lengths = np.linalg.norm(_DIRECTIONS, axis=1) * VOXEL_SIZE
    strides = (shape[1] * shape[2], shape[2], 1)
    return Springs(
        offsets=(_DIRECTIONS @ strides).astype(np.uint64),
        rest_lengths=rest_lengths.astype(np.float32),
        stiffness=stiffness.astype(np.float32),
        amplitudes=(actuation * MUSCLE_AMPLITUDE * rest_lengths[:, None]).astype(np.float32),
        damping=(DAMPING * (voxel_counts > 0)).astype(np.float32),
    )


@kernel
def _simulate(
    positions: Array,
    velocities: Array,
    net_forces: Array,
    spring_forces: Array,
    gravity_forces: Array,
    springs: Springs,
    start_time: float,
    dt: np.float32,
    step_count: int,
) -> None:
    for step in range(step_count):
        actuation = np.float32(math.sin(2 * math.pi * MUSCLE_FREQUENCY * (start_time + step * dt)))
        for direction in range(len(springs.offsets)):
            offset = springs.offsets[direction]
            spring_count = np.uint64(len(gravity_forces)) - offset
            _compute_spring_forces(positions, velocities, spring_forces, springs, direction, spring_count, actuation)
            for axis in range(3):
                spring_force = spring_forces[axis]
                net_force = net_forces[axis]
                for mass in range(spring_count):
                    net_force[mass] += spring_force[mass]
                for mass in range(spring_count):
                    net_force[mass + offset] -= spring_force[mass]
        _integrate(positions, velocities, net_forces, gravity_forces, dt)


@inlined
def _compute_spring_forces(
    positions: Array,
    velocities: Array,
    spring_forces: Array,
    springs: Springs,
    direction: int,
    spring_count: U64,
    actuation: np.float32,
) -> None:
    """Store in `spring_forces` the force of each spring of one `direction` on its first mass."""
    offset = springs.offsets[direction]
    rest_length = springs.rest_lengths[direction]
    stiffness = springs.stiffness[direction]
    amplitudes = springs.amplitudes[direction]
    damping = springs.damping[direction]
    for first in range(spring_count):
        second = first + offset
        dx = positions[_X, second] - positions[_X, first]
        dy = positions[_Y, second] - positions[_Y, first]
        dz = positions[_Z, second] - positions[_Z, first]
        length = math.sqrt(dx * dx + dy * dy + dz * dz + np.float32(1e-12))
        inverse_length = np.float32(1) / length
        dvx = velocities[_X, second] - velocities[_X, first]
        dvy = velocities[_Y, second] - velocities[_Y, first]
        dvz = velocities[_Z, second] - velocities[_Z, first]
        extension_rate = (dvx * dx + dvy * dy + dvz * dz) * inverse_length
        extension = length - rest_length - amplitudes[first] * actuation
        tension_per_meter = (stiffness[first] * extension + damping[first] * extension_rate) * inverse_length
        spring_forces[_X, first] = tension_per_meter * dx
        spring_forces[_Y, first] = tension_per_meter * dy
        spring_forces[_Z, first] = tension_per_meter * dz


@inlined
def _integrate(positions: Array, velocities: Array, net_forces: Array, gravity_forces: Array, dt: np.float32) -> None:
    """Take a semi-implicit Euler step and clear `net_forces`. Floor contact is inelastic, with Coulomb friction."""
    zero = np.float32(0)
    for mass in range(len(gravity_forces)):
        vx = velocities[_X, mass] + net_forces[_X, mass] * dt
        vy = velocities[_Y, mass] + net_forces[_Y, mass] * dt
        vz = velocities[_Z, mass] + (net_forces[_Z, mass] - gravity_forces[mass]) * dt
        normal_impulse = max(zero, -positions[_Z, mass] / dt - vz)
        horizontal_speed = math.sqrt(vx * vx + vy * vy + np.float32(1e-20))
        friction_fraction = np.float32(FRICTION_COEFFICIENT) * normal_impulse / horizontal_speed
        remaining_fraction = max(zero, np.float32(1) - friction_fraction)
        velocities[_X, mass] = vx * remaining_fraction
        velocities[_Y, mass] = vy * remaining_fraction
        velocities[_Z, mass] = vz + normal_impulse
    for axis in range(3):
        position = positions[axis]
        velocity = velocities[axis]
        net_force = net_forces[axis]
        for mass in range(len(gravity_forces)):
            position[mass] += velocity[mass] * dt
            net_force[mass] = 0
