"""A run records its versions and its users' code, and resumes with changed code only on request."""

import numpy as np
import pytest

from evolution.modular import TrainSettings, train
from evolution.runs.provenance import read_segments
from pacman_env.utils.errors import InputError
from pacman_env.utils.provenance import DISTRIBUTION, __version__
from tests.helpers.commands import run_in_process

SMALL_SETTINGS = {"method": "1M", "population": 2, "games": 1}


@pytest.fixture
def edited_run(tmp_path):
    """Return the settings that extend the run in tmp_path/run, whose objective has been edited since."""
    source = tmp_path / "edited_objective.py"
    source.write_text("def goal(games):\n    return games['score']\n", "utf-8")
    objective = f"{source.as_posix()}:goal"
    train(TrainSettings(generations=1, objectives=objective, **SMALL_SETTINGS), tmp_path / "run", workers=1)
    source.write_text("def goal(games):\n    return -games['ticks']\n", "utf-8")
    return TrainSettings(generations=2, objectives=objective, **SMALL_SETTINGS)


def test_run_records_the_versions(tmp_path):
    train(TrainSettings(generations=1, **SMALL_SETTINGS), tmp_path, workers=1)
    (segment,) = read_segments(tmp_path)
    assert segment.versions[DISTRIBUTION] == __version__
    assert segment.versions["numpy"] == np.__version__


def test_resuming_edited_code_needs_allow_code_change(edited_run, tmp_path):
    with pytest.raises(InputError, match=r"edited_objective\.py.* changed .* allow_code_change=True"):
        train(edited_run, tmp_path / "run", resume=True)
    assert len(train(edited_run, tmp_path / "run", resume=True, allow_code_change=True).log) == 2
    segments = read_segments(tmp_path / "run")
    assert [(segment.start, len(segment.changed_code)) for segment in segments] == [(0, 0), (1, 1)]


@pytest.mark.usefixtures("edited_run")
def test_command_needs_the_flag_to_resume_edited_code(tmp_path):
    command = ("evolution.train", "--out", tmp_path / "run", "--resume", "--generations", 2)
    assert "--allow-code-change" in run_in_process(*command)
    assert not run_in_process(*command, "--allow-code-change")
