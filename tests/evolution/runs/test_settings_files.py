"""Derived values, relative paths and untrusted code in settings files."""

import shutil
from pathlib import Path

import pytest

from evolution.modular.methods import TrainSettings
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.runs.settings_files import find_derived_values, read_run_settings, read_settings_file
from tests.helpers.commands import DATA, run_in_process

TRAIN_COMMAND = ("evolution.train", "--method", "2M", "--population", 4, "--games", 1, "--generations", 1)
OVERRIDE_FLAGS = ("--config", "original/settings.toml", "--mode", "interleaved")
CONFIG_WITH_PATHS = """\
mazes = "a.txt"
start-from = "old.json"
[options]
Mazes = [1, "b.txt"]
[[grid]]
mazes = [["c.txt"]]
objectives = ["mine:f", "sub/x.py:g", "math:dist"]
"""


def read_settings(directory_name):
    return read_run_settings(Path(directory_name), GAME_SETTINGS_RULES)


def test_training_settings_used_as_config_recompute_derived_values():
    assert run_in_process(*TRAIN_COMMAND, "--out", "original") is None
    assert run_in_process("evolution.train", *OVERRIDE_FLAGS, "--out", "modified") is None
    assert read_settings("original")["sensors"] == "conflict"
    assert read_settings("modified")["sensors"] == "conflict-interleaved"


def test_illumination_settings_used_as_config_recompute_derived_options():
    command = ("evolution.illuminate", "pacman", "--evaluations", 2, "--batch", 2, "--games", 1, "--repeats", 1)
    assert run_in_process(*command, "--out", "original") is None
    assert run_in_process(*command, *OVERRIDE_FLAGS, "--out", "modified") is None
    assert read_settings("original")["options"]["sensors"] == "conflict"
    assert read_settings("modified")["options"]["sensors"] == "conflict-interleaved"


def test_resumed_run_keeps_derived_values_after_default_changes(monkeypatch):
    assert run_in_process(*TRAIN_COMMAND, "--out", "run") is None
    monkeypatch.setattr("evolution.modular.methods.resolve_sensor_set", lambda _mode, name: name or "split")
    assert run_in_process("evolution.train", "--out", "run", "--resume", "--generations", 2) is None
    assert read_settings("run")["sensors"] == "conflict"


def test_method_is_explicit_and_its_defaults_are_derived():
    derived = find_derived_values(TrainSettings(method="islands", games=3), excluded=["generations"])
    assert derived.keys() >= {"module_rules", "sensors"}
    assert derived.keys().isdisjoint({"method", "games", "generations"})


def test_paths_in_any_table_are_relative_to_config_directory():
    Path("setup").mkdir()
    Path("setup/mine.py").touch()
    Path("setup/old.json").touch()
    Path("setup/run.toml").write_text(CONFIG_WITH_PATHS, encoding="utf-8")
    assert read_settings_file("setup/run.toml", GAME_SETTINGS_RULES) == {
        "mazes": str(Path("setup/a.txt")),
        "start_from": str(Path("setup/old.json")),
        "options": {"Mazes": ["1", str(Path("setup/b.txt"))]},
        "grid": [
            {"mazes": [[str(Path("setup/c.txt"))]], "objectives": ["setup/mine.py:f", "setup/sub/x.py:g", "math:dist"]}
        ],
    }


@pytest.mark.parametrize("setting", ["objectives", "start_from", "selection"])
def test_stored_run_does_not_import_untrusted_code(setting):
    shutil.copytree(DATA / "stored/training-v1", "run")
    Path("untrusted.py").write_text("open('imported', 'w').close()", encoding="utf-8")
    settings_path = Path("run/settings.toml")
    stored_text = settings_path.read_text(encoding="utf-8")
    settings_path.write_text(f"{setting} = 'untrusted:plugin'\n{stored_text}", encoding="utf-8")
    Path("run/scores.json").unlink()
    assert "add --trust untrusted.py" in run_in_process("evolution.train", "--out", "run", "--resume")
    assert run_in_process("evolution.report", "run").startswith("error")
    assert not Path("imported").exists()
