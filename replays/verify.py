"""Simulate replays, and fail at the first whose checksums, score or digest do not match."""

import argparse
from pathlib import Path

from pacman_env.utils.commands import CommandParser, run_command


def run(args: argparse.Namespace) -> None:
    """Verify the replays that the parsed flags `args` specify, and print a line for each."""
    from replays.playback import open_replay, replay_files

    for path in replay_files(args.files):
        replay = open_replay(path).replay
        print(f"{path}: ok, {replay.ticks} ticks, score {replay.score}")


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("replays.verify", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="replay files, or directories of them")
    run_command(parser, run)


if __name__ == "__main__":
    main()
