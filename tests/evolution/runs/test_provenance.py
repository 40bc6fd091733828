"""The provenance that the run driver records, and its check for changed user code."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from evolution.runs.checkpoint import CheckpointFormat, RunState
from evolution.runs.driver import Run, RunStatus, drive_run
from evolution.runs.provenance import read_segments
from pacman_env import InputError
from pacman_env.utils.plugins import get_import_reference
from pacman_env.utils.provenance import __version__

OBJECTIVE = "import pathlib\ndef goal():\n    return pathlib.Path(__file__).with_name('weights.txt').exists()\n"


class CounterSettings(msgspec.Struct):
    objective: str
    steps: int


class CounterHeader(msgspec.Struct, kw_only=True):
    format: str = "counter"
    version: int = 1
    settings: CounterSettings
    log: list[dict[str, int]]


class CounterRun(Run):
    budget_settings = ("steps",)
    checkpoint_format = CheckpointFormat(CounterHeader, "counter", 1)

    def __init__(self, steps):
        self.settings = CounterSettings(get_import_reference("idea.py:goal"), steps)
        self.log = []

    def has_budget(self):
        return len(self.log) < self.settings.steps

    def advance(self):
        self.log.append({"step": len(self.log)})

    def get_status(self):
        return RunStatus(len(self.log), self.settings.steps, "steps")

    def state_dict(self):
        return RunState(CounterHeader(settings=self.settings, log=self.log), {})

    def load_state_dict(self, state):
        self.log = state.header.log

    def compute_results(self):
        return False

    def write_results(self, run_directory):
        pass


@pytest.fixture(autouse=True)
def _finished_run(_fast_runs):
    Path("idea.py").write_text(OBJECTIVE, encoding="utf-8")
    drive_run(CounterRun(2), "run")


def test_resuming_with_same_code_and_versions_adds_no_segment():
    drive_run(CounterRun(4), "run", resume=True)
    (segment,) = read_segments(Path("run"))
    assert segment.versions["pacman-evolution"] == __version__
    assert segment.versions["numpy"] == np.__version__
    assert list(segment.code) == ["idea.py"]


@pytest.mark.parametrize(("name", "content"), [("idea.py", "def goal():\n    return 1\n"), ("weights.txt", "1")])
def test_code_change_is_rejected_unless_allowed_and_is_then_recorded(name, content):
    Path(name).write_text(content, encoding="utf-8")
    files_before = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(InputError, match=f"{name} changed since run .* allow_code_change=True"):
        drive_run(CounterRun(4), "run", resume=True)
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == files_before

    drive_run(CounterRun(4), "run", resume=True, allow_code_change=True)
    drive_run(CounterRun(6), "run", resume=True)
    assert [(segment.start, segment.changed_code) for segment in read_segments(Path("run"))] == [(0, []), (2, [name])]


def test_library_upgrade_starts_new_segment(monkeypatch):
    monkeypatch.setattr("evolution.runs.provenance.get_provenance", lambda _packages: {"numpy": "99"})
    drive_run(CounterRun(4), "run", resume=True)
    assert [segment.versions["numpy"] for segment in read_segments(Path("run"))] == [np.__version__, "99"]
