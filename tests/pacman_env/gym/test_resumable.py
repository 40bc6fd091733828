"""Checkpoints of the vector environment."""

import random

import numpy as np
import pytest

from pacman_env import InputError
from pacman_env.gym.resumable import ResumableVectorEnv

SEEDS = np.array([1, 2, 2**64 - 1], np.uint64)


class StatefulRandomTeam:
    """Depends on the global generator, and on a counter that no game resets."""

    def __init__(self):
        self.call_count = 0

    def act(self, view):
        self.call_count += 1
        return [random.randrange(4), random.randrange(4), self.call_count % 4, 0]


def assert_same_steps(actual, expected, actions):
    for step_actions in actions:
        np.testing.assert_array_equal(actual.observations, expected.observations)
        np.testing.assert_array_equal(actual.action_masks, expected.action_masks)
        np.testing.assert_array_equal(actual.step(step_actions), expected.step(step_actions))


@pytest.mark.parametrize(
    "options",
    [{}, {"ghosts": "champion-ghosts"}, {"ghosts": StatefulRandomTeam}, {"mazes": "random:0-2", "frame_stack": 2}],
    ids=["default", "network team", "Python team", "maze pool"],
)
def test_loaded_games_continue_identically(options):
    options = options | {"obs_type": "flat", "frameskip": 40}
    envs = ResumableVectorEnv(SEEDS, **options)
    rng = np.random.default_rng(0)
    episode_count = 0
    while episode_count < 8:
        _, terminated = envs.step(rng.integers(4, size=3))
        episode_count += terminated.sum()
        if terminated.any():  # one game has just restarted, and the others are in progress
            restored = ResumableVectorEnv(SEEDS, **options)
            restored.load_state_dict(envs.state_dict())
            assert_same_steps(restored, envs, rng.integers(4, size=(5, 3)))
            np.testing.assert_equal(restored.state_dict(), envs.state_dict())


def test_actions_of_finished_games_are_dropped():
    envs = ResumableVectorEnv(SEEDS, obs_type="flat", frameskip=40)
    episode_lengths = np.zeros(3, int)
    for _ in range(100):
        _, terminated = envs.step(np.ones(3, int))
        episode_lengths = np.where(terminated, 0, episode_lengths + 1)
    assert episode_lengths.max() < 100
    assert len(envs.state_dict()["actions"]) == episode_lengths.max()


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("seeds", SEEDS[:2]),
        ("seeds", SEEDS.astype(float)),
        ("step_counts", np.array([1, 1, 2], np.int64)),
        ("step_counts", np.array([1, 1, -1], np.int64)),
        ("actions", np.full((1, 3), 4, np.uint8)),
        ("actions", None),
    ],
)
def test_corrupt_state_raises_input_error(name, array):
    envs = ResumableVectorEnv(SEEDS, obs_type="flat")
    envs.step(np.ones(3, int))
    with pytest.raises(InputError, match=name):
        ResumableVectorEnv(SEEDS, obs_type="flat").load_state_dict(envs.state_dict() | {name: array})
