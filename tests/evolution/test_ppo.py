"""Masked PPO: learning, reproducibility, export of the actor, and resuming."""

import argparse
import json
import sys

import numpy as np
import pytest

from agents.agent import make_player
from agents.evaluation import evaluate
from evolution import ppo
from evolution.ppo import POINTS_PER_REWARD, ActorCritic, PPORun, PPOSettings, collect_rollout, make_envs, train_ppo
from evolution.runs import driver
from evolution.runs.checkpoint import read_bundle, write_bundle
from evolution.runs.directory import read_table
from evolution.runs.provenance import read_segments
from pacman_env import __version__
from pacman_env.sensors.names import sensor_names
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from tests.helpers.commands import ROOT, SMALL_MAZE, run_in_process
from tests.helpers.envs import make_env

SMALL_RUN_FLAGS = ["--steps", 512, "--num-envs", 16, "--rollout", 16, "--hidden", 4]


@pytest.mark.extra
def test_short_training_outscores_starter(tmp_path):
    run_directory, report = train_ppo(PPOSettings(steps=600_000, num_envs=128, seed=1), tmp_path)
    assert report.mean_score > 1.5 * evaluate("starter").mean_score
    stored_scores = json.loads((run_directory / "scores.json").read_bytes())
    assert evaluate(run_directory, seed=1).mean_score == stored_scores["mean_score"]
    log = read_table(run_directory / "log.csv", ["cpu_seconds"])
    assert log["steps"][-1] == 74 * 128 * 64
    assert log["ticks"][-1] == log["steps"][-1] * PPOSettings().frameskip


@pytest.mark.extra
def test_run_is_reproducible_self_contained_and_not_overwritten(tmp_path):
    import torch

    maze_path = tmp_path / "maze.txt"
    maze_path.write_text(SMALL_MAZE, encoding="utf-8")
    flags = [*SMALL_RUN_FLAGS, "--mazes", maze_path, "--sensors", "pill_distance", "options"]
    initial_rng_state = torch.get_rng_state()
    links = {}
    for name, seed in (("first", 1), ("same_seed", 1), ("other_seed", 2)):
        assert run_in_process("evolution.ppo", *flags, "--seed", seed, "--out", tmp_path / name) is None
        links[name] = json.loads((tmp_path / name / "champion.json").read_bytes())["links"]
    assert links["same_seed"] == links["first"]
    assert links["other_seed"] != links["first"]
    assert torch.equal(torch.get_rng_state(), initial_rng_state)
    assert "already exists" in run_in_process("evolution.ppo", *flags, "--out", tmp_path / "first")
    maze_path.unlink()
    assert evaluate(tmp_path / "first", games=1).mazes[0].startswith("drawn-9x7")


@pytest.mark.extra
def test_exported_network_matches_actor_log_probs():
    import torch

    model = ActorCritic(sensor_names("conflict"), 8)
    env = make_env()
    observation, info = env.reset(seed=0)
    player = make_player(model.to_network(PPOSettings()), env.unwrapped.game)
    for _ in range(100):
        player.choose()
        is_open = info["action_mask"].astype(bool)
        actual = torch.from_numpy(player.policy_states["values"][0, 0][is_open]).log_softmax(0)
        expected, _ = model(model.extract_features(observation), torch.from_numpy(is_open))
        assert torch.allclose(actual, expected[is_open], atol=1e-5)
        assert not expected[~is_open].exp().any()
        observation, *_, info = env.step(np.flatnonzero(is_open)[0])


