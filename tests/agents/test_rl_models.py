"""Evaluation of Stable-Baselines3 models and of agents that use torch."""

import functools
import json

import gymnasium as gym
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from agents.evaluation import evaluate
from evolution.modular.methods import TrainSettings
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from tests.helpers.commands import run_command, run_in_process
from tests.helpers.envs import ATARI_OPTIONS, ENV_ID


def test_model_file_is_opened_only_with_sb3_prefix(tmp_path):
    path = tmp_path / "model.zip"
    path.write_bytes(b"never read")
    with pytest.raises(InputError, match=r"contains pickles.*write sb3:"):
        evaluate(path)
    with pytest.raises(InputError, match="there is no model file"):
        evaluate("sb3:missing.zip")
    with pytest.raises(InputError, match="only from a network"):  # a stored run could contain this setting
        TrainSettings(start_from=f"sb3:{path}")


@pytest.mark.extra
def test_corrupt_model_file_is_reported(tmp_path):
    path = tmp_path / "model.zip"
    path.write_bytes(b"truncated")
    assert "cannot be loaded as a Stable-Baselines3 model" in run_in_process("agents.evaluate", f"sb3:{path}")


@pytest.mark.extra
def test_torch_sampling_is_reproducible_and_restores_rng_state():
    import torch

    def sample_action(observation):
        return torch.randint(4, ())

    initial_rng_state = torch.get_rng_state()
    first_report = evaluate(sample_action, games=4)
    second_report = evaluate(sample_action, games=4)
    assert first_report.per_game["ticks"].tolist() == second_report.per_game["ticks"].tolist()
    assert torch.equal(torch.get_rng_state(), initial_rng_state)


@pytest.mark.extra
def test_library_threads_are_limited_only_during_evaluation():
    import torch

    def get_thread_counts():
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    observed_counts = set()

    def record_thread_counts(observation):
        if not observed_counts:
            observed_counts.update(get_thread_counts())
        return 0

    with threadpool_limits(2):
        evaluate(record_thread_counts, games=1)
        assert observed_counts == {1}
        assert get_thread_counts() == {2}


def make_training_env(case):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

    def make_envs(wrapper_class=None, vec_env_cls=None, **options):
        options |= {"render_mode": None, "frameskip": 8, "rules": "four-maze"}
        return make_vec_env(ENV_ID, 2, 0, env_kwargs=options, wrapper_class=wrapper_class, vec_env_cls=vec_env_cls)

    def apply_gym_wrappers(env):
        return gym.wrappers.FrameStackObservation(gym.wrappers.NormalizeObservation(env), 2)

    factories = {
        "normalized": lambda: VecFrameStack(VecNormalize(make_envs()), 2),
        "recurrent": lambda: make_envs(sensors="rich"),
        "stacked": lambda: VecFrameStack(make_envs(sensors="split"), 3),
        "gym wrappers": lambda: make_envs(apply_gym_wrappers),
        "pixels": lambda: VecFrameStack(make_envs(obs_type="rgb"), 2),
        "subprocesses": lambda: make_envs(gym.wrappers.FlattenObservation, SubprocVecEnv),
    }
    return factories[case]()


def play_in_training_env(model):
    """Play the first game of `evaluate` in the model's training environment, with frozen normalization."""
    vec_env = model.get_env()
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    if hasattr(vec_env.unwrapped, "envs"):
        vec_env.unwrapped.envs[0].set_wrapper_attr("update_running_mean", False)
    vec_env.unwrapped._seeds[0] = int(generate_game_seeds(0, SeedStream.HELD_OUT_GAMES, 1)[0])
    observations = vec_env.reset()
    state = None
    is_first_step = True
    dones = [False]
    while not dones[0]:
        action, state = model.predict(observations[0], state=state, episode_start=[is_first_step], deterministic=True)
        observations, _, dones, _ = vec_env.step([action, action])
        is_first_step = False


