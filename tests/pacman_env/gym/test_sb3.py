"""The environments with Stable-Baselines3."""

import re
import warnings

import numpy as np
import pytest

from pacman_env.utils.errors import InputError
from tests.helpers.commands import ROOT, run_python
from tests.helpers.envs import ATARI_OPTIONS, assert_equivalent, make_env

pytestmark = pytest.mark.extra


def make_vec_envs(options):
    """Return the compiled `VecEnv` and an equivalent `DummyVecEnv`, with three games each."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    from pacman_env.gym.sb3 import MsPacManVecEnv

    return MsPacManVecEnv(3, **options), DummyVecEnv([lambda: make_env(**options)] * 3)


def test_documented_ppo_example_scores_three_times_random():
    process = run_python(ROOT / "docs/examples/ppo.py", 20_000, 20)
    scores = re.findall(r"Score +([\d,]+)", process.stdout)
    trained_score, random_score = (int(score.replace(",", "")) for score in scores)
    assert trained_score > 3 * random_score


@pytest.mark.parametrize(("obs_type", "frame_stack"), [("grid", None), ("rgb", None), ("grayscale", 4)])
def test_cnn_policy_accepts_image_observations(obs_type, frame_stack):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env

    env = make_env(obs_type=obs_type, frame_stack=frame_stack)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
    model = PPO("CnnPolicy", env, n_steps=16, batch_size=16, n_epochs=1).learn(16)
    assert model.num_timesteps == 16


@pytest.mark.parametrize("options", [{"frameskip": 4}, ATARI_OPTIONS], ids=["frameskip", "atari"])
def test_vec_env_equals_dummy_vec_env(options):
    from sb3_contrib.common.maskable.utils import get_action_masks

    compiled, reference = make_vec_envs(options)
    for vec_env in (compiled, reference):
        vec_env.seed(5)
        vec_env.set_options([{"level": 1}, {}, {"level": 3}])
    assert_equivalent(compiled.reset(), reference.reset())
    game_returns = np.zeros(3)
    game_count = 0
    for actions in np.random.default_rng(0).integers(4, size=(400, 3)):
        observations, rewards, dones, infos = compiled.step(actions)
        *expected_arrays, expected_infos = reference.step(actions)
        assert_equivalent((observations, rewards, dones), expected_arrays)
        assert_equivalent(get_action_masks(compiled), get_action_masks(reference))
        game_returns += rewards
        for index, (info, expected_info) in enumerate(zip(infos, expected_infos, strict=True)):
            if statistics := info.pop("episode", None):
                assert statistics["r"] == game_returns[index]
                game_returns[index] = 0
                game_count += 1
            del expected_info["action_mask"]
            assert_equivalent(info, expected_info if dones[index] else {})
    assert game_count > 6


def test_vec_env_exposes_attributes_and_methods_of_single_env():
    compiled, reference = make_vec_envs({"obs_type": "flat", "frameskip": 3, "frame_stack": 2, "render_mode": "ansi"})
    for vec_env in (compiled, reference):
        vec_env.seed(0)
        vec_env.reset()
        for _ in range(4):
            vec_env.step(np.array([1, 3, 0]))
        vec_env.set_attr("label", "second", indices=1)
    for name in ("observation_space", "action_space", "frameskip", "frame_stack", "sensor_names", "metadata"):
        assert compiled.get_attr(name, [2, 0]) == reference.get_attr(name, [2, 0])
    for name in ("action_masks", "render", "get_action_meanings"):
        np.testing.assert_array_equal(compiled.env_method(name, indices=[2, 0]), reference.env_method(name)[::-2])
        np.testing.assert_array_equal(compiled.get_attr(name, 1)[0](), reference.get_attr(name, 1)[0]())
    assert compiled.get_attr("label", 1) == ["second"]
    assert not compiled.has_attr("label")
    assert not compiled.has_attr("num_envs")
    for name in ("frameskip", "ghosts"):
        with pytest.raises(InputError, match=f"{name} is read-only"):
            compiled.set_attr(name, 2)
