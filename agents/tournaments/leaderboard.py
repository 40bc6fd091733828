"""Rank a tournament's entries, and compare them seed by seed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import msgspec
import numpy as np

from agents.tournaments.entries import Entry, escape_text
from agents.tournaments.formats import Match, SideLog
from agents.tournaments.settings import TournamentSettings
from pacman_env.compiled.records import Array
from pacman_env.mazes.grid import maze_name
from pacman_env.options import GameOptions, describe_game
from pacman_env.utils.statistics import (
    apply_holm_correction,
    compute_margin_95,
    compute_paired_p,
    format_with_margin,
)
from pacman_env.utils.tables import format_text_table

AGENTS = "agents"
TEAMS = "teams"
NOT_LOADED = "not loaded"
SIGNIFICANCE_LEVEL = 0.05
Matches = Mapping[tuple[Entry, Entry], Match]


class Standing(msgspec.Struct, kw_only=True):
    """One entry's row. Scores are always Ms. Pac-Man's, so lower is better for a ghost team.

    An agent that could not be loaded scores 0, and a team that could not be has no rank and no score. Paths are
    relative to the tournament's directory.
    """

    rank: int | None = None
    name: str
    mean_score: float | None = None
    margin_95: float | None = None
    games: int = 0
    late_moves: int = 0
    faults: dict[str, int] = {}  # the number of games that it lost, by fault category
    first_fault: str = ""
    against: dict[str, float] = {}  # the mean for each opponent
    scores: list[float] = []  # for each seed, the mean over its opponents
    best_score: int | None = None
    worst_score: int | None = None
    best_replay: str = ""
    worst_replay: str = ""
    log: str = ""


class Comparison(msgspec.Struct, kw_only=True):
    """A paired comparison of two entries on the same seeds.

    Attributes:
        side: "agents" or "teams".
        first: The name of the higher-ranked entry.
        second: The name of the other entry.
        lead: The mean score difference in favor of `first`.
        margin_95: The half-width of the 95% confidence interval of `lead`.
        wins: The number of seeds on which `first` did better.
        losses: The number of seeds on which `second` did better.
        p: The p-value of a two-sided paired t-test.
        p_holm: `p` with Holm's correction for all the pairs of `side`.
        significant: Whether `p < 0.05`. The page shows this, as it depends on no other entry.
    """

    side: str
    first: str
    second: str
    lead: float
    margin_95: float | None
    wins: int
    losses: int
    p: float
    p_holm: float = 1.0
    significant: bool = False


class Leaderboard(msgspec.Struct, kw_only=True):
    """The results of a tournament. Its string form is a table.

    Attributes:
        game: A description of the game options.
        settings: The number of games, their seed and the limits.
        agents: The agents' standings, best first.
        teams: The ghost teams' standings, best first.
        comparisons: A paired comparison for each pair of entries on the same side.
        played: The agent's and the team's name for each match that this run played.
        skipped: For each other file in the directories, why it is not an entry.
        provenance: The versions of this project and its libraries.
    """

    game: str
    settings: TournamentSettings
    agents: list[Standing]
    teams: list[Standing]
    comparisons: list[Comparison]
    played: list[tuple[str, str]] = []
    skipped: dict[str, str] = {}
    provenance: dict[str, str] = {}

    @property
    def title(self) -> str:
        """A description of the games."""
        return f"{self.settings.games:,} games of {self.game}, seed {self.settings.seed}"

    def get_displayed_sides(self) -> dict[str, list[Standing]]:
        """Return the standings by side. A single team is omitted, unless it had a fault or a late move."""
        if len(self.teams) == 1 and not (self.teams[0].faults or self.teams[0].late_moves):
            return {AGENTS: self.agents}
        return {AGENTS: self.agents, TEAMS: self.teams}

    def get_comparisons(self, side: str) -> dict[tuple[str, str], Comparison]:
        """Return the comparisons of `side`, which is "agents" or "teams", by their two names."""
        return {(pair.first, pair.second): pair for pair in self.comparisons if pair.side == side}

    def __str__(self) -> str:
        sections = [self.title]
        for side, standings in self.get_displayed_sides().items():
            headings = ("Agent", "Score") if side == AGENTS else ("Ghost team", "Conceded")
            rows = [["", *headings, "Late", "Faults"], *map(_format_row, standings)]
            sections.append(format_text_table(rows, "><>><"))
        if self.skipped:
            sections.append("\n".join(f"No entry: {path} ({reason})" for path, reason in self.skipped.items()))
        return "\n\n".join(sections)

    def __repr__(self) -> str:
        return f"<Leaderboard of {len(self.agents)} agents: {self.title}>"


def _format_row(standing: Standing) -> list[str]:
    score = "" if standing.mean_score is None else format_with_margin(standing.mean_score, standing.margin_95)
    return [str(standing.rank or ""), standing.name, score, f"{standing.late_moves:,}", format_faults(standing)]


def format_faults(standing: Standing) -> str:
    """Return the fault counts of `standing` as text, such as `error: 3, hang: 1`."""
    return ", ".join(name if name == NOT_LOADED else f"{name}: {count:,}" for name, count in standing.faults.items())


def build_leaderboard(
    agents: Sequence[Entry], teams: Sequence[Entry], matches: Matches, game: GameOptions, settings: TournamentSettings
) -> Leaderboard:
    """Rank `agents` and `teams` by `matches`, which has a match for each pair of them.

    `game` and `settings` are the options and tournament settings with which the matches were played.
    """
    loaded_teams = [team for team in teams if not any(matches[agent, team].team.load_fault for agent in agents)]
    loaded_agents = [agent for agent in agents if any(matches[agent, team].scores for team in loaded_teams)]

    def get_scores(agent: Entry, team: Entry) -> Array:
        return np.array(matches[agent, team].scores or [0] * settings.games, float)

    best_scores = {agent: max(get_scores(agent, team).max() for team in loaded_teams) for agent in loaded_agents}

    def get_conceded(agent: Entry, team: Entry) -> Array:
        """A team gains nothing by a fault: that game counts as this agent's best of the tournament."""
        scores = get_scores(agent, team)
        scores[[fault.game - 1 for fault in matches[agent, team].team.faults]] = best_scores[agent]
        return scores

    agent_standings = []
    for agent in agents:
        scores = {team.name: get_scores(agent, team) for team in loaded_teams}
        agent_standings.append(_build_standing(agent, scores, [matches[agent, team].agent for team in teams]))
    team_standings = []
    for team in teams:
        scores = {agent.name: get_conceded(agent, team) for agent in loaded_agents if team in loaded_teams}
        team_standings.append(_build_standing(team, scores, [matches[agent, team].team for agent in agents]))
    agent_standings = _rank_standings(agent_standings, sign=1)
    team_standings = _rank_standings(team_standings, sign=-1)
    ghosts = teams[0].name if len(teams) == 1 else f"against each of {len(teams)} teams of"
    return Leaderboard(
        game=describe_game(game.mode, game.rules, ghosts, list(map(maze_name, game.mazes)), game.maze_order),
        settings=settings,
        agents=agent_standings,
        teams=team_standings,
        comparisons=_compare_pairs(AGENTS, agent_standings, sign=1) + _compare_pairs(TEAMS, team_standings, sign=-1),
    )


