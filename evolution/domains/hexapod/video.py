"""Images and videos of the hexapod."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import numpy as np

from evolution.domains.common.scene import FRAMES_PER_SECOND, Capsule, Scene, get_box_faces
from evolution.domains.hexapod.body import STEP_MILLISECONDS, TRUNK_HALF_SIZE
from evolution.domains.hexapod.gait import JOINTS_PER_LEG
from evolution.domains.hexapod.robot import QPOS_FORWARD, TRIAL_SECONDS, Robot, mujoco
from pacman_env.compiled.records import Array
from pacman_env.utils.video import write_video

_TRUNK_COLOR = (255, 196, 64)
_LEG_COLOR = (120, 140, 190)
_DAMAGED_LEG_COLOR = (236, 72, 64)
_TRUNK_GEOM = 1  # after the floor; the legs' capsules follow
_TRUNK_CORNERS = np.reshape(list(product((-1, 1), repeat=3)), (2, 2, 2, 3)) * TRUNK_HALF_SIZE
_GRID_SPACING = 0.25  # meters


def render_robot(robot: Robot, data: mujoco.MjData, size: tuple[int, int], caption: str = "") -> Array:
    """Render the robot, with the camera centered on it and forward pointing to the right.

    Args:
        robot: The robot.
        data: Its state, with the kinematics computed.
        size: The width and height in pixels.
        caption: The text in the top left corner.

    Returns:
        The RGB image.
    """
    centers = data.geom_xpos
    rotations = data.geom_xmat.reshape(-1, 3, 3)
    scene = Scene(size, view_width=1.3, focus=(*centers[_TRUNK_GEOM, :2], 0.09), yaw=65)
    scene.draw_floor(_GRID_SPACING)
    capsules = []
    for link, geom in enumerate(range(_TRUNK_GEOM + 1, robot.model.ngeom)):
        radius, half_length, _ = robot.model.geom_size[geom]
        ends = centers[geom] + np.outer((-half_length, half_length), rotations[geom, :, 2])
        is_damaged = robot.legs[link // JOINTS_PER_LEG] in robot.damage.legs
        capsules.append(Capsule(ends, radius, _DAMAGED_LEG_COLOR if is_damaged else _LEG_COLOR))
    trunk_faces = get_box_faces(centers[_TRUNK_GEOM] + _TRUNK_CORNERS @ rotations[_TRUNK_GEOM].T)
    scene.draw_solids(trunk_faces, [_TRUNK_COLOR] * len(trunk_faces), capsules)
    return scene.render(caption)


def write_walk_video(robot: Robot, gaits: Mapping[str, Array], path: Path, width: int) -> None:
    """Write a video of one trial of each gait, stacked vertically.

    Args:
        robot: The robot.
        gaits: The genomes, by the prefix of their captions.
        path: The GIF or MP4 file.
        width: The width in pixels.
    """
    results = robot.walk(np.array(list(gaits.values())))
    data = robot.make_initial_data()
    panel_size = (width // 2 * 2, width // 4 * 2)  # video codecs need even dimensions

    def render_panel(caption_prefix: str, pose: Array) -> Array:
        data.qpos[:] = pose
        mujoco.mj_kinematics(robot.model, data)
        distance = pose[QPOS_FORWARD] - robot.start_y
        return render_robot(robot, data, panel_size, f"{caption_prefix}{distance:.2f} m")

    def render_frames() -> Iterator[Array]:
        for seconds in np.arange(0, TRIAL_SECONDS, 1 / FRAMES_PER_SECOND):
            poses = results.poses[:, int(seconds * 1_000 / STEP_MILLISECONDS)]
            yield np.vstack([render_panel(prefix, pose) for prefix, pose in zip(gaits, poses, strict=True)])

    write_video(path, render_frames(), FRAMES_PER_SECOND)
