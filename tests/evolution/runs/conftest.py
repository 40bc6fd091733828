import pytest

from evolution.runs import driver
from pacman_env.utils import files


@pytest.fixture(autouse=True)
def _fast_runs(monkeypatch, tmp_path):
    """Work in `tmp_path`, save a checkpoint after every generation, and skip retries and most held-out games."""
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 2)
    monkeypatch.setattr(driver, "MIN_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(driver, "MIN_WORK_TO_CHECKPOINT_RATIO", 0)
    monkeypatch.setattr(files, "RETRY_DELAYS", ())
    monkeypatch.chdir(tmp_path)
