"""Loading agents, and the game options that they were trained with."""

from pathlib import Path

import pytest

from agents import evaluate, load_agent, load_network, load_team
from pacman_env import Game, GameOptions, InputError
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE


@pytest.mark.parametrize("key", ["settings", "options"])
def test_trained_options_use_the_first_team_and_never_read_a_stored_path(key):
    network = load_network(LURING_NETWORK)
    network.origin = {key: {"ghosts": ["starter", "legacy"], "mazes": ["private.txt"], "population": 4}}
    assert load_agent(network).options(mazes=[2]) == GameOptions(ghosts="starter", mazes=[2])
    with pytest.raises(InputError, match="the game of network: a stored maze must be a drawing"):
        evaluate(network)


def test_path_object_is_never_a_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="cannot read champion"):
        load_agent(Path("champion"))
    Path("1").write_text(SMALL_MAZE, encoding="utf-8")
    assert Game(GameOptions(mazes=Path("1"))).graph.grid.height == 7
    assert Game(GameOptions(mazes="1")).graph.grid.height == 31


def test_name_that_is_both_built_in_and_a_path_must_be_qualified(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = load_network(LURING_NETWORK)
    network.save("champion/champion.json")
    assert load_agent(Path("./champion")).network == network
    assert load_agent("./champion").network == network
    built_in_network = load_agent("builtin:champion").network
    assert built_in_network == load_agent("planner").network
    assert built_in_network != network
    with pytest.raises(InputError, match=r"write \./champion or builtin:champion"):
        load_agent("champion")


def test_python_agent_cannot_plan():
    with pytest.raises(InputError, match="only a network or a baseline can plan"):
        load_agent(lambda observation: 0).planning(100)


def test_ghost_team_is_rejected_as_an_agent():
    for team in ("champion-ghosts", load_team("champion-ghosts").network):
        with pytest.raises(InputError, match="is a ghost team and cannot play"):
            load_agent(team)
