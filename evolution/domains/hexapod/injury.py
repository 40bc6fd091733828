"""The adaptation task of the damaged hexapod (Cully et al. 2015), and the path of the included map of gaits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evolution.domains.common.recovery import AdaptationTask
from evolution.domains.hexapod.body import make_damage
from evolution.domains.hexapod.gait import TRIPOD_GAIT
from evolution.domains.hexapod.robot import TRIAL_SECONDS, Robot, mujoco
from evolution.qd.elite_map import EliteMap
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

SHIPPED_MAP = Path(__file__).with_name("map.zip")
# The odometry multiplies the true distance by a normally distributed factor.
ODOMETRY_FACTOR_MEAN = 0.95
ODOMETRY_FACTOR_STD = 0.1
MAX_MEASURED_DISTANCE = 2.5  # meters
_VIDEO_WIDTH = 440


class DamagedHexapod(AdaptationTask):
    """Find a fast gait for a damaged hexapod.

    Args:
        elite_map: A map of `Hexapod`.
        damage: A key of `DEFAULT_DAMAGED_LEGS`.
        legs: The indices of the damaged legs, instead of the default ones.

    Raises:
        InputError: If the map is empty or was made with another minor release of MuJoCo, or the damage is invalid.
    """

    def __init__(self, elite_map: EliteMap, damage: str, legs: Sequence[int] | None = None) -> None:
        super().__init__(elite_map)
        map_version = elite_map.header.packages.get("mujoco")
        installed_version = mujoco.__version__
        if map_version and map_version.split(".")[:2] != installed_version.split(".")[:2]:
            raise InputError(
                f"the map was made with MuJoCo {map_version}, and its gaits behave differently in {installed_version}; "
                "install that release, or make a new map"
            )
        self.robot = Robot(make_damage(damage, legs))
        self.features = elite_map.elites.features

    def compute_speed(self, gait: Array) -> float:
        """Return the true speed of the genome `gait` on the damaged robot, in m/s."""
        return float(self.robot.walk(gait[None]).distances[0]) / TRIAL_SECONDS

    def measure(self, row: int, rng: np.random.Generator) -> float:
        """Return the meters that the elite in `row` walks, with noise from `rng`, or 0 if that is outside [0, 2.5]."""
        true_distance = self.compute_speed(self.map.elites.genomes[row]) * TRIAL_SECONDS
        measured_distance = true_distance * rng.normal(ODOMETRY_FACTOR_MEAN, ODOMETRY_FACTOR_STD)
        return measured_distance if 0 <= measured_distance <= MAX_MEASURED_DISTANCE else 0.0

    def evaluate_elite(self, row: int) -> dict[str, Any]:
        """Return the damaged legs, and the true speeds of the elite in `row`, the map's best and the tripod gait."""
        gaits = self.map.elites.genomes
        return {
            "legs": list(self.robot.damage.legs),
            "adapted_speed": self.compute_speed(gaits[row]),
            "unadapted_speed": self.compute_speed(gaits[self.map.best()]),
            "tripod_speed": self.compute_speed(TRIPOD_GAIT),
        }

    def write_comparison(self, row: int, output_directory: Path, format: str = "png") -> None:
        """Write a GIF of the map's best gait above the gait in `row` into `output_directory`.

        No figure is written, so `format` is unused.
        """
        from evolution.domains.hexapod.video import write_walk_video

        genomes = self.map.elites.genomes
        gaits = {"before (the map's best): ": genomes[self.map.best()], "after adapting: ": genomes[row]}
        write_walk_video(self.robot, gaits, output_directory / "before-after.gif", _VIDEO_WIDTH)
