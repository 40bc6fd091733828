"""Rank agents and ghost teams on the same games, with a time limit for each move.

Each entry runs in a separate process, so an entry that hangs or crashes loses only its own game. There is no sandbox:
entries run with your permissions.
"""

import argparse
from pathlib import Path

from agents.tournaments.settings import TournamentSettings
from pacman_env.options import TEAM_HELP, GameOptions
from pacman_env.utils.commands import CommandParser, print_json, run_command
from pacman_env.utils.settings import add_flags, get_explicit_flags
from pacman_env.utils.workers import WORKERS_HELP


def run(args: argparse.Namespace) -> None:
    """Run the tournament that the parsed flags `args` specify, and print its leaderboard."""
    from agents.tournaments.results import PAGE_FILE
    from agents.tournaments.runner import run_tournament

    settings = get_explicit_flags(args, TournamentSettings) | get_explicit_flags(args, GameOptions)
    board = run_tournament(
        args.entries, args.out, workers=args.workers, overwrite=args.overwrite, progress=not args.json, **settings
    )
    if args.json:
        print_json(board)
    else:
        match_count = len(board.agents) * len(board.teams)
        print(f"{board}\n\nPlayed {len(board.played):,} of {match_count:,} matches. The page is {args.out / PAGE_FILE}")


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("agents.tournament", __doc__)
    help_text = "a directory of submissions (a file or a subdirectory each), a file, module:name or a built-in agent"
    parser.add_argument("entries", nargs="+", metavar="ENTRY", help=help_text)
    help_text = "the directory for the results; a rerun plays only new or changed entries (default: board)"
    parser.add_argument("--out", type=Path, default=Path("board"), metavar="DIR", help=help_text)
    add_flags(parser, GameOptions)
    help_text = f"the opposing teams, which are ranked too: a directory of teams, {TEAM_HELP} (default: legacy)"
    parser.add_argument("--ghosts", nargs="+", default=argparse.SUPPRESS, metavar="TEAM", help=help_text)
    add_flags(parser, TournamentSettings)
    parser.add_argument("--workers", type=int, help=WORKERS_HELP)
    parser.add_argument("--overwrite", action="store_true", help="play every match again, and replace the results")
    parser.add_argument("--json", action="store_true", help="print the leaderboard as JSON")
    run_command(parser, run)


if __name__ == "__main__":
    main()
