"""The hexapod as the Gymnasium environment Hexapod-v0."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from evolution.domains.hexapod.body import STEP_MILLISECONDS, make_damage
from evolution.domains.hexapod.gait import JOINT_RANGES, JOINTS_PER_LEG, LEG_COUNT
from evolution.domains.hexapod.robot import MAX_TRUNK_HEIGHT, QPOS_FORWARD, QPOS_UP, Robot, mujoco
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, validate_choice

JOINT_COUNT = LEG_COUNT * JOINTS_PER_LEG
_TRUNK_QPOS_SIZE = 7  # position and quaternion
_TRUNK_QVEL_SIZE = 6  # linear and angular velocity
_OBSERVATION_BOUND = 100.0
_RENDER_SIZE = (480, 320)


class HexapodEnv(gymnasium.Env[Array, Array]):
    """Walk forward with a hexapod that may be damaged.

    An action is 18 joint targets in [-1, 1], as fractions of each joint's range. The reward is the forward
    displacement in meters. An episode terminates when the trunk touches the floor or rises above 0.5 m.

    An observation is the trunk's height, quaternion and 6 velocities, the 18 joint angles, the 18 joint velocities and
    the 6 shin contacts. The entries of a removed leg are 0.

    Args:
        damage: "none", "leg-removed", "two-legs-removed", "leg-shortened" or "leg-unpowered".
        legs: The indices of the damaged legs, from 0 to 5, instead of the default ones.
        render_mode: "rgb_array" or None.

    Raises:
        InputError: If an argument is invalid.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1_000 / STEP_MILLISECONDS)}

    def __init__(self, damage: str = "none", legs: Sequence[int] | None = None, render_mode: str | None = None) -> None:
        self.robot = Robot(make_damage(damage, legs))
        self.data = self.robot.make_initial_data()
        self.render_mode = render_mode and validate_choice(render_mode, self.metadata["render_modes"], "render mode")
        self.action_space = gymnasium.spaces.Box(-1, 1, (JOINT_COUNT,))
        self.observation_space = gymnasium.spaces.Box(-_OBSERVATION_BOUND, _OBSERVATION_BOUND, self._observe().shape)
        self._joint_ranges = np.tile(JOINT_RANGES, LEG_COUNT)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Stand the robot at the origin, and return the observation and an empty info.

        `seed` and `options` have no effect.
        """
        super().reset(seed=seed)
        self.data = self.robot.make_initial_data()
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Drive the joints toward their targets for 15 ms.

        Args:
            action: The targets, of shape (18,). They are clipped to [-1, 1].

        Returns:
            The observation, the reward, whether the robot has fallen, False for `truncated`, and an empty info.

        Raises:
            InputError: If `action` has another shape or is not finite.
        """
        if np.shape(action) != (JOINT_COUNT,) or not np.isfinite(action).all():
            raise InputError(f"action must be {JOINT_COUNT} finite numbers, not {np.asarray(action).tolist()!r:.60}")
        data = self.data
        previous_y = data.qpos[QPOS_FORWARD]
        data.ctrl[:] = (np.clip(action, -1, 1) * self._joint_ranges)[self.robot.joints]
        mujoco.mj_step(self.robot.model, data)
        reward = float(data.qpos[QPOS_FORWARD] - previous_y)
        has_fallen = bool(data.sensordata[0] > 0 or data.qpos[QPOS_UP] > MAX_TRUNK_HEIGHT)
        return self._observe(), reward, has_fallen, False, {}

    def render(self) -> Any:
        """Return an RGB image of the robot, or None if there is no `render_mode`."""
        from evolution.domains.hexapod.video import render_robot

        return render_robot(self.robot, self.data, _RENDER_SIZE) if self.render_mode else None

    def _observe(self) -> Array:
        data = self.data
        joint_states = np.zeros((2, JOINT_COUNT))  # angles and velocities
        joint_states[:, self.robot.joints] = (data.qpos[_TRUNK_QPOS_SIZE:], data.qvel[_TRUNK_QVEL_SIZE:])
        contacts = np.zeros(LEG_COUNT)
        contacts[self.robot.legs] = data.sensordata[1:] > 0
        parts = (data.qpos[QPOS_UP:_TRUNK_QPOS_SIZE], data.qvel[:_TRUNK_QVEL_SIZE], *joint_states, contacts)
        return np.concatenate(parts, dtype=np.float32).clip(-_OBSERVATION_BOUND, _OBSERVATION_BOUND)
