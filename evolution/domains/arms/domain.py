"""Planar arms. The features are the position of the tip, and the score is minus the variance of the joint angles."""

import math
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from evolution.domains.arms.kinematics import compute_joint_positions, discard_self_intersections, evaluate_poses
from evolution.qd.domain import Domain, Feature, SketchLine
from evolution.qd.guards import unchecked
from pacman_env.compiled.records import Array

REACHING_JOINT_COUNT = 8
REACHING_LENGTH = 0.62  # meters
DAMAGE_ANGLE = math.pi / 4
_MUTATION_PROBABILITY = 0.125  # per gene
_MUTATION_ETA = 10  # the distribution index of the polynomial mutation

type JointFaults = dict[int, str]  # "stuck" or "offset", by zero-based joint index

ARM_DAMAGES: dict[str, JointFaults] = {
    **{f"{fault}-{joint}": {joint: fault} for fault in ("stuck", "offset") for joint in (2, 3, 4, 5)},
    **{f"stuck-2-offset-{joint}": {2: "stuck", joint: "offset"} for joint in (3, 4, 5)},
    **{f"offset-2-stuck-{joint}": {2: "offset", joint: "stuck"} for joint in (3, 4, 5)},
}


@unchecked
class Arm(Domain):
    """The arm of pyribs' tutorial. The links have length 1, and the genes are the joint angles."""

    class Options(msgspec.Struct, forbid_unknown_fields=True):
        """The number of joints."""

        joints: Annotated[int, Meta(ge=2, le=1_000, description="number of joints")] = 12

    score_name = "minus the variance of the angles"
    floor = -(math.pi**2)
    bounds = (-math.pi, math.pi)
    parallel = "none"
    defaults = {"evaluations": 10_000_000, "archive": "cvt", "batch": 150, "sigma": 0.1}
    presets = {"paper": {"evaluations": 105_000}}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        joint_count = self.options.joints
        self.features = [Feature(f"{axis} of the tip", -joint_count, joint_count, 100) for axis in "xy"]
        self.start = np.zeros(joint_count)

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` genomes from `rng`, with angles that are uniform in [-pi, pi]."""
        return rng.uniform(-math.pi, math.pi, (count, self.options.joints))

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Return minus the variance of the angles in each row of `genomes`, and the x and y of each tip.

        The evaluation is deterministic, so `seeds` is unused.
        """
        return evaluate_poses(genomes)

    def sketch(self, genome: Array) -> list[SketchLine]:
        """Return the links of the arm in the pose `genome`, seen from above."""
        return _sketch_pose(genome)


@unchecked
class ReachingArm(Domain):
    """The 8-joint arm of Cully et al. (2015). Self-intersecting poses are discarded."""

    features = tuple(Feature(f"{axis} of the tip (m)", -0.7, 0.7, 200) for axis in "xy")
    score_name = Arm.score_name
    floor = -(math.pi**2) / 4
    bounds = (0.0, 1.0)
    parallel = "none"
    defaults = {"evaluations": 5_000_000, "batch": 400, "initial": 400}
    presets = {"paper": {"evaluations": 20_000_000}}

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` genomes from `rng`, uniformly in [0, 1], which encodes the angles from -90 to 90 degrees."""
        return rng.random((count, REACHING_JOINT_COUNT))

    def vary(self, parents: Array, rng: np.random.Generator) -> Array:
        """Return a child of each of the `parents`, by polynomial mutation with samples from `rng`."""
        is_mutated = rng.random(parents.shape) < _MUTATION_PROBABILITY
        samples = rng.uniform(-1, 1, is_mutated.sum())
        magnitudes = 1 - (1 - np.abs(samples)) ** (1 / (_MUTATION_ETA + 1))
        children = parents.copy()
        children[is_mutated] += np.sign(samples) * magnitudes
        return children.clip(0, 1)

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Return minus the variance of the angles of each of the `genomes`, and the x and y of each tip in meters.

        The evaluation is deterministic, so `seeds` is unused.
        """
        return evaluate_reaching_poses(decode_joint_angles(genomes))

    def sketch(self, genome: Array) -> list[SketchLine]:
        """Return the links of the arm in the pose `genome`, seen from above."""
        return _sketch_pose(decode_joint_angles(genome))


def decode_joint_angles(genomes: Array, faults: JointFaults | None = None) -> Array:
    """Convert genomes of the reaching arm to joint angles.

    Args:
        genomes: Genes in [0, 1], of shape (..., 8).
        faults: A value of `ARM_DAMAGES`. A joint is stuck at 45 degrees, or offset by 45 degrees.

    Returns:
        The angles in radians, of the same shape.
    """
    angles = (genomes - 0.5) * math.pi
    for joint, fault in (faults or {}).items():
        if fault == "offset":
            angles[..., joint] += DAMAGE_ANGLE
        else:
            angles[..., joint] = DAMAGE_ANGLE
    return angles


def evaluate_reaching_poses(angles: Array) -> tuple[Array, Array]:
    """Evaluate poses of the reaching arm.

    Args:
        angles: The joint angles in radians, of shape (batch_size, 8).

    Returns:
        The scores, which are `DISCARD` for self-intersecting poses, and the tips in meters, of shape (batch_size, 2).
    """
    scores, tips = evaluate_poses(angles)
    discard_self_intersections(compute_joint_positions(angles), scores)
    return scores, tips * (REACHING_LENGTH / REACHING_JOINT_COUNT)


def _sketch_pose(angles: Array) -> list[SketchLine]:
    """Scale the arm to the unit square. Alternating weights give adjacent links different colors."""
    points = (compute_joint_positions(angles) / len(angles) / 2 + 0.5 + 0.5j).tolist()
    return [
        (start.real, start.imag, end.real, end.imag, (-1) ** index)
        for index, (start, end) in enumerate(pairwise(points))
    ]
