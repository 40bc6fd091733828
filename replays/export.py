"""Export a replay as a GIF, an MP4 or a PNG. No display is required."""

import argparse
from pathlib import Path

from pacman_env.utils.commands import CommandParser, add_overwrite_flag, run_command
from pacman_env.utils.files import validate_output_file


def run(args: argparse.Namespace) -> None:
    """Export the replay that the parsed flags `args` specify."""
    from replays.playback import open_replay
    from replays.view.video import export_replay

    validate_output_file(args.out, args.overwrite)
    export_replay(
        open_replay(args.file),
        args.out,
        start=args.start,
        end=args.end,
        every=args.every,
        scale=args.scale,
        trail=args.trail,
        progress=True,
    )
    print(f"Wrote {args.out}")


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("replays.export", __doc__)
    parser.add_argument("file", type=Path, help="the replay file")
    parser.add_argument("out", type=Path, help="the output file: OUT.gif, OUT.mp4 or OUT.png")
    parser.add_argument("--start", type=int, metavar="TICK", help="the first tick, or the tick of a PNG (default: 0)")
    parser.add_argument("--end", type=int, metavar="TICK", help="the last tick (default: the end of the game)")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="render every Nth tick, for N times the speed (default: 1)"
    )
    parser.add_argument("--scale", type=int, default=4, help="pixels per maze step (default: 4)")
    parser.add_argument(
        "--trail",
        action=argparse.BooleanOptionalAction,
        help="draw the module trail (default: if the replay uses several modules)",
    )
    add_overwrite_flag(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
