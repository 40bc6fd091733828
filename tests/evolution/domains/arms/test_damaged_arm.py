import json

import numpy as np
import pytest

from tests.helpers.commands import run_in_process

COMMAND = ("evolution.adapt", "reaching-arm", "--damage", "offset-4")


@pytest.mark.slow
def test_damaged_arm_reaches_its_target_with_the_default_map(tmp_path, capsys):
    assert run_in_process(*COMMAND, "--out", tmp_path, "--json") is None
    result = json.loads(capsys.readouterr().out)
    assert result["adapted_distance"] <= 0.05 < result["unadapted_distance"]
    assert result["trials"] <= 20


def test_adaptation_reduces_the_distance_and_never_overwrites_its_files(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("evolution.domains.arms.damaged_arm._DEFAULT_MAP_EVALUATIONS", 10_000)
    assert run_in_process(*COMMAND, "--out", tmp_path, "--json") is None
    result = json.loads(capsys.readouterr().out)
    assert result["adapted_distance"] < result["unadapted_distance"]
    assert result["provenance"]["numpy"] == np.__version__
    assert {"predictions.png", "before-after.png", "trials.csv"} <= {path.name for path in tmp_path.iterdir()}
    assert "already exists" in run_in_process(*COMMAND, "--out", tmp_path)
