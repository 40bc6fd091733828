"""Forward kinematics and self-intersection tests for a planar arm with links of length 1."""

import math

import numpy as np

from evolution.qd.domain import DISCARD
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array


def evaluate_poses(angles: Array) -> tuple[Array, Array]:
    """Compute the score and the tip position of each pose.

    Args:
        angles: The joint angles in radians, of shape (batch_size, joint_count).

    Returns:
        Minus the variance of each row of `angles`, and the x and y of the tips, of shape (batch_size, 2).
    """
    scores = np.empty(len(angles))
    tips = np.empty((len(angles), 2))
    _evaluate_poses(angles, scores, tips)
    return scores, tips


def compute_joint_positions(angles: Array) -> Array:
    """Compute the positions of all joints.

    Args:
        angles: The joint angles in radians, of shape (..., joint_count).

    Returns:
        The positions from the base to the tip, as complex numbers x + iy, of shape (..., joint_count + 1).
    """
    link_ends = np.exp(1j * angles.cumsum(axis=-1)).cumsum(axis=-1)
    base = np.zeros_like(link_ends[..., :1])
    return np.concatenate([base, link_ends], axis=-1)


@kernel
def discard_self_intersections(positions: Array, scores: Array) -> None:
    """Set `scores` to `DISCARD` for each row of joint `positions` in which two non-adjacent links intersect."""
    for row in range(len(positions)):
        for first_link in range(positions.shape[1] - 3):
            for second_link in range(first_link + 2, positions.shape[1] - 1):
                a = positions[row, first_link]
                b = positions[row, first_link + 1]
                c = positions[row, second_link]
                d = positions[row, second_link + 1]
                if _are_on_opposite_sides(a, b, c, d) and _are_on_opposite_sides(c, d, a, b):
                    scores[row] = DISCARD


@kernel
def _evaluate_poses(angles: Array, scores: Array, tips: Array) -> None:
    joint_count = angles.shape[1]
    for row in range(len(angles)):
        angle_sum = 0.0
        square_sum = 0.0
        x = 0.0
        y = 0.0
        for joint in range(joint_count):
            angle_sum += angles[row, joint]
            square_sum += angles[row, joint] ** 2
            x += math.cos(angle_sum)
            y += math.sin(angle_sum)
        scores[row] = (angle_sum / joint_count) ** 2 - square_sum / joint_count
        tips[row, 0] = x
        tips[row, 1] = y


@inlined
def _are_on_opposite_sides(a: complex, b: complex, c: complex, d: complex) -> bool:
    """Return whether `c` and `d` lie on opposite sides of the line through `a` and `b`."""
    rotation = (b - a).conjugate()  # aligns the line with the real axis
    return ((c - a) * rotation).imag * ((d - a) * rotation).imag < -1e-12
