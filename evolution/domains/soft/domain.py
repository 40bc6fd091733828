"""Soft voxel robots. The features are the fraction of the body that is bone, and the fraction of voxels filled."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from numpy.lib.stride_tricks import sliding_window_view

from evolution.domains.common.cppn import CppnVariation
from evolution.domains.common.scene import FRAMES_PER_SECOND, Scene, get_box_faces
from evolution.domains.soft.body import CPPN_INPUT_COUNT, CPPN_OUTPUT_COUNT, Material, decode_body
from evolution.domains.soft.lattice import VOXEL_SIZE, Lattice
from evolution.modular.neat_genomes import NeatGenome
from evolution.qd.domain import DISCARD, Domain, Feature
from evolution.qd.guards import unchecked
from pacman_env.compiled.records import Array

TRIAL_SECONDS = 10
_CAMERA_YAW = 30  # degrees
_MATERIAL_COLORS = {
    Material.BONE: (48, 72, 190),
    Material.TISSUE: (140, 210, 250),
    Material.MUSCLE: (70, 200, 96),
    Material.COUNTER_MUSCLE: (236, 72, 64),
}


@unchecked
class SoftRobot(Domain):
    """Voxel bodies of bone, soft tissue and two muscles, encoded by CPPNs (Cheney et al. 2013)."""

    class Options(msgspec.Struct, forbid_unknown_fields=True):
        """The size of the voxel grid."""

        side: Annotated[int, Meta(ge=2, le=20, description="number of voxels along each axis")] = 6

    features = (Feature("share of the body that is bone", 0, 1, 10), Feature("share of the space filled", 0, 1, 10))
    score_name = "metres travelled in 10 s"
    parallel = "threads"
    chunk = 4
    defaults = {"evaluations": 5_000, "batch": 100, "initial": 400}
    presets = {
        "paper": {
            "evaluations": 1_437_696,
            "batch": 1_024,
            "initial": 4_096,
            "cells": (64,),
            "subdivide_at": (720_896,),
            "options": {"side": 10},
        }
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._variation = CppnVariation(CPPN_INPUT_COUNT, CPPN_OUTPUT_COUNT)

    def random(self, count: int, rng: np.random.Generator) -> list[NeatGenome]:
        """Sample `count` CPPNs without hidden nodes from `rng`."""
        return self._variation.sample(count, rng)

    def vary(self, parents: Any, rng: np.random.Generator) -> list[NeatGenome]:
        """Return a copy of each CPPN in `parents`, with mutations sampled from `rng`."""
        return self._variation.mutate(parents, rng)

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[list[float], list[tuple[float, float]]]:
        """Simulate each body for 10 seconds.

        Args:
            genomes: The CPPNs.
            seeds: Unused, because the simulation is deterministic.

        Returns:
            The distance that each body travels in meters, or `DISCARD` if it is empty; and its fraction of bone and
            fraction of voxels filled.
        """
        scores = []
        features = []
        for genome in genomes:
            body = decode_body(genome, self.options.side)
            voxel_count = int(np.count_nonzero(body))
            bone_fraction = (body == Material.BONE).sum() / max(voxel_count, 1)
            scores.append(measure_travel_distance(body) if voxel_count else DISCARD)
            features.append((bone_fraction, voxel_count / body.size))
        return scores, features

    def picture(self, genome: NeatGenome, size: int) -> Array:
        """Render the body of `genome` at rest, `size` pixels square."""
        lattice = Lattice(decode_body(genome, self.options.side))
        view_width = 1.6 * self.options.side * VOXEL_SIZE
        body_center = np.multiply(lattice.body.shape, VOXEL_SIZE / 2)
        scene = Scene((size, size), view_width, body_center, _CAMERA_YAW)
        _draw_body(scene, lattice)
        return scene.render()

    def animate(self, genome: NeatGenome, path: Path, size: int) -> None:
        """Write a video of the trial of `genome` to `path`, `size` pixels wide."""
        from pacman_env.utils.video import write_video

        lattice = Lattice(decode_body(genome, self.options.side))
        write_video(path, _render_trial(lattice, self.options.side * VOXEL_SIZE, size), FRAMES_PER_SECOND)


def measure_travel_distance(body: Array) -> float:
    """Simulate a trial of the non-empty `body`, and return the horizontal displacement of its center in meters."""
    lattice = Lattice(body)
    start = lattice.center_of_mass
    lattice.run(TRIAL_SECONDS)
    return _compute_displacement(lattice, start)


def _compute_displacement(lattice: Lattice, start: Array) -> float:
    return float(np.linalg.norm((lattice.center_of_mass - start)[:2]))


def _render_trial(lattice: Lattice, grid_length: float, width: int) -> Iterator[Array]:
    """Yield the frames of a trial, with a camera that follows the body. `grid_length` is in meters."""
    frame_size = (width // 2 * 2, width // 3 * 2)  # video codecs need even dimensions
    start = lattice.center_of_mass
    for _ in range(TRIAL_SECONDS * FRAMES_PER_SECOND + 1):
        focus = (*lattice.center_of_mass[:2], grid_length / 2)
        scene = Scene(frame_size, 3.5 * grid_length, focus, _CAMERA_YAW)
        scene.draw_floor(grid_length)
        _draw_body(scene, lattice)
        yield scene.render(f"{lattice.elapsed_seconds:.1f} s    {_compute_displacement(lattice, start):.2f} m")
        lattice.run(1 / FRAMES_PER_SECOND)


def _draw_body(scene: Scene, lattice: Lattice) -> None:
    """Draw the faces of voxels that no neighboring voxel covers."""
    points = lattice.positions.T.reshape(*lattice.shape, 3)
    corners = np.moveaxis(sliding_window_view(points, (2, 2, 2), (0, 1, 2)), 3, -1)
    is_filled = lattice.body > 0
    padded = np.pad(is_filled, 1)
    has_neighbor = [np.roll(padded, shift, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for shift in (1, -1)]
    is_exposed = is_filled[..., None] & ~np.stack(has_neighbor, axis=-1)
    materials = np.broadcast_to(lattice.body[..., None], is_exposed.shape)[is_exposed]
    colors = [_MATERIAL_COLORS[material] for material in materials.tolist()]
    scene.draw_solids(get_box_faces(corners)[is_exposed], colors)
