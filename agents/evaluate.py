"""Score an agent on held-out games."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from pacman_env.options import GameOptions
from pacman_env.utils.commands import CommandParser, add_overwrite_flag, print_json, run_command
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import validate_output_file
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.settings import add_flags, get_explicit_flags
from pacman_env.utils.workers import WORKERS_HELP

if TYPE_CHECKING:
    from agents.agent import Agent

TRAINED_GAME_HELP = "The game options default to those that the agent was trained with."


def add_agent_flags(parser: argparse.ArgumentParser, *, default: str | None = None) -> None:
    """Add the arguments that `load_agent_and_options` reads.

    Args:
        parser: The command's parser.
        default: The agent to use if none is named. Without a default, the argument is required.
    """
    parser.add_argument(
        "agent",
        nargs="?" if default else None,
        default=default,
        help="an agent file, a run directory, module:name, file.py:name, a file.py that defines act, sb3:FILE or a "
        "built-in name",
    )
    parser.add_argument(
        "--plan",
        type=int,
        metavar="TICKS",
        help="plan with this agent as the rollout policy, and a budget of TICKS simulated ticks per real tick",
    )


def load_agent_and_options(args: argparse.Namespace) -> tuple[Agent, GameOptions]:
    """Return the agent that `args` names, and its game options with the explicit flags applied.

    Raises:
        InputError: If the agent cannot be loaded, or a flag is invalid.
    """
    from agents.agent import load_agent

    agent = load_agent(args.agent)
    options = agent.options(**get_explicit_flags(args, GameOptions))
    if args.plan is not None:
        agent = agent.planning(args.plan)
    return agent, options


def run(args: argparse.Namespace) -> None:
    """Evaluate the agent that the parsed flags `args` specify, and print its report.

    Raises:
        InputError: If a flag is invalid, such as `--keep` without `--record`, or if the agent cannot be loaded.
    """
    from agents.evaluation import evaluate

    if args.keep and not args.record:
        raise InputError("--keep needs --record DIR")
    if args.csv:
        validate_output_file(args.csv, args.overwrite)
    agent, options = load_agent_and_options(args)
    report = evaluate(
        agent,
        options,
        games=args.games,
        seed=args.seed,
        workers=args.workers,
        record=args.record,
        keep=args.keep or "all",
        progress=not args.json,
    )
    if args.json:
        print_json(msgspec.structs.asdict(report) | {"provenance": get_provenance()})
    else:
        print(report)
    if args.csv:
        report.write_csv(args.csv)


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("agents.evaluate", f"{__doc__} {TRAINED_GAME_HELP}")
    add_agent_flags(parser)
    add_flags(parser, GameOptions)
    parser.add_argument("--games", type=int, help="the number of games (default: 1000, or 50 for a planner)")
    parser.add_argument("--seed", type=int, default=0, help="the root seed of the games (default: 0)")
    parser.add_argument("--workers", type=int, help=WORKERS_HELP)
    parser.add_argument("--record", metavar="DIR", help="save replays in this directory")
    parser.add_argument("--keep", help="which games to record: all (the default), best, worst or median")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="save each game's results in this file")
    add_overwrite_flag(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    run_command(parser, run)


if __name__ == "__main__":
    main()
