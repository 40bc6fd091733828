"""The compiled vector environment."""

import copy
import multiprocessing
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from pacman_env import MsPacManVectorEnv
from pacman_env.directions import Direction
from pacman_env.utils.errors import InputError
from tests.helpers.commands import posix_only
from tests.helpers.envs import ATARI_OPTIONS, ENV_ID, assert_equivalent


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"obs_type": "grid", "frameskip": 3},
        {"obs_type": "rgb", "frameskip": 2, "max_episode_steps": 70},
        ATARI_OPTIONS,
    ],
    ids=["default", "grid", "rgb", "atari"],
)
def test_results_equal_sync_vector_env(mode, options):
    compiled = gym.make_vec(ENV_ID, 4, autoreset_mode=mode, **options)
    reference = gym.make_vec(ENV_ID, 4, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert type(compiled) is MsPacManVectorEnv
    assert compiled.metadata["autoreset_mode"] is mode
    assert_equivalent(compiled.reset(seed=5, options={"level": 1}), reference.reset(seed=5, options={"level": 1}))
    episode_count = 0
    for step_index, actions in enumerate(np.random.default_rng(0).integers(4, size=(450, 4))):
        result = compiled.step(actions)
        assert_equivalent(result, reference.step(actions))
        _, _, terminated, truncated, _ = result
        is_done = terminated | truncated
        episode_count += is_done.sum()
        reset_mask = is_done if mode is AutoresetMode.DISABLED else np.array([False, False, step_index == 200, False])
        if reset_mask.any():
            actual = compiled.reset(options={"reset_mask": reset_mask})
            assert_equivalent(actual, reference.reset(options={"reset_mask": reset_mask}))
    assert episode_count >= 6


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_autoreset_keeps_start_level(mode):
    envs = gym.make_vec(ENV_ID, 2, level=2, frameskip=1_000, autoreset_mode=mode)
    _, infos = envs.reset(seed=0)
    assert infos["level"].tolist() == [2, 2]
    for step_index in range(4):
        _, _, terminated, _, infos = envs.step([0, 0])
        assert infos["level"].tolist() == [2, 2]
        if step_index == 2:  # the second episode ends on this step in both modes
            assert terminated.all()


def test_thread_count_does_not_change_results():
    options = ATARI_OPTIONS | {"frameskip": 8, "vector_reward": True}
    serial = gym.make_vec(ENV_ID, 2_000, threads=1, **options)
    threaded = gym.make_vec(ENV_ID, 2_000, threads=2, **options)
    assert_equivalent(threaded.reset(seed=0), serial.reset(seed=0))
    for actions in np.random.default_rng(0).integers(4, size=(25, 2_000)):
        result = threaded.step(actions)
        assert_equivalent(result, serial.step(actions))
    assert result[1].shape == (2_000, 2)


def start_threaded_env():
    env = gym.make_vec(ENV_ID, 1_536, threads=2, frameskip=40)
    actions = np.ones(1_536, int)
    env.reset(seed=0)
    env.step(actions)
    return env, actions


def test_threaded_env_can_be_copied_and_pickled():
    env, actions = start_threaded_env()
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = env.step(actions)
    for env_copy in copies:
        assert_equivalent(env_copy.step(actions), expected)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threaded_env_can_be_forked():
    env, actions = start_threaded_env()
    child = multiprocessing.get_context("fork").Process(target=env.step, args=[actions], daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.slow
def test_env_id_resolves_in_spawned_workers():
    spawned = gym.make_vec(ENV_ID, 2, "async", vector_kwargs={"context": "spawn"})
    assert_equivalent(spawned.reset(seed=1), gym.make_vec(ENV_ID, 2).reset(seed=1))
    spawned.close()


def test_rendered_frames_equal_single_env_at_wall():
    compiled = gym.make_vec(ENV_ID, 3, render_mode="rgb_array", frameskip=55)
    reference = gym.make_vec(ENV_ID, 3, "sync", render_mode="rgb_array", frameskip=55)
    for env in (compiled, reference):
        env.reset(seed=0)
        env.step(np.array([1, 3, 2]))
    assert (compiled._states["last_move"] == Direction.NONE).all()
    assert_equivalent(compiled.render(), reference.render())


def test_gymnasium_vector_wrapper_accepts_env():
    envs = gym.wrappers.vector.NormalizeObservation(gym.make_vec(ENV_ID, 2))
    envs.reset(seed=0)
    observations, *_ = envs.step(np.array([1, 3]))
    assert observations.min() < 0


@pytest.mark.parametrize("actions", [[0, 4], [-1, 0], [0], [0.0, 1.0], np.array([2**63, 0], np.uint64)])
def test_invalid_actions_raise_input_error(actions):
    envs = gym.make_vec(ENV_ID, 2)
    envs.reset()
    with pytest.raises(InputError, match="actions must be 2 integers"):
        envs.step(actions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1, 2, 3]}, "seed has 3 elements"),
        ({"options": {"reset_mask": [True, False]}}, r"reset_mask must be a bool array .* not \[True, False\]"),
    ],
)
def test_invalid_reset_argument_raises_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make_vec(ENV_ID, 2).reset(**arguments)


@pytest.mark.parametrize(
    "arguments", [{"max_episode_steps": -1}, {"disable_env_checker": True}, {"disable_env_checker": False}], ids=str
)
def test_make_vec_accepts_arguments_of_make(arguments):
    compiled = gym.make_vec(ENV_ID, 2, **arguments)
    reference = gym.make_vec(ENV_ID, 2, "sync", **arguments)
    assert_equivalent(compiled.reset(seed=0), reference.reset(seed=0))
    assert_equivalent(compiled.step(np.array([1, 3])), reference.step(np.array([1, 3])))


def test_pickled_env_keeps_frame_stacks():
    envs = gym.make_vec(ENV_ID, 2, obs_type="flat", frame_stack=3)
    envs.reset(seed=0)
    actions = np.array([1, 3])
    for _ in range(4):
        envs.step(actions)
    restored = pickle.loads(pickle.dumps(envs))
    assert_equivalent(restored.step(actions), envs.step(actions))
