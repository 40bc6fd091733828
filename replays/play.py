"""Play a replay in a window: seek, step, and take over by keyboard. Press H for the key bindings."""

import argparse
from contextlib import suppress
from pathlib import Path

from pacman_env.utils.commands import CommandParser, add_overwrite_flag, run_command


def add_record_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--record` and `--overwrite`, the arguments of a `Recorder`, to `parser`."""
    parser.add_argument(
        "--record", type=Path, metavar="FILE", help="save a replay to FILE, and later games to FILE-2, FILE-3..."
    )
    add_overwrite_flag(parser)


def add_speed_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--speed` to `parser`, for a window whose controller is not interactive."""
    parser.add_argument(
        "--speed", type=_parse_speed, default=1, help="the speed as a multiple of real time, or inf (default: 1)"
    )


def _parse_speed(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")


def run(args: argparse.Namespace) -> None:
    """Open the window for the parsed flags `args`, and run it until the user quits."""
    from pacman_env.view.window import Window, require_display
    from replays.playback import open_replay
    from replays.recording import Recorder
    from replays.view.viewer import Viewer, make_trail

    playback = open_replay(args.file)
    require_display()
    viewer = Viewer(playback)
    recorder = Recorder(args.record, f"{playback.replay.player}, then keyboard", overwrite=args.overwrite)
    viewer.on_takeover_end = recorder.save_game
    playback.seek(args.tick)
    Window(viewer, [make_trail(playback)], args.speed).run()


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("replays.play", __doc__)
    parser.add_argument("file", type=Path, help="the replay file")
    parser.add_argument("--tick", type=int, default=0, help="the initial tick (default: 0)")
    add_speed_flag(parser)
    add_record_flags(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
