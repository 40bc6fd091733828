"""Helpers for tests of the RL environments."""

import gymnasium as gym
from gymnasium.utils.env_checker import data_equivalence

ENV_ID = "pacman_env:MsPacMan-Blended-v0"
# Every option that users of the Atari environments expect.
ATARI_OPTIONS = {
    "rules": "four-maze",
    "frameskip": 3,
    "frame_stack": 3,
    "repeat_action_probability": 0.25,
    "episodic_life": True,
    "level": 2,
    "max_episode_steps": 45,
}


def make_env(**options):
    return gym.make(ENV_ID, **options)


def take_steps(env, actions):
    """Return the observation's bytes, the reward, `terminated` and `truncated` of each step."""
    transitions = []
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        transitions.append((observation.tobytes(), reward, terminated, truncated))
    return transitions


def assert_equivalent(actual, expected):
    """Assert equal values, types and shapes, recursively in dicts and tuples."""
    if isinstance(actual, dict):
        assert actual.keys() == expected.keys()
        for key in actual:
            assert_equivalent(actual[key], expected[key])
    elif isinstance(actual, tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_equivalent(actual_item, expected_item)
    else:
        assert data_equivalence(actual, expected, exact=True), (actual, expected)
