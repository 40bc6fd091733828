"""The command `evolution.train`."""

import json
import os
import shutil
import signal
from typing import Annotated

import msgspec
import pytest

from agents import evaluate, load_network
from evolution.modular import Method, TrainSettings, train, training
from evolution.modular.methods import merge_settings_layers
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.settings_files import read_settings_file
from pacman_env.utils.directories import claim_output_directory
from tests.helpers import training_plugins
from tests.helpers.commands import (
    SMALL_MAZE,
    enable_eager_checkpoints,
    posix_only,
    run_command,
    run_failing_command,
    run_in_process,
    start_command,
    wait_until,
)
from tests.helpers.studies import read_rows
from tests.helpers.training_runs import read_run_files

COMMAND = "evolution.train"
SMALL_SETTINGS = {"method": "2M", "population": 12, "games": 2, "seed": 3}
SMALL_FLAGS = ("--population", 12, "--games", 2, "--seed", 3)


class RandomSearch(Method):
    class Options(msgspec.Struct):
        sample_count: Annotated[int, msgspec.Meta(ge=1, description="networks per generation")] = 3
        learning_rate: float = 0.0  # has the name of a built-in method's option

    def ask(self, context):
        return context.first_networks(context.options.sample_count + int(context.options.learning_rate))


@pytest.fixture
def few_held_out_games(monkeypatch):
    monkeypatch.setattr(training, "HELD_OUT_GAME_COUNT", 5)


@posix_only
@pytest.mark.slow
def test_killed_and_interrupted_run_resumes_to_the_same_files(tmp_path):
    train(TrainSettings(generations=40, **SMALL_SETTINGS), tmp_path / "uninterrupted")
    log_file = tmp_path / "resumed/log.csv"
    command = (COMMAND, "--out", tmp_path / "resumed")
    environment = enable_eager_checkpoints(tmp_path)

    def count_log_lines():
        return log_file.read_bytes().count(b"\n") if log_file.exists() else 0

    for line_count, stop_signal in ((4, signal.SIGKILL), (10, signal.SIGINT), (16, signal.SIGKILL)):
        process = start_command(*command, "--method", "2M", "--generations", 40, *SMALL_FLAGS, **environment)
        wait_until(lambda line_count=line_count: count_log_lines() > line_count)
        process.send_signal(stop_signal)
        _, stderr = process.communicate()
        assert process.returncode != 0
        assert "Traceback" not in stderr
        command += ("--resume",)
    run_command(*command)
    assert read_run_files(tmp_path / "resumed") == read_run_files(tmp_path / "uninterrupted")


@pytest.mark.usefixtures("few_held_out_games")
def test_run_with_minutes_equals_the_run_with_as_many_generations(tmp_path):
    assert not run_in_process(
        COMMAND, "--preset", "paper", "--minutes", 0.002, *SMALL_FLAGS, "--out", tmp_path / "timed"
    )
    seconds = [float(row["seconds"]) for row in read_rows(tmp_path / "timed/log.csv")]
    assert sum(seconds[:-1]) < 0.12 <= sum(seconds)
    generations = len(seconds) + 1
    assert not run_in_process(COMMAND, "--out", tmp_path / "timed", "--resume", "--generations", generations)
    train(TrainSettings(generations=generations, **SMALL_SETTINGS), tmp_path / "counted")
    assert read_run_files(tmp_path / "timed") == read_run_files(tmp_path / "counted")


