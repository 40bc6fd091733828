"""Render the leaderboard as one page, which embeds its replays and needs no script."""

from pathlib import Path

from agents.tournaments.leaderboard import SIGNIFICANCE_LEVEL, Leaderboard, format_faults
from pacman_env.utils.pages import render_page
from pacman_env.utils.statistics import format_with_margin

# Beyond these counts, only the CSV files have the columns and the pairs.
_MAX_OPPONENTS = 6
_MAX_COMPARED_ENTRIES = 60


def render_leaderboard(board: Leaderboard, directory: Path) -> str:
    """Return the HTML of `board`, with the replays that its standings name in the tournament's `directory`."""
    replay_paths = [path for row in board.agents + board.teams for path in (row.best_replay, row.worst_replay) if path]
    return render_page(
        Path(__file__).with_name("leaderboard.html"),
        title="Leaderboard",
        board=board,
        replays={path: (directory / path).read_bytes() for path in replay_paths},
        significance_level=SIGNIFICANCE_LEVEL,
        max_opponents=_MAX_OPPONENTS,
        max_compared_entries=_MAX_COMPARED_ENTRIES,
        format_faults=format_faults,
        format_mean=_format_mean,
    )


def _format_mean(mean: float | None, margin: float | None = None) -> str:
    return "" if mean is None else format_with_margin(mean, margin).replace("+/-", "±")
