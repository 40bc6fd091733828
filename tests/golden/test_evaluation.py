"""The shipped agents play the recorded games."""

import pytest

from agents import evaluate, load_agent
from tests.golden.cases import SMALL_MAZE, summarize_games

AGENTS = (
    "random",
    "starter",
    "example",
    "champion-blended",
    "champion-interleaved",
    "islands-blended",
    "paper-luring",
    "paper-multitask",
    "paper-split",
)
# The cases that read the rich sensors are in a file of their own, since those sensors have no external reference.
RICH_SENSOR_AGENTS = ("champion", "generalist", "islands-rich")
VARIANTS = {
    "interleaved": {"mode": "interleaved"},
    "four-maze": {"rules": "four-maze"},
    "competition": {"rules": "competition"},
    "random-ghosts": {"ghosts": "random"},
    "aggressive-ghosts": {"ghosts": "aggressive"},
    "starter-ghosts": {"ghosts": "starter"},
    "champion-ghosts": {"ghosts": "champion-ghosts"},
    "random-maze-order": {"maze_order": "random"},
    "generated-mazes": {"mazes": ["random:0-3"]},
}


def play_games(agent, games=4, **options):
    return summarize_games(evaluate(agent, games=games, seed=1, workers=1, **options))


@pytest.mark.parametrize("agent_name", AGENTS)
def test_shipped_agent(agent_name, assert_golden):
    assert_golden("evaluation", agent_name, play_games(agent_name))


@pytest.mark.parametrize("agent_name", RICH_SENSOR_AGENTS)
def test_shipped_agent_with_rich_sensors(agent_name, assert_golden):
    assert_golden("rich_sensors", agent_name, play_games(agent_name))


@pytest.mark.parametrize("variant_name", VARIANTS)
def test_game_variant(variant_name, assert_golden):
    assert_golden("evaluation", f"example-{variant_name}", play_games("example", **VARIANTS[variant_name]))


def test_planning_with_a_network(assert_golden):
    assert_golden("evaluation", "example-planning", play_games(load_agent("example").planning(50), games=2))


def test_shipped_planner(assert_golden):
    assert_golden("rich_sensors", "planner", play_games("planner", games=1, mazes=[SMALL_MAZE]))
