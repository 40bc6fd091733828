"""Seeded rollouts of the Gymnasium environments give the recorded observations and rewards."""

import gymnasium as gym
import numpy as np
import pytest

ENVIRONMENT_ID = "pacman_env:MsPacMan-Blended-v0"
OBSERVATION_TYPES = ("sensors", "flat", "grid", "rgb", "grayscale")
STEP_COUNT = 240
SAMPLE_INTERVAL = 60
PREPROCESSING = {
    "plain": {},
    "stacked": {"frameskip": 4, "frame_stack": 3},
    "atari": {
        "frameskip": 4,
        "frame_stack": 4,
        "repeat_action_probability": 0.25,
        "episodic_life": True,
        "rules": "four-maze",
    },
}


def compute_checksum(observation):
    """Return a sum that depends on each element's index. It is an exact integer for an image."""
    weights = np.arange(observation.size, dtype=np.int64) % 251 + 1
    return (observation.ravel() * weights).sum()


def choose_action(action_mask, step):
    """Cycle through the legal actions, holding each choice for several steps."""
    legal_actions = np.flatnonzero(action_mask)
    return legal_actions[step // 11 % len(legal_actions)]


def summarize_rollout(**options):
    with gym.make(ENVIRONMENT_ID, **options) as env:
        observation, info = env.reset(seed=1)
        checksums = [compute_checksum(observation)]
        total_reward = 0.0
        episode_ends = []
        for step in range(1, STEP_COUNT + 1):
            observation, reward, terminated, _, info = env.step(choose_action(info["action_mask"], step))
            total_reward += reward
            if terminated or step % SAMPLE_INTERVAL == 0:
                checksums.append(compute_checksum(observation))
            if terminated:
                episode_ends.append(step)
                observation, info = env.reset()
    return {
        "shape": observation.shape,
        "dtype": str(observation.dtype),
        "checksums": checksums,
        "total_reward": total_reward,
        "episode_ends": episode_ends,
    }


@pytest.mark.parametrize("preprocessing", PREPROCESSING)
@pytest.mark.parametrize("obs_type", OBSERVATION_TYPES)
def test_rollout(obs_type, preprocessing, assert_golden):
    summary = summarize_rollout(obs_type=obs_type, **PREPROCESSING[preprocessing])
    assert_golden("environment", f"{obs_type}-{preprocessing}", summary)


def test_rollout_with_rich_sensors(assert_golden):
    assert_golden("rich_sensors", "rollout", summarize_rollout(sensors="rich", frameskip=4))


@pytest.mark.parametrize("autoreset_mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("obs_type", OBSERVATION_TYPES)
def test_vector_rollout(obs_type, autoreset_mode, assert_golden):
    options = {"obs_type": obs_type, "autoreset_mode": autoreset_mode, **PREPROCESSING["atari"]}
    envs = gym.make_vec(ENVIRONMENT_ID, num_envs=3, **options)
    observations, infos = envs.reset(seed=1)
    total_rewards = np.zeros(3)
    episode_counts = np.zeros(3, int)
    for step in range(STEP_COUNT):
        actions = np.array([choose_action(action_mask, step) for action_mask in infos["action_mask"]])
        observations, rewards, terminated, _, infos = envs.step(actions)
        total_rewards += rewards
        episode_counts += terminated
    summary = {
        "checksums": [compute_checksum(observation) for observation in observations],
        "total_rewards": total_rewards,
        "episode_counts": episode_counts,
    }
    envs.close()
    assert_golden("environment", f"vector-{obs_type}-{autoreset_mode}", summary)
