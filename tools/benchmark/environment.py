"""The throughput of the Gymnasium environments compared with ALE, with random actions and including resets."""

import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.observations.observer import OBS_TYPES
from tools.benchmark.timing import measure_rate, print_result

ENV_ID = "pacman_env:MsPacMan-Blended-v0"
ALE_FRAMESKIP = 4
VECTOR_SIZES = ((16, 1), (256, 1), (4_096, 1), (4_096, 2))  # (games, threads)


def benchmark_gymnasium(_temporary_directory: Path) -> None:
    """Measure the single environment with each observation type, and the vector environment at several sizes."""
    ale_rate = _measure_step_rate(gym.make("ale_py:ALE/MsPacman-v5"), 4_000)
    print_result("ALE/MsPacman-v5", ale_rate, "steps per CPU second")
    for obs_type in OBS_TYPES:
        rate = _measure_step_rate(gym.make(ENV_ID, obs_type=obs_type), 100_000)
        ratio = rate / ale_rate
        comparison = f"= {ratio:.0f} x ALE's steps, {ratio / ALE_FRAMESKIP:.0f} x its frames"
        print_result(f"gym.make, {obs_type}", rate, comparison)
    for obs_type, (game_count, thread_count) in product(("sensors", "flat"), VECTOR_SIZES):
        env = gym.make_vec(ENV_ID, game_count, threads=thread_count, obs_type=obs_type)
        actions = sample_actions(min(2_000_000 // game_count, 20_000), game_count)
        step_vector_env(env, actions[:2])  # warm-up
        workload = partial(step_vector_env, env, actions)
        label = f"gym.make_vec, {obs_type}, {game_count:,} games"
        if thread_count == 1:
            print_result(label, measure_rate(workload), "steps per CPU second")
        else:
            wall_rate = measure_rate(workload, time.perf_counter)
            print_result(f"{label}, {thread_count} threads", wall_rate, "steps per second")


def benchmark_stable_baselines(_temporary_directory: Path) -> None:
    """Compare `MsPacManVecEnv` with the vector environment that it wraps, and with Stable-Baselines3's own wrapper."""
    from stable_baselines3.common.env_util import make_vec_env

    from pacman_env.gym.sb3 import MsPacManVecEnv

    for game_count in (16, 64, 256):
        actions = sample_actions(500_000 // game_count, game_count)
        workloads = (
            partial(step_vector_env, gym.make_vec(ENV_ID, game_count, threads=1), actions),
            partial(step_sb3_env, MsPacManVecEnv(game_count, threads=1), actions),
        )
        for workload in workloads:
            workload()  # warm-up
        # The measurements alternate, so that a change of load affects both.
        rates = [[measure_rate(workload, repeat_count=1) for workload in workloads] for _ in range(5)]
        vector_rate, adapter_rate = np.median(rates, axis=0)
        print_result(f"gym.make_vec, {game_count} games", vector_rate, "steps per CPU second")
        print_result(f"MsPacManVecEnv, {game_count} games", adapter_rate, f"= {adapter_rate / vector_rate:.0%} of that")
        if game_count == 64:
            sb3_rate = measure_rate(partial(step_sb3_env, make_vec_env(ENV_ID, game_count), actions[:300]))
            print_result(f"SB3's make_vec_env, {game_count} games", sb3_rate, f"= {sb3_rate / vector_rate:.0%} of that")


def sample_actions(step_count: int, game_count: int) -> Array:
    """Return seeded random actions of shape (`step_count`, `game_count`)."""
    return np.random.default_rng(0).integers(4, size=(step_count, game_count))


def step_vector_env(env: Any, actions: Array) -> float:
    """Reset the Gymnasium vector environment `env`, step it with each row of `actions`, and return the step count."""
    env.reset(seed=0)
    for batch in actions:
        env.step(batch)
    return float(actions.size)


def step_sb3_env(env: Any, actions: Array) -> float:
    """Reset the Stable-Baselines3 `VecEnv` `env`, step it with each row of `actions`, and return the step count."""
    env.seed(0)
    env.reset()
    for batch in actions:
        env.step(batch)
    return float(actions.size)


def _measure_step_rate(env: Any, step_count: int) -> float:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=step_count).tolist()

    def run_steps() -> float:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return step_count

    env.reset()
    env.step(0)  # warm-up
    return measure_rate(run_steps)