@pytest.mark.extra
def test_undiscounted_returns_equal_rewards_to_go_within_episode():
    settings = PPOSettings(num_envs=1, rollout=400, gamma=1, gae_lambda=1)
    sensors = sensor_names("conflict")
    rollout = collect_rollout(ActorCritic(sensors, 4), make_envs(settings, sensors), settings)
    actions = rollout.actions.flip(0).ravel().tolist()
    returns = rollout.returns.flip(0) * POINTS_PER_REWARD

    env = make_env(frameskip=settings.frameskip)
    env.reset(seed=int(generate_game_seeds(0, SeedStream.PPO_GAMES, 1)[0]))
    rewards = []
    terminated = False
    while not terminated:
        _, reward, terminated, *_ = env.step(actions[len(rewards)])
        rewards.append(reward)
    assert any(rewards)
    assert returns[: len(rewards)].tolist() == pytest.approx(np.cumsum(rewards[::-1])[::-1], abs=0.01)


def interrupt_run(monkeypatch, flags, update_count):
    """Run the command, with a checkpoint after every update, until Ctrl-C arrives after `update_count` updates."""
    advance = PPORun.advance

    def advance_or_interrupt(run):
        if run._update_count == update_count:
            raise KeyboardInterrupt
        advance(run)

    with monkeypatch.context() as patch:
        patch.setattr(driver, "MIN_CHECKPOINT_SECONDS", 0)
        patch.setattr(driver, "MIN_WORK_TO_CHECKPOINT_RATIO", 0)
        patch.setattr(PPORun, "advance", advance_or_interrupt)
        args = argparse.Namespace(resume=False, allow_code_change=False, json=True, preset=None, config=None, **flags)
        with pytest.raises(KeyboardInterrupt, match="--resume"):
            ppo.run(args)


@pytest.mark.extra
def test_resumed_run_equals_uninterrupted_run(tmp_path, monkeypatch):
    values = {"steps": 6 * 4 * 32, "num_envs": 4, "rollout": 32, "hidden": 4, "minibatch": 64, "frameskip": 4}
    reference, _ = train_ppo(PPOSettings(**values), tmp_path / "reference")
    resumed = tmp_path / "resumed"
    interrupt_run(monkeypatch, values | {"out": resumed}, update_count=3)
    assert (resumed / "champion.json").exists()
    assert not (resumed / "scores.json").exists()
    assert "steps = 768" in run_in_process("evolution.ppo", "--out", resumed, "--resume", "--steps", 2_000)
    assert run_in_process("evolution.ppo", "--out", resumed, "--resume") is None

    for name in ("champion.json", "scores.json", "settings.toml"):
        assert (resumed / name).read_bytes() == (reference / name).read_bytes()
    for column in ("steps", "ticks", "best_score"):
        assert read_table(resumed / "log.csv", [])[column] == read_table(reference / "log.csv", [])[column]
    (segment,) = read_segments(resumed)
    assert segment.versions["pacman-evolution"] == __version__
    assert segment.versions["torch"] == sys.modules["torch"].__version__.partition("+")[0]
    assert json.loads((resumed / "scores.json").read_bytes())["provenance"] == segment.versions


@pytest.mark.extra
def test_corrupt_checkpoint_is_reported_by_array_name(tmp_path, monkeypatch):
    values = {"steps": 512, "num_envs": 16, "rollout": 16, "hidden": 4, "out": tmp_path}
    interrupt_run(monkeypatch, values, update_count=1)
    checkpoint = tmp_path / "checkpoint.zip"
    header, arrays = read_bundle(checkpoint, *PPORun.checkpoint_format)
    for name in ("parameter_0_exp_avg", "rng_state"):
        write_bundle(checkpoint, header, arrays | {name: arrays[name][1:]})
        assert f"{name} must be" in run_in_process("evolution.ppo", "--out", tmp_path, "--resume")


def test_invalid_setting_and_missing_torch_fail_without_creating_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "gamma" in run_in_process("evolution.ppo", "--gamma", 2)
    assert 'pip install ".[rl]"' in run_in_process("evolution.ppo")
    assert not any(tmp_path.iterdir())


def test_stored_policy_keeps_its_score():
    assert evaluate(ROOT / "docs/results/ppo/seed-1", games=30, seed=7).mean_score > 12_000
