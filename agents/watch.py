"""Watch an agent play, with overlays of its sensor readings and decisions. Press H for the key bindings."""

import argparse

from agents.evaluate import TRAINED_GAME_HELP, add_agent_flags, load_agent_and_options
from agents.play import add_game_flags
from pacman_env.utils.commands import CommandParser, run_command
from replays.play import add_record_flags, add_speed_flag


def run(args: argparse.Namespace) -> None:
    """Open the window for the parsed flags `args`, and run it until the user quits."""
    from agents.custom.player import seed_agent_generators
    from agents.view.controllers import AgentController
    from agents.view.overlays import make_overlays
    from pacman_env.game import Game
    from pacman_env.view.window import Window, require_display
    from replays.recording import Recorder

    agent, options = load_agent_and_options(args)
    game = Game(options, args.seed, args.level)
    recorder = Recorder(args.record, agent.name, overwrite=args.overwrite)
    require_display()
    with seed_agent_generators(args.seed):
        controller = AgentController(agent, game)
        controller.on_game_discarded = recorder.save_game
        Window(controller, make_overlays(controller, args.show), args.speed).run()


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("agents.watch", f"{__doc__} {TRAINED_GAME_HELP}")
    add_agent_flags(parser, default="builtin:champion")
    add_game_flags(parser)
    parser.add_argument(
        "--show",
        nargs="*",
        default=["trail"],
        help="the initially visible overlays: trail, values, sensors, network (default: trail)",
    )
    add_speed_flag(parser)
    add_record_flags(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
