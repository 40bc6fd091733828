"""Validation of `GameOptions`: a list of mazes must not be longer than the rule set has levels."""

import json
import shutil
import zipfile

import gymnasium as gym
import msgspec
import pytest

from agents.agent import load_agent
from pacman_env.utils.errors import InputError
from tests.helpers.commands import DATA, run_in_process

FIVE_MAZES = ["1", "2", "3", "4", "random:0"]


def test_command_rejects_a_maze_that_no_level_uses():
    message = run_in_process("agents.evaluate", "starter", "--mazes", *FIVE_MAZES)
    assert "one-life has 4 levels, so maze 5 of the 5 would never be played" in message
    assert "--maze-order random" in message


def test_environment_rejects_a_maze_that_no_level_uses():
    with pytest.raises(InputError, match=r"four-maze has 4 levels.* maze_order='random'"):
        gym.make("pacman_env:MsPacMan-Blended-v0", mazes=FIVE_MAZES, rules="four-maze")


def test_training_mazes_of_an_agent_are_validated_against_overridden_rules():
    agent = load_agent("example")
    agent.network.origin["settings"] |= {"mazes": FIVE_MAZES, "rules": "competition"}
    assert len(agent.options(rules="competition").mazes) == 5
    assert len(agent.options(maze_order="random").mazes) == 5
    with pytest.raises(InputError, match="maze 5 of the 5"):
        agent.options(rules="one-life")


def test_version_1_run_with_an_unused_maze_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 2)
    run_directory = shutil.copytree(DATA / "stored/training-v1", tmp_path / "run")
    checkpoint_path = run_directory / "checkpoint.zip"
    settings_path = run_directory / "settings.toml"
    with zipfile.ZipFile(checkpoint_path) as checkpoint:
        header = json.loads(checkpoint.read("header.json"))
    used_mazes = (header["settings"]["mazes"] * 4)[:4]
    mazes = [*used_mazes, "2"]
    header["settings"]["mazes"] = mazes
    with zipfile.ZipFile(checkpoint_path, "w") as checkpoint:
        checkpoint.writestr("header.json", json.dumps(header))
    settings = msgspec.toml.decode(settings_path.read_bytes()) | {"mazes": mazes}
    settings_path.write_bytes(msgspec.toml.encode(settings))

    generation_count = len(header["log"]) + 1
    assert not run_in_process("evolution.train", "--out", run_directory, "--resume", "--generations", generation_count)
    assert load_agent(run_directory).options().mazes == tuple(used_mazes)
