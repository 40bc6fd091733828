"""Adaptation chooses the recorded trials."""

import json

import numpy as np
import pytest

from evolution.qd import Adaptation, AdaptSettings
from tests.golden.cases import run_command, run_illumination


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_trials_on_a_synthetic_map(repeat_count, assert_golden):
    rng = np.random.default_rng(1)
    descriptors = rng.random((60, 2))
    prior = 1 + descriptors[:, 0]
    true_scores = 2 - 2 * np.linalg.norm(descriptors - [0.2, 0.7], axis=1)
    adaptation = Adaptation(descriptors, prior, AdaptSettings(max_trials=8))
    trials = []
    while not adaptation.done:
        index = adaptation.ask()
        trials.append(index)
        adaptation.tell(index, list(true_scores[index] + rng.normal(0, 0.05, repeat_count)))
    assert_golden("adaptation", f"synthetic-{repeat_count}-repeats", {"trials": trials, "best": adaptation.best})


def test_adapt_command_on_a_pacman_map(tmp_path, capsys, assert_golden):
    run_illumination("pacman-2M", tmp_path / "map")
    flags = ["--ghosts", "random", "--trials", 3, "--games", 2, "--seed", 1, "--workers", 1, "--json"]
    run_command("evolution.adapt", "pacman", "--map", tmp_path / "map", "--out", tmp_path / "adaptation", *flags)
    result = json.loads(capsys.readouterr().out)
    del result["out"]
    assert_golden("adaptation", "pacman", result)
