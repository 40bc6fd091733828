from itertools import product

import numpy as np
import pytest

from evolution.domains.hexapod.body import Damage
from evolution.domains.hexapod.gait import JOINT_RANGES, TRIPOD_GAIT

pytestmark = pytest.mark.extra


def test_tripod_speed_and_robot_mass_match_the_paper(hexapod):
    (distance,), (duty_factors,) = hexapod.evaluate(TRIPOD_GAIT[None], np.zeros(1))
    assert distance / 5 == pytest.approx(0.274, abs=0.02)
    assert duty_factors.min() > 0.1
    assert hexapod.robot.model.body_mass.sum() == pytest.approx(3.16)


def test_trunk_contact_counts_as_a_fall():
    from evolution.domains.hexapod.robot import Robot

    robot = Robot(Damage("legs-removed", (0, 1, 2)))
    assert robot.walk(TRIPOD_GAIT[None]).has_fallen[0]


@pytest.mark.parametrize("leg", [0, 1, 3, 4])
def test_leg_cannot_touch_the_next_leg(leg, hexapod):
    import mujoco

    model = hexapod.robot.model
    data = hexapod.robot.make_initial_data()
    first_joint = 7 + 3 * leg  # after the trunk's position and quaternion
    first_geom = 2 + 3 * leg  # after the floor and the trunk
    geom_pairs = list(product(range(first_geom, first_geom + 3), range(first_geom + 3, first_geom + 6)))
    for swings, lifts in product(product((-1, 0, 1), repeat=2), product(np.linspace(-1, 1, 5), repeat=2)):
        angles = np.transpose([swings, lifts, np.negative(lifts)]) * JOINT_RANGES
        data.qpos[first_joint : first_joint + 6] = angles.ravel()
        mujoco.mj_kinematics(model, data)
        assert min(mujoco.mj_geomDistance(model, data, *pair, 1, None) for pair in geom_pairs) > 0
