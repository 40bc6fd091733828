"""Removing absolute paths from an entry's faults and output."""

from agents.tournaments.redaction import PathRedactor
from tests.helpers.commands import ROOT


def test_absolute_paths_become_relative(tmp_path):
    directory = tmp_path / "submissions" / "alice"
    redact = PathRedactor(directory).redact
    assert redact(f"cannot load {directory.as_posix()}/player.py:act") == "cannot load player.py:act"
    assert redact(repr(str(directory / "w.npy"))) == "'w.npy'"
    assert redact(f"in {directory}, {directory}2") == "in ., ../alice2"
    assert redact(f'File "{ROOT / "setup.py"}"') == 'File "setup.py"'
    assert redact("1/2 and a/tmp/b") == "1/2 and a/tmp/b"
