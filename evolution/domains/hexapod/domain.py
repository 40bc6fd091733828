"""Hexapod gaits. The features are the fraction of the time for which each leg touches the floor."""

from pathlib import Path
from typing import Any

import numpy as np

from evolution.domains.hexapod.body import Damage
from evolution.domains.hexapod.gait import GENE_COUNT, JOINTS_PER_LEG, LEG_COUNT, MAX_LEVEL, compute_joint_targets
from evolution.domains.hexapod.robot import Robot
from evolution.qd.domain import DISCARD, Domain, Feature, SketchLine
from evolution.qd.guards import unchecked
from pacman_env.compiled.records import Array

MUTATION_PROBABILITY = 0.05  # per gene


@unchecked
class Hexapod(Domain):
    """The gaits of the hexapod of Cully et al. (2015), by the duty factors of its six legs."""

    # The cell index is round(4 * duty factor), so the first and last cells are half as wide.
    features = tuple(Feature(f"leg {leg} duty", -0.125, 1.125, 5) for leg in range(LEG_COUNT))
    score_name = "metres forward in 5 s"
    parallel = "threads"
    chunk = 10
    packages = ("mujoco",)
    defaults = {"evaluations": 40_000, "batch": 400, "initial": 400}
    presets = {"paper": {"evaluations": 40_000_400}}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.robot = Robot(Damage())

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Sample `count` gaits from `rng`, whose genes are uniform over the levels from 0 to 20."""
        return rng.integers(MAX_LEVEL + 1, size=(count, GENE_COUNT), dtype=np.uint8)

    def vary(self, parents: Array, rng: np.random.Generator) -> Array:
        """Return a child of each of the `parents`, in which each gene is resampled from `rng` with probability 0.05."""
        children = parents.copy()
        # A child that equals its parent would only repeat the parent's trial, so its mutation is repeated.
        while len(unchanged_rows := np.flatnonzero((children == parents).all(axis=1))):
            is_mutated = rng.random((len(unchanged_rows), GENE_COUNT)) < MUTATION_PROBABILITY
            new_genes = self.random(len(unchanged_rows), rng)
            children[unchanged_rows] = np.where(is_mutated, new_genes, parents[unchanged_rows])
        return children

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Simulate each gait for 5 seconds.

        Args:
            genomes: The gaits, of shape (batch_size, 36).
            seeds: Unused, because the simulation is deterministic.

        Returns:
            The forward displacement in meters, rounded to 0.01, or `DISCARD` if the robot falls; and the duty
            factors, of shape (batch_size, 6).
        """
        results = self.robot.walk(genomes)
        return np.where(results.has_fallen, DISCARD, results.distances.round(2)), results.duty_factors

    def sketch(self, genome: Array) -> list[SketchLine]:
        """Return a plot of one period of each leg's lift angle in `genome`, with leg 0 at the top."""
        times = np.linspace(0, 1, 11)
        lifts = compute_joint_targets(genome[None], (times * 999).astype(int))[0, :, 1::JOINTS_PER_LEG]
        heights = 1 - (np.arange(LEG_COUNT) + 0.5 + lifts / 2) / LEG_COUNT
        return [
            (times[index], heights[index, leg], times[index + 1], heights[index + 1, leg], lifts[index, leg])
            for leg in range(LEG_COUNT)
            for index in range(len(times) - 1)
        ]

    def animate(self, genome: Array, path: Path, size: int) -> None:
        """Write a video of one trial of `genome` to `path`, `size` pixels wide."""
        from evolution.domains.hexapod.video import write_walk_video

        write_walk_video(self.robot, {"": genome}, path, size)
