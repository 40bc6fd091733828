"""Module rules and mazes that version 1 files store keep their meaning."""

import json
import shutil
import zipfile

import pytest

from agents import evaluate, load_network
from agents.formats import migrate_version_1_rules
from evolution.studies import saved_study
from tests.helpers.commands import DATA, SMALL_MAZE, run_in_process
from tests.helpers.sensors import make_rule_network

ALWAYS_TRUE_IN_VERSION_1 = "pills_left < 20"


def downgrade_run(run_directory, current_rule):
    """Rewrite a run as version 1, with `ALWAYS_TRUE_IN_VERSION_1` in place of `current_rule`."""
    settings_path = run_directory / "settings.toml"
    settings = settings_path.read_text(encoding="utf-8")
    settings = settings.replace(current_rule, ALWAYS_TRUE_IN_VERSION_1).replace('maze_order = "listed"\n', "")
    settings_path.write_text(settings, encoding="utf-8")

    with zipfile.ZipFile(run_directory / "checkpoint.zip") as checkpoint:
        members = {name: checkpoint.read(name) for name in checkpoint.namelist()}
    header = members["header.json"].decode()
    header = header.replace(current_rule, ALWAYS_TRUE_IN_VERSION_1).replace('"maze_order":"listed",', "")
    members["header.json"] = json.dumps(json.loads(header) | {"version": 1})
    with zipfile.ZipFile(run_directory / "checkpoint.zip", "w") as checkpoint:
        for name, content in members.items():
            checkpoint.writestr(name, content)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (ALWAYS_TRUE_IN_VERSION_1, "always"),
        ("Options==0 AND pill_distance > 300", "Options==0 and never"),
        ("pills_left < 1", "pills_left < 0.9999"),
        ("pills_left >= 1", "pills_left > 0.9999"),
        ("pills_left<0.5  AND  pills_left != 0", "pills_left<0.5  AND  pills_left != 0"),
    ],
)
def test_version_1_rule_is_migrated(stored, expected):
    assert migrate_version_1_rules([stored]) == (expected,)


def test_version_1_agent_keeps_its_rules_and_its_maze(tmp_path):
    padded_maze = SMALL_MAZE.replace("#\n-", "#\n         \n-")  # version 1 ignored a line of spaces
    document = json.loads(make_rule_network("conflict", "always").to_json())
    document["version"] = 1
    document["module_rules"] = [ALWAYS_TRUE_IN_VERSION_1]
    document["origin"] = {"settings": {"mazes": [padded_maze]}}
    (tmp_path / "agent.json").write_text(json.dumps(document), encoding="utf-8")
    report = evaluate(tmp_path / "agent.json", games=3)
    assert report.module_usage == [0, 1]
    assert report.mazes == evaluate("random", games=1, mazes=SMALL_MAZE).mazes


def test_version_1_training_run_resumes_with_migrated_rules(tmp_path):
    run_directory = shutil.copytree(DATA / "stored/islands-v1", tmp_path / "run")
    downgrade_run(run_directory, "options == 0")
    assert run_in_process("evolution.train", "--out", run_directory, "--resume") is None
    assert '"always"' in (run_directory / "settings.toml").read_text(encoding="utf-8")
    assert load_network(run_directory / "champion.json").module_rules[0] == "always"
    assert json.loads((run_directory / "scores.json").read_bytes())["module_usage"] == [0, 1, 0, 0]


def test_version_1_map_resumes_with_migrated_rules(tmp_path):
    command = ["evolution.illuminate", "pacman", "--out", tmp_path]
    flags = ["--method", "MT", "--module-rules", "always", "--games", 1, "--batch", 4, "--initial", 4]
    assert run_in_process(*command, *flags, "--evaluations", 4) is None
    downgrade_run(tmp_path, "always")
    assert run_in_process(*command, "--evaluations", 8, "--resume") is None
    assert '"always"' in (tmp_path / "settings.toml").read_text(encoding="utf-8")


def test_version_1_study_loads_with_migrated_rules(tmp_path):
    study = json.loads((DATA / "stored/study-v1/study.json").read_bytes())
    study["conditions"]["1M"] |= {"method": "MT", "module_rules": [ALWAYS_TRUE_IN_VERSION_1]}
    (tmp_path / "study.json").write_text(json.dumps(study), encoding="utf-8")
    assert saved_study(tmp_path).conditions["1M"]["module_rules"] == ["always"]
