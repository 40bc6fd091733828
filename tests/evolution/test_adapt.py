import io
import json

import pytest

from evolution.qd import Domain, Feature, illuminate
from tests.helpers.commands import run_in_process


class Cube(Domain):
    """The first two genes are the features, and the third is the score."""

    features = (Feature("x", 0, 1, 4), Feature("y", 0, 1, 2))
    parallel = "none"

    def random(self, count, rng):
        return rng.random((count, 3))

    def evaluate(self, genomes, seeds):
        return genomes[:, 2], genomes[:, :2]


def test_manual_mode_reads_measurements_from_stdin_and_skips_invalid_lines(tmp_path, monkeypatch, capsys):
    illuminate(Cube(), tmp_path / "run", evaluations=200)
    monkeypatch.setattr("sys.stdin", io.StringIO("0.1\nfast\n0.99\n"))
    flags = ("--map", tmp_path / "run", "--manual", "--json", "--out", tmp_path / "out")
    assert run_in_process("evolution.adapt", "own", *flags) is None
    output = capsys.readouterr()
    assert json.loads(output.out)["trials"] == 2
    assert "not 'fast'" in output.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["pacman"], "needs a change"),
        (["pacman", "--damage", "leg-removed"], "unknown sensor"),
        (["pacman", "--ghosts", "starter", "--games", 1], "games per trial"),
        (["reaching-arm", "--damage", "offset-4", "--ghosts", "starter"], "--ghosts is for pacman"),
        (["own", "--manual"], "needs --map FILE"),
    ],
)
def test_invalid_flags_are_rejected_before_any_output(flags, message, tmp_path):
    assert message in run_in_process("evolution.adapt", *flags, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