def _build_standing(entry: Entry, scores_by_opponent: dict[str, Array], side_logs: list[SideLog]) -> Standing:
    faults = [fault for side_log in side_logs for fault in side_log.faults]
    standing = Standing(
        name=entry.name,
        games=sum(map(len, scores_by_opponent.values())),
        late_moves=sum(sum(side_log.late_moves) for side_log in side_logs),
        faults=dict(Counter(fault.category if fault.game else NOT_LOADED for fault in faults)),
        first_fault=escape_text(faults[0].message) if faults else "",
        against={name: float(scores.mean()) for name, scores in scores_by_opponent.items()},
    )
    if scores_by_opponent:
        all_scores = np.array(list(scores_by_opponent.values()))
        means_by_seed = all_scores.mean(axis=0)
        standing.scores = means_by_seed.tolist()
        standing.margin_95 = compute_margin_95(means_by_seed)
        standing.mean_score = float(all_scores.sum()) / standing.games  # the sum is exact, so ties compare equal
    return standing


def _rank_standings(standings: list[Standing], sign: int) -> list[Standing]:
    """Sort by descending `sign * mean_score`. Equal means share a rank."""
    means = [sign * standing.mean_score for standing in standings if standing.mean_score is not None]
    for standing in standings:
        if standing.mean_score is not None:
            standing.rank = 1 + sum(mean > sign * standing.mean_score for mean in means)
    return sorted(standings, key=lambda standing: (standing.rank or len(standings) + 1, standing.name))


def _compare_pairs(side: str, standings: list[Standing], sign: int) -> list[Comparison]:
    comparisons = []
    for first, second in combinations([standing for standing in standings if standing.scores], 2):
        leads = sign * np.subtract(first.scores, second.scores) + 0.0  # turns -0.0 into 0.0
        p_value = compute_paired_p(leads)
        comparison = Comparison(
            side=side,
            first=first.name,
            second=second.name,
            lead=float(leads.mean()),
            margin_95=compute_margin_95(leads),
            wins=int((leads > 0).sum()),
            losses=int((leads < 0).sum()),
            p=p_value,
            significant=p_value < SIGNIFICANCE_LEVEL,
        )
        comparisons.append(comparison)
    corrected_p_values = apply_holm_correction([comparison.p for comparison in comparisons])
    for comparison, p_holm in zip(comparisons, corrected_p_values, strict=True):
        comparison.p_holm = p_holm
    return comparisons