def record_predict_calls(model):
    """Return a list to which each later call of `model.predict` appends its observation and recurrent state."""
    calls = []
    predict = model.predict

    @functools.wraps(predict)
    def record_and_predict(observation, state=None, episode_start=None, deterministic=False, **masks):
        calls.append((observation.tobytes(), state and state[0].tobytes()))
        return predict(observation, state, episode_start, deterministic, **masks)

    model.predict = record_and_predict
    return calls


@pytest.mark.extra
@pytest.mark.parametrize("case", ["normalized", "recurrent", "stacked", "gym wrappers", "pixels", "subprocesses"])
def test_evaluation_inputs_equal_training_inputs(case, tmp_path):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import PPO

    vec_env = make_training_env(case)
    algorithm = RecurrentPPO if case == "recurrent" else PPO
    policy = {"recurrent": "MlpLstmPolicy", "pixels": "CnnPolicy"}.get(case, "MlpPolicy")
    model = algorithm(policy, vec_env, n_steps=8, batch_size=16, n_epochs=1, seed=0).learn(16)
    path = tmp_path / "model.zip"
    model.save(path)

    calls = record_predict_calls(model)
    assert evaluate(model, games=1).rules == "four-maze"
    evaluation_calls = calls.copy()
    calls.clear()
    play_in_training_env(model)
    vec_env.close()
    assert calls == evaluation_calls
    assert len(calls) > 20

    loaded_model = algorithm.load(path)
    calls = record_predict_calls(loaded_model)
    if case in ("normalized", "gym wrappers"):  # the file lacks the normalization statistics
        for source in (loaded_model, f"sb3:{path}"):
            with pytest.raises(InputError, match=r"VecNormalize\.load|the environment that it was trained in"):
                evaluate(source, games=1, workers=1)
        return
    report = evaluate(loaded_model, games=1)
    assert calls == evaluation_calls
    assert report.rules == "four-maze"
    assert evaluate(f"sb3:{path}", games=1, workers=1).ticks == report.ticks

    del loaded_model.action_space.env_options  # as in a model that was trained with release 0.1.0
    loaded_model.frameskip = 8
    calls.clear()
    evaluate(loaded_model, games=1, rules="four-maze")
    assert calls == evaluation_calls


@pytest.mark.extra
@pytest.mark.parametrize("algorithm_name", ["MaskablePPO", "DQN", "A2C"])
def test_model_trained_on_compiled_vec_env_plays_from_file(algorithm_name, tmp_path):
    import sb3_contrib
    import stable_baselines3

    from pacman_env.gym.sb3 import MsPacManVecEnv

    vec_env = MsPacManVecEnv(4, mode="interleaved", sensors="split", **ATARI_OPTIONS)
    algorithm = getattr(sb3_contrib, algorithm_name, None) or getattr(stable_baselines3, algorithm_name)
    hyperparameters = {"buffer_size": 999} if algorithm_name == "DQN" else {"n_steps": 32}
    model = algorithm("MlpPolicy", vec_env, seed=0, **hyperparameters)
    model.learn(128).save(tmp_path / "model")

    calls = record_predict_calls(model)
    report = evaluate(model, games=3, record=tmp_path / "games")
    assert report.mode == "interleaved"
    assert report.rules == "four-maze"
    first_observation, _ = calls[0]
    assert len(first_observation) == 3 * 4 * 38 * 4  # frames, directions, sensors, bytes
    assert 0 <= 3 * len(calls) - report.ticks < 9  # one call per three ticks in each of three games
    assert run_in_process("replays.verify", tmp_path / "games") is None
    assert evaluate(f"sb3:{tmp_path}/model", games=3, workers=1).ticks == report.ticks
    if algorithm_name == "MaskablePPO":
        stdout = run_command("agents.evaluate", "sb3:model.zip", "--games", 3, "--workers", 2, "--json", cwd=tmp_path)
        assert json.loads(stdout)["ticks"] == report.ticks
