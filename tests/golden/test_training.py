"""A seed gives the recorded result under every training method."""

import csv
import json

import pytest

from agents import load_network
from tests.golden.cases import (
    SMALL_MAZE,
    TRAINING_CASES,
    get_tolerance,
    run_command,
    run_training,
    summarize_network,
    summarize_training,
)


def read_log_columns(output_directory, columns):
    with (output_directory / "log.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return {column: [json.loads(row[column]) for row in rows] for column in columns}


@pytest.mark.parametrize("case_name", TRAINING_CASES)
def test_training_method(case_name, assert_golden):
    summary = summarize_training(run_training(case_name))
    assert_golden("training", case_name, summary, get_tolerance(case_name))


def test_paper_preset_in_the_arcade_mazes(tmp_path, assert_golden):
    flags = ["--preset", "paper", "--population", 6, "--generations", 2, "--seed", 1, "--workers", 1]
    run_command("evolution.train", *flags, "--out", tmp_path, "--json")
    summary = read_log_columns(tmp_path, ("best_score", "mean_score", "games", "ticks"))
    summary["champion"] = summarize_network(load_network(tmp_path / "champion.json"))
    assert_golden("training", "paper-preset", summary)


@pytest.mark.extra
def test_ppo(tmp_path, assert_golden):
    from evolution.ppo import PPOSettings, train_ppo

    settings = PPOSettings(steps=128, num_envs=4, rollout=16, minibatch=32, hidden=4, seed=1, mazes=[SMALL_MAZE])
    train_ppo(settings, tmp_path)
    summary = read_log_columns(tmp_path, ("steps", "ticks"))
    summary["champion"] = summarize_network(load_network(tmp_path / "champion.json"))
    assert_golden("training", "ppo", summary, tolerance=1e-4)
