"""Write an HTML report on a study or a single run into DIR/report, with its figures and tables as files."""

import argparse
from pathlib import Path

from evolution.runs.command import add_format_flag
from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.workers import WORKERS_HELP


def run(args: argparse.Namespace) -> None:
    """Write the report on `args.directory`."""
    from evolution.studies.command import show_report

    show_report(args.directory, args)


def main() -> None:
    """Run the command."""
    parser = CommandParser("evolution.report", __doc__)
    parser.add_argument("directory", type=Path, metavar="DIR", help="the directory of a study or a run")
    parser.add_argument("--json", action="store_true", help="print the tables, as JSON")
    parser.add_argument("--workers", type=int, help=WORKERS_HELP)
    add_format_flag(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
