"""Walking trials in MuJoCo."""

from typing import NamedTuple

import numpy as np

from evolution.domains.hexapod.body import STEP_MILLISECONDS, Damage, build_model_xml
from evolution.domains.hexapod.gait import JOINTS_PER_LEG, LEG_COUNT, compute_joint_targets
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import require_extra

with require_extra():
    import mujoco as mujoco
    from mujoco import rollout

TRIAL_STEPS = 5_000 // STEP_MILLISECONDS
TRIAL_SECONDS = TRIAL_STEPS * STEP_MILLISECONDS / 1_000
STEPS_PER_CONTACT_SAMPLE = 30 // STEP_MILLISECONDS
MAX_TRUNK_HEIGHT = 0.5  # meters
QPOS_FORWARD = 1  # the index of the trunk's y in MuJoCo's qpos
QPOS_UP = 2
_SETTLING_STEPS = 100
_STATE_SPEC = mujoco.mjtState.mjSTATE_FULLPHYSICS


class WalkResults(NamedTuple):
    """The results of a batch of trials, with a row per trial.

    Attributes:
        poses: MuJoCo's qpos after each step.
        distances: The forward displacement in meters.
        duty_factors: The fraction of the time for which each leg touches the floor.
        has_fallen: Whether the trunk touched the floor or rose above `MAX_TRUNK_HEIGHT`.
    """

    poses: Array
    distances: Array
    duty_factors: Array
    has_fallen: Array


class Robot:
    """The simulated robot. It is thread-safe.

    Args:
        damage: Its damage.

    Attributes:
        damage: That damage.
        model: The MuJoCo model.
        legs: The indices of the legs that it has.
        joints: The indices of those legs' joints among the 18.
        start_y: The trunk's y in the initial state, in meters.
    """

    def __init__(self, damage: Damage) -> None:
        self.damage = damage
        self.model = mujoco.MjModel.from_xml_string(build_model_xml(damage))
        self.legs = damage.remaining_legs
        self.joints = [leg * JOINTS_PER_LEG + joint for leg in self.legs for joint in range(JOINTS_PER_LEG)]
        data = mujoco.MjData(self.model)
        mujoco.mj_step(self.model, data, _SETTLING_STEPS)
        self.start_y = data.qpos[QPOS_FORWARD]
        self._initial_state = np.empty(mujoco.mj_stateSize(self.model, _STATE_SPEC))
        mujoco.mj_getState(self.model, data, self._initial_state, _STATE_SPEC)

    def make_initial_data(self) -> mujoco.MjData:
        """Return new MuJoCo data in which the robot stands at rest."""
        data = mujoco.MjData(self.model)
        mujoco.mj_setState(self.model, data, self._initial_state, _STATE_SPEC)
        mujoco.mj_forward(self.model, data)
        return data

    def walk(self, genomes: Array) -> WalkResults:
        """Simulate a 5-second trial of each gait in `genomes`, of shape (batch_size, 36), and return the results."""
        targets = compute_joint_targets(genomes, np.arange(TRIAL_STEPS) * STEP_MILLISECONDS)[:, :, self.joints]
        states, touch_forces = rollout.rollout(self.model, mujoco.MjData(self.model), self._initial_state, targets)
        poses = states[:, :, 1 : 1 + self.model.nq]  # a state starts with the time
        distances = poses[:, -1, QPOS_FORWARD] - self.start_y
        duty_factors = np.zeros((len(genomes), LEG_COUNT))
        duty_factors[:, self.legs] = (touch_forces[:, ::STEPS_PER_CONTACT_SAMPLE, 1:] > 0).mean(axis=1)
        has_trunk_contact = (touch_forces[:, :, 0] > 0).any(axis=1)
        is_too_high = (poses[:, :, QPOS_UP] > MAX_TRUNK_HEIGHT).any(axis=1)
        return WalkResults(poses, distances, duty_factors, has_trunk_contact | is_too_high)
