"""Ranks and significance tests, on known scores."""

import re

import pytest
from scipy.stats import ttest_rel

from agents.tournaments.entries import Entry
from agents.tournaments.formats import Fault, Match, SideLog
from agents.tournaments.leaderboard import build_leaderboard
from agents.tournaments.page import render_leaderboard
from agents.tournaments.settings import TournamentSettings
from pacman_env import GameOptions


def build_board(scores, team_faults=()):
    """`scores[agent][team]` lists four games. `team_faults` has the faults of the team by pair of names."""
    agents = [Entry(name, name) for name in scores]
    teams = [Entry(name, name) for name in next(iter(scores.values()))]
    matches = {
        (agent, team): Match(
            agent=SideLog(name=agent.name),
            team=SideLog(name=team.name, faults=dict(team_faults).get((agent.name, team.name), [])),
            scores=scores[agent.name][team.name],
        )
        for agent in agents
        for team in teams
    }
    return build_leaderboard(agents, teams, matches, GameOptions(), TournamentSettings(games=4))


def test_ranks_and_comparisons_have_known_answers():
    scores = {
        "a": {"x": [10, 30, 20, 45], "y": [30, 50, 40, 15], "z": []},
        "b": {"x": [5, 20, 25, 10], "y": [15, 20, 15, 10], "z": []},
        "twin": {"x": [5, 20, 25, 10], "y": [15, 20, 15, 10], "z": []},
    }
    team_faults = {
        ("a", "y"): [Fault(category="error", message="", game=4)],
        ("a", "z"): [Fault(category="error", message="no such module")],
    }
    board = build_board(scores, team_faults)
    assert [(row.rank, row.name, row.mean_score) for row in board.agents] == [
        (1, "a", 30),
        (2, "b", 15),
        (2, "twin", 15),
    ]
    assert [(row.rank, row.name) for row in board.teams] == [(1, "x"), (2, "y"), (None, "z")]
    assert board.teams[1].against["a"] == (30 + 50 + 40 + 50) / 4  # its fault counts as the agent's best game
    first, _, tie, _ = board.comparisons
    expected = ttest_rel([20, 40, 30, 30], [10, 20, 20, 10])
    assert (first.lead, first.wins, first.losses, tie.p_holm) == (15, 4, 0, 1)
    assert (first.p, first.p_holm) == pytest.approx((expected.pvalue, 3 * expected.pvalue))
    assert first.lead + first.margin_95 == pytest.approx(expected.confidence_interval().high)


@pytest.mark.parametrize("classmate_count", [0, 8])
def test_page_and_comparisons_agree_on_significance_for_any_entry_count(classmate_count, tmp_path):
    scores = {"passes": [120, 140, 130, 130], "fails": [150, 110, 125, 105], "template": [110, 120, 120, 110]}
    scores |= {f"classmate{index}": [0, 0, 0, index] for index in range(classmate_count)}
    board = build_board({name: {"legacy": games} for name, games in scores.items()})
    assert [pair.first for pair in board.comparisons if pair.second == "template" and pair.significant] == ["passes"]
    page = render_leaderboard(board, tmp_path)
    assert re.findall(r'title="(\w+) leads template [^"]*" class="ahead"', page) == ["passes"]
