"""The command `agents.evaluate`."""

import csv
import json
import re

import pytest

from agents import evaluate
from evolution import TrainSettings, train
from pacman_env import GameOptions
from pacman_env.utils.provenance import get_provenance
from tests.helpers.commands import LURING_NETWORK, MULTITASK_NETWORK, SMALL_MAZE, run_command, run_in_process
from tests.helpers.networks import make_linear_network

USER_AGENTS = """
import random

def wander(observation):
    return random.choice([direction for direction in range(4) if observation[direction, 0]])

class Hungry:
    sensors = "split"

    def act(self, observation, info):
        assert observation.shape == (4, 38)
        legal_moves = [direction for direction in range(4) if info["action_mask"][direction]]
        return min(legal_moves, key=lambda direction: observation[direction, 1])
"""


@pytest.fixture
def run_json_command(capfd):
    def run(*arguments):
        assert run_in_process("agents.evaluate", *arguments, "--json") is None
        return json.loads(capfd.readouterr().out)

    return run


def test_json_report_uses_the_mode_of_the_agent_file(run_json_command):
    report = run_json_command(MULTITASK_NETWORK, "--games", 5, "--rules", "Four-Maze")
    assert (report["games"], report["mode"], report["rules"]) == (5, "interleaved", "four-maze")
    for key in ("mean_score", "std_score", "ticks", "seconds"):
        assert report[key] > 0
    assert sum(report["module_usage"]) == pytest.approx(1)


def test_json_report_includes_provenance(run_json_command):
    assert run_json_command("random", "--games", 1)["provenance"] == get_provenance()


@pytest.mark.slow
def test_python_agents_are_scored_and_recorded_identically_with_any_worker_count(tmp_path):
    (tmp_path / "mine.py").write_text(USER_AGENTS, encoding="utf-8")

    def get_mean_score(name, *flags):
        output = run_command("agents.evaluate", name, "--games", 6, "--json", *flags, cwd=tmp_path)
        return json.loads(output)["mean_score"]

    serial_score = get_mean_score("mine:wander", "--workers", 1)
    assert get_mean_score("mine:wander", "--workers", 2) == serial_score
    assert serial_score < 150
    assert get_mean_score("mine:Hungry", "--workers", 1, "--record", "games") > 150
    assert run_command("replays.verify", tmp_path / "games").count(": ok") == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nobody"], "no agent 'nobody'"),
        (["nowhere:agent"], "No module named 'nowhere'"),
        (["cut.json"], "cut.json: truncated"),
        (["random", "--games", "0"], "games must be"),
        (["random", "--ghosts", "clyde"], "unknown ghost team"),
    ],
)
def test_invalid_input_is_reported(arguments, message, tmp_path, monkeypatch):
    (tmp_path / "cut.json").write_bytes(LURING_NETWORK.read_bytes()[:300])
    monkeypatch.chdir(tmp_path)
    assert message in run_in_process("agents.evaluate", *arguments)


def test_agent_plays_the_game_that_it_was_trained_on(tmp_path, run_json_command):
    maze_path = tmp_path / "maze.txt"
    maze_path.write_text(SMALL_MAZE, encoding="utf-8")
    run_directory = tmp_path / "run"
    game = {"rules": "four-maze", "ghosts": "random", "mazes": (str(maze_path), "2"), "maze_order": "random"}
    result = train(TrainSettings(method="1M", population=2, games=1, generations=1, **game), run_directory)
    maze_path.unlink()

    printed = run_json_command(run_directory)
    report = evaluate(run_directory)
    assert printed["mean_score"] == report.mean_score == result.fresh.mean_score
    assert printed["mazes"] == ["drawn-9x7-3ec2cd", "2"]
    assert printed["maze_order"] == "random"
    assert "blended four-maze, random ghosts, mazes drawn-9x7-3ec2cd 2 at random, seed 0" in str(report)

    overridden = evaluate(run_directory, games=1, mazes=[3])
    assert (overridden.rules, overridden.mazes) == ("four-maze", ("3",))
    assert evaluate(run_directory, GameOptions(), games=1).rules == "one-life"


def test_csv_has_the_per_game_columns_and_is_not_overwritten(tmp_path):
    csv_path = tmp_path / "games.csv"
    arguments = [LURING_NETWORK, "--games", 6, "--csv", csv_path]
    assert run_in_process("agents.evaluate", *arguments) is None
    rows = list(csv.DictReader(csv_path.read_text(encoding="utf-8").splitlines()))
    for name, column in evaluate(LURING_NETWORK, games=6).per_game.items():
        assert [row[name] for row in rows] == list(map(str, column.tolist()))
    assert "already exists" in run_in_process("agents.evaluate", *arguments)


def test_ghosts_flag_accepts_a_network_file(tmp_path, run_json_command):
    network = make_linear_network(chase_distance=-1)
    network.save(tmp_path / "chasers.json")
    report = run_json_command("starter", "--ghosts", tmp_path / "chasers.json", "--games", 5)
    assert report["ghosts"] == "chasers.json"
    assert report["mean_score"] == evaluate("starter", ghosts=network, games=5).mean_score


def test_agent_output_does_not_corrupt_json(tmp_path, run_json_command):
    (tmp_path / "verbose.py").write_text("def act(observation): print('hello'); return 0", encoding="utf-8")
    assert run_json_command(tmp_path / "verbose.py", "--games", 1, "--workers", 1)["games"] == 1


def test_agent_that_kills_its_worker_is_named(tmp_path):
    (tmp_path / "fatal.py").write_text("import os\ndef crash(observation): os._exit(9)\n", encoding="utf-8")
    error = run_in_process("agents.evaluate", f"{tmp_path}/fatal.py:crash", "--games", 2, "--workers", 2)
    assert re.search(r"fatal\.py:crash, seed \d+ or a later game: a worker process died", error)
