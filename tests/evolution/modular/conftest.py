import pytest

from evolution.modular import training


@pytest.fixture(autouse=True)
def few_held_out_games(monkeypatch):
    monkeypatch.setattr(training, "HELD_OUT_GAME_COUNT", 5)
