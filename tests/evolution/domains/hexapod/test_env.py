import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from evolution.domains.hexapod.body import make_damage
from evolution.domains.hexapod.gait import JOINT_RANGES, TRIPOD_GAIT, compute_joint_targets

pytestmark = [
    pytest.mark.extra,
    pytest.mark.parametrize("damage", ["none", "leg-removed", "two-legs-removed", "leg-shortened", "leg-unpowered"]),
]


def test_environment_passes_the_gymnasium_checker(damage):
    env = gymnasium.make("evolution:Hexapod-v0", damage=damage)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)


def test_episode_return_equals_the_distance_of_a_trial(damage):
    from evolution.domains.hexapod.robot import Robot

    env = gymnasium.make("evolution:Hexapod-v0", damage=damage)
    env.reset()
    (targets,) = compute_joint_targets(TRIPOD_GAIT[None], np.arange(333) * 15)
    episode_return = 0
    for action in targets / np.tile(JOINT_RANGES, 6):
        _, reward, _, truncated, _ = env.step(action)
        episode_return += reward
    (trial_distance,) = Robot(make_damage(damage)).walk(TRIPOD_GAIT[None]).distances
    assert truncated
    assert episode_return == pytest.approx(trial_distance, abs=0.02)
    assert (episode_return > 1.2) == (damage == "none")
