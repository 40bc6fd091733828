"""Play Ms. Pac-Man, or a ghost against an agent, with the arrow keys or WASD. Press H for the key bindings."""

import argparse
import secrets

from pacman_env.options import GameOptions
from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.errors import validate_choice
from pacman_env.utils.settings import add_flags, get_explicit_flags, make_settings
from replays.play import add_record_flags


def add_game_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `GameOptions`, `--level` and `--seed` to `parser`."""
    add_flags(parser, GameOptions)
    parser.add_argument("--level", type=int, default=0, help="the zero-based start level (default: 0)")
    parser.add_argument(
        "--seed", type=int, default=secrets.randbits(32), help="the seed of the game's RNG (default: random)"
    )


def run(args: argparse.Namespace) -> None:
    """Open the window for the parsed flags `args`, and run it until the user quits."""
    if args.ghost_name or args.against:
        _play_as_ghost(args)
    else:
        _play_as_pacman(args)


def _play_as_pacman(args: argparse.Namespace) -> None:
    from pacman_env.game import Game
    from pacman_env.view.controllers import KeyboardController
    from pacman_env.view.window import Window, require_display
    from replays.recording import Recorder

    options = make_settings(GameOptions, get_explicit_flags(args, GameOptions))
    recorder = Recorder(args.record, "keyboard", overwrite=args.overwrite)
    require_display()
    controller = KeyboardController(Game(options, args.seed, args.level))
    controller.on_game_discarded = recorder.save_game
    Window(controller).run()


def _play_as_ghost(args: argparse.Namespace) -> None:
    from agents.agent import load_agent
    from agents.custom.player import seed_agent_generators
    from agents.view.controllers import GhostKeyboardController, GhostMarker
    from pacman_env.game import Game
    from pacman_env.state import GHOST_NAMES
    from pacman_env.view.window import Window, require_display
    from replays.recording import Recorder

    ghost_name = validate_choice(args.ghost_name or "Blinky", GHOST_NAMES, "ghost")
    agent = load_agent(args.against or "builtin:champion")
    options = agent.options(**get_explicit_flags(args, GameOptions))
    game = Game(options, args.seed, args.level)
    recorder = Recorder(args.record, f"{agent.name}, with {ghost_name} by keyboard", overwrite=args.overwrite)
    require_display()
    with seed_agent_generators(args.seed):
        controller = GhostKeyboardController(agent, game, ghost_name)
        controller.on_game_discarded = recorder.save_game
        Window(controller, [GhostMarker(controller)]).run()


def main() -> None:
    """Parse the command line and run the command."""
    parser = CommandParser("agents.play", __doc__)
    parser.add_argument(
        "--as", dest="ghost_name", metavar="GHOST", help="control blinky, pinky, inky or sue instead of Ms. Pac-Man"
    )
    parser.add_argument(
        "--against",
        metavar="AGENT",
        help="the agent that plays Ms. Pac-Man, with the game options that it was trained with; without --as, you "
        "control blinky (default: champion)",
    )
    add_game_flags(parser)
    add_record_flags(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
