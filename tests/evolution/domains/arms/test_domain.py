import math

import numpy as np
import pytest

from evolution.domains.arms.domain import ARM_DAMAGES, Arm, ReachingArm, decode_joint_angles, evaluate_reaching_poses
from evolution.qd.domain import DISCARD

STRAIGHT_GENOME = np.full(8, 0.5)


def test_arm_scores_and_tips_match_known_poses():
    scores, tips = Arm(joints=2).evaluate(np.array([[0, 0], [math.pi / 2, -math.pi / 2]]), np.zeros(2))
    assert scores == pytest.approx([0, -(math.pi**2) / 4])
    assert tips == pytest.approx(np.array([[2, 0], [1, 1]]))


def test_reaching_arm_discards_only_self_intersecting_poses():
    curled_genome = np.full(8, 0.95)
    scores, tips = ReachingArm().evaluate(np.array([STRAIGHT_GENOME, curled_genome]), np.zeros(2))
    assert scores.tolist() == [0, DISCARD]
    assert tips[0] == pytest.approx([0.62, 0])


def test_damages_fix_or_offset_joints_by_45_degrees():
    assert len(ARM_DAMAGES) == 14
    angles = decode_joint_angles(np.full(8, 0.75), ARM_DAMAGES["stuck-2-offset-4"])
    assert np.degrees(angles) == pytest.approx([45, 45, 45, 45, 90, 45, 45, 45])
    _, tips = evaluate_reaching_poses(decode_joint_angles(STRAIGHT_GENOME[None], ARM_DAMAGES["stuck-4"]))
    assert tips[0] == pytest.approx([0.31 + 0.31 / 2**0.5, 0.31 / 2**0.5])
