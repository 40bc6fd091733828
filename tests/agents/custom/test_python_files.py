"""A Python file as an agent, including the examples in the docs."""

import pytest

from agents import evaluate, load_agent, make_player
from pacman_env import Game, InputError
from pacman_env.utils.plugins import import_object
from tests.helpers.commands import ROOT

MOVE_RIGHT = "1 if view.legal_moves else 0"  # raises an exception unless the observation is a StateView
SOURCES = {
    "top_level_setting": f"from pacman_env import sensors\nobs_type = 'state'\ndef act(view): return {MOVE_RIGHT}",
    "function_attribute": f"obs_type = 'rgb'\ndef act(view): return {MOVE_RIGHT}\nact.obs_type = 'state'",
    "class_with_file_setting": f"obs_type = 'state'\nclass Agent:\n    def act(self, view): return {MOVE_RIGHT}",
    "reset": "def reset():\n    global move\n    move = 1\ndef act(_): return move",
    "subclass": "class Base:\n    def act(self, _): return self.move\nclass Derived(Base):\n    move = 1",
    "saved_on_windows": "\ufeffdef act(_):\r\n\r\n    return 1\r\n",
}


@pytest.mark.parametrize("name", SOURCES)
def test_file_that_defines_act_is_an_agent(name, tmp_path):
    path = tmp_path / f"{name}.py"
    path.write_bytes(SOURCES[name].encode())
    assert make_player(path, Game()).choose() == (1, 0)
    assert make_player(str(path), Game()).choose() == (1, 0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def play(_):\n    act = 1", "no function or method called act"),
        ("for act in range(4): pass", "no function or method called act"),
        ("class A:\n    act = int\nclass B:\n    act = int", r"several agents \(A, B\)"),
        ("def act(:", "SyntaxError"),
    ],
)
def test_file_without_exactly_one_agent_is_rejected(source, message, tmp_path):
    (tmp_path / "ambiguous.py").write_text(source, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "ambiguous.py")


@pytest.mark.parametrize("name", ["pathfinder", "mcts"])
def test_example_scores_and_survives_300_ticks(name):
    game = Game(seed=1)
    player = make_player(ROOT / f"docs/examples/{name}.py", game)
    while game.time < 300 and not game.over:
        game.step(*player.choose())
    assert not game.over
    assert game.state.score >= 300


def test_mcts_example_is_reproducible(monkeypatch):
    path = ROOT / "docs/examples/mcts.py"
    monkeypatch.setitem(import_object(f"{path}:act").__globals__, "ROLLOUTS", 2)
    first, second = (evaluate(path, games=2, workers=1).per_game["score"].tolist() for _ in range(2))
    assert first == second
    assert first[0] != first[1]
