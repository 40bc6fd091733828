"""The adaptation task of the reaching arm with damaged joints (Cully et al. 2015)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evolution.domains.arms.domain import (
    ARM_DAMAGES,
    REACHING_JOINT_COUNT,
    REACHING_LENGTH,
    ReachingArm,
    decode_joint_angles,
    evaluate_reaching_poses,
)
from evolution.domains.arms.kinematics import compute_joint_positions
from evolution.domains.common.recovery import AdaptationTask
from evolution.qd.adaptation import AdaptSettings
from evolution.qd.elite_map import EliteMap
from evolution.qd.run import illuminate
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.figures import make_figure, save_figure

TARGET_TOLERANCE = 0.05  # meters
_DEFAULT_MAP_EVALUATIONS = 3_000_000


def build_default_arm_map() -> EliteMap:
    """Return a map of the undamaged reaching arm. It takes a few seconds to build, so the package includes none."""
    return illuminate(ReachingArm(), name="reaching-arm", evaluations=_DEFAULT_MAP_EVALUATIONS).map


class DamagedArm(AdaptationTask):
    """Bring the tip of a damaged arm to a target. The prior is minus each elite's distance without the damage.

    Args:
        elite_map: A map of `ReachingArm`.
        damage: A key of `ARM_DAMAGES`, or "none".
        target: The target's x and y in meters.

    Raises:
        InputError: If the map is empty, `damage` is unknown, or `target` is out of reach.
    """

    def __init__(self, elite_map: EliteMap, damage: str, target: Sequence[float]) -> None:
        super().__init__(elite_map)
        self.faults = {} if damage == "none" else ARM_DAMAGES[validate_choice(damage, ARM_DAMAGES, "damage")]
        self.target = np.array(target, float)
        if not np.linalg.norm(self.target) <= REACHING_LENGTH:
            raise InputError(f"the target must lie within the arm's {REACHING_LENGTH} m, not at {self.target.tolist()}")
        self.score_name = "minus the metres from the target"
        self.features = elite_map.elites.features
        self.prior = -np.linalg.norm(self.features - self.target, axis=1)
        self.settings = AdaptSettings(rho=0.1, kappa=0.3, noise=0.03, good_enough=-TARGET_TOLERANCE)

    def measure(self, row: int, rng: np.random.Generator) -> float:
        """Return minus the distance to the target of the elite in `row`. There is no noise, so `rng` is unused."""
        return -self._compute_distance(row)

    def compute_distances(self, rows: list[int] | slice) -> Array:
        """Compute the distances from the damaged arm's tip to the target.

        Args:
            rows: The rows of the elites whose poses to evaluate.

        Returns:
            The distance of each in meters. For a self-intersecting pose it is the arm's length.
        """
        scores, tips = evaluate_reaching_poses(self._decode_angles(rows))
        distances = np.linalg.norm(tips - self.target, axis=1)
        return np.where(np.isfinite(scores), distances, REACHING_LENGTH)

    def evaluate_elite(self, row: int) -> dict[str, Any]:
        """Return the distances to the target of the elite in `row`, and of the elite with the best prior."""
        return {
            "adapted_distance": self._compute_distance(row),
            "unadapted_distance": self._compute_distance(int(self.prior.argmax())),
        }

    def write_comparison(self, row: int, output_directory: Path, format: str = "png") -> None:
        """Write a figure of the pose with the best prior and the pose in `row` into `output_directory`.

        `format` is the figure's file extension.
        """
        figure, (axes,) = make_figure(1, 1, 5, 5)
        for label, pose_row in (("before", int(self.prior.argmax())), ("after", row)):
            joints = compute_joint_positions(self._decode_angles(pose_row)) * REACHING_LENGTH / REACHING_JOINT_COUNT
            distance = self._compute_distance(pose_row)
            axes.plot(joints.real, joints.imag, "o-", label=f"{label}: {distance:.2f} m from the target")
        axes.plot(*self.target, "k*", markersize=14, label="target")
        axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
        axes.legend()
        save_figure(figure, output_directory / f"before-after.{format}")

    def _compute_distance(self, row: int) -> float:
        return float(self.compute_distances([row])[0])

    def _decode_angles(self, rows: int | list[int] | slice) -> Array:
        return decode_joint_angles(self.map.elites.genomes[rows], self.faults)