def test_config_file_is_read_and_a_new_run_directory_is_created(tmp_path, monkeypatch, capsys):
    (tmp_path / "setup").mkdir()
    (tmp_path / "setup/maze.txt").write_text(SMALL_MAZE, "utf-8")
    config = "Method = 'mt'\nmodule-rules = ['threat_1_distance <= 20']\nmazes = ['maze.txt']\n\ngenerations = 9"
    (tmp_path / "setup/run.toml").write_text(config, "utf-8-sig", newline="\r\n")
    (tmp_path / "runs/blended-MT-1").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert not run_in_process(COMMAND, "--config", "setup/run.toml", "--generations", 2, *SMALL_FLAGS)
    output = capsys.readouterr()
    assert "100%" in output.err
    (watch_line,) = [line for line in output.out.splitlines() if "python -m agents.watch" in line]
    assert "runs/blended-MT-2/champion.json" in watch_line.replace(os.sep, "/")
    run_directory = tmp_path / "runs/blended-MT-2"
    champion = load_network(run_directory / "champion.json")
    assert champion.module_rules == ("threat_1_distance <= 20",)
    assert champion.origin["settings"]["generations"] == 2
    assert load_network(run_directory / "front/001.json") == champion

    (tmp_path / "setup/maze.txt").unlink()
    assert not run_in_process(COMMAND, "--out", run_directory, "--resume", "--generations", 3, "--json")
    assert json.loads(capsys.readouterr().out)["games"] == 1_000
    assert len(read_rows(run_directory / "log.csv")) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "5M"], "unknown method '5M'"),
        (["--method", "MT3", "--mode", "interleaved"], "MT3 needs blended mode"),
        (["--population", "many"], "population: Expected `int`"),
        (["--mazes", "missing.txt"], "cannot read missing.txt"),
        (["--workers", "0"], "workers must be"),
        (["--population", "7"], "must be even"),
        (["--config", os.devnull], "no settings"),
        (["--resume"], "--resume needs --out"),
        (["--warm-up", "1"], "accepts the parameter warm_up"),
    ],
)
def test_invalid_input_gives_one_error_line_and_creates_no_directory(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (error_line,) = run_in_process(COMMAND, *flags).splitlines()
    assert error_line.startswith("error: ")
    assert message in error_line
    assert not capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("few_held_out_games")
def test_existing_or_locked_run_is_rejected_and_unchanged(tmp_path):
    train(TrainSettings(generations=2, **SMALL_SETTINGS), tmp_path)
    expected_files = read_run_files(tmp_path)
    assert "already exists" in run_in_process(COMMAND, "--out", tmp_path)
    with claim_output_directory(tmp_path, "a run", accepts_content=lambda _directory: True):
        assert "in use" in run_failing_command(COMMAND, "--out", tmp_path, "--resume")
    assert read_run_files(tmp_path) == expected_files


@pytest.mark.slow
def test_run_with_references_resumes_from_another_directory_only_with_trust(tmp_path):
    shutil.copy(training_plugins.__file__, tmp_path / "mine.py")
    references = "--method mine:HillClimber --objectives score mine:survival --mutations mine.py:shrink_policy_weights"
    other_flags = "--parameters factor=0.5 children=1 --ghosts legacy starter --games 1 --generations 1 --out run"
    run_command(COMMAND, *references.split(), *other_flags.split(), cwd=tmp_path)
    report = json.loads(run_command(COMMAND, "--out", tmp_path / "run", "--resume", "--generations", 2, "--json"))
    last_row = read_rows(tmp_path / "run/log.csv")[-1]
    assert report["ghosts"] == "legacy"
    assert last_row["games"] == "4"
    assert float(last_row["best_survival"]) > 0
    without_trust = {"PACMAN_EVOLUTION_TRUST": str(tmp_path / "empty")}
    assert "--trust" in run_failing_command(COMMAND, "--out", tmp_path / "run", "--resume", **without_trust)


@pytest.mark.usefixtures("few_held_out_games")
def test_options_of_a_plugin_method_are_flags(tmp_path):
    flags = ("--sample-count", 5, "--learning-rate", 2, "--games", 1, "--generations", 1, "--workers", 1)
    assert not run_in_process(COMMAND, "--method", f"{__file__}:RandomSearch", *flags, "--out", tmp_path)
    settings = merge_settings_layers([read_settings_file(tmp_path / "settings.toml", GAME_SETTINGS_RULES)])
    assert settings.parameters == {"sample_count": 5, "learning_rate": 2}
    settings.generations = 2
    assert [row["games"] for row in train(settings, tmp_path, resume=True, workers=1).log] == [7, 14]


@pytest.mark.usefixtures("few_held_out_games")
def test_option_flag_is_added_to_parameters(tmp_path):
    flags = "--method neat --population 2 --games 1 --generations 1 --max-stagnation 3 --parameters conn_add_prob=1"
    assert not run_in_process(COMMAND, *flags.split(), "--out", tmp_path)
    stored_settings = read_settings_file(tmp_path / "settings.toml", GAME_SETTINGS_RULES)
    assert stored_settings["parameters"] == {"conn_add_prob": 1, "max_stagnation": 3}


@pytest.mark.usefixtures("few_held_out_games")
def test_start_from_continues_in_the_agents_game(tmp_path, capsys):
    flags = "--start-from champion-interleaved --races 0 --population 2 --generations 1 --json"
    assert not run_in_process(COMMAND, *flags.split(), "--out", tmp_path)
    assert json.loads(capsys.readouterr().out)["mode"] == "interleaved"


@pytest.mark.usefixtures("few_held_out_games")
def test_trained_ghosts_lower_the_agents_score(tmp_path, capsys):
    flags = "--side ghosts --against starter --population 20 --generations 2 --races 0 --workers 1 --json"
    assert not run_in_process(COMMAND, *flags.split(), "--out", tmp_path)
    report = json.loads(capsys.readouterr().out)
    assert (report["agent"], report["ghosts"]) == ("starter", "champion.json")
    assert float(read_rows(tmp_path / "log.csv")[-1]["best_score"]) < 0
    trained_score = evaluate("starter", ghosts=tmp_path, games=30).mean_score
    untrained_score = evaluate("starter", ghosts="random", games=30).mean_score
    assert trained_score < untrained_score / 3
