"""Plot where an agent dies and where it uses each module, from replays such as those of agents.evaluate --record."""

import argparse
from pathlib import Path

from pacman_env.utils.commands import CommandParser, add_overwrite_flag, run_command
from pacman_env.utils.files import validate_output_file


def run(args: argparse.Namespace) -> None:
    """Write the heat map that the parsed flags `args` specify."""
    from pacman_env.utils.figures import save_figure, validate_figure_format
    from replays.playback import replay_files
    from replays.view.occupancy import heat_map

    validate_figure_format(args.out.suffix.removeprefix("."))
    validate_output_file(args.out, args.overwrite)
    files = replay_files(args.files)
    save_figure(heat_map(*files), args.out)
    print(f"Wrote {args.out} from {len(files):,} games")


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("replays.heatmap", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="replay files, or directories of them")
    parser.add_argument("out", type=Path, help="the output file: OUT.png, OUT.svg or OUT.pdf")
    add_overwrite_flag(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
