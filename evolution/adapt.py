"""Adapt a damaged robot, or a Ms. Pac-Man agent in a changed game, in a few trials with a map as the prior."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evolution.runs.command import add_format_flag, quote_path
from evolution.runs.directory import create_run_directory
from pacman_env.options import GameOptions
from pacman_env.utils.commands import CommandParser, print_json, run_command
from pacman_env.utils.directories import claim_output_directory
from pacman_env.utils.errors import InputError, validate_choice, validate_integer
from pacman_env.utils.files import write_file
from pacman_env.utils.plugins import get_short_name
from pacman_env.utils.provenance import get_provenance
from pacman_env.utils.seeds import MAX_SEED, SeedStream, make_numpy_rng
from pacman_env.utils.settings import add_flags, get_explicit_flags
from pacman_env.utils.workers import WORKERS_HELP

if TYPE_CHECKING:
    from evolution.domains.common.recovery import AdaptationTask
    from evolution.qd.elite_map import EliteMap

_ROBOTS = ("hexapod", "reaching-arm", "pacman", "own")
_PACMAN_FLAG_HELP = {
    "trials": "number of trials (default: 20)",
    "games": "games per trial (default: 20)",
    "workers": WORKERS_HELP,
}


def run(args: argparse.Namespace) -> None:
    """Run the adaptation that `args` specifies, and print the result."""
    from evolution.domains.common.recovery import read_manual_measurement, run_adaptation

    robot = validate_choice("reaching-arm" if args.robot == "arm" else args.robot, _ROBOTS, "robot")
    _validate_flags(robot, args)
    rng = make_numpy_rng(validate_integer(args.seed, 0, MAX_SEED, "seed"), SeedStream.SENSING)
    task = _build_task(robot, args)
    output_directory = args.out or create_run_directory(f"adapt-{robot}")
    measure = partial(read_manual_measurement, task) if args.manual else partial(task.measure, rng=rng)
    with claim_output_directory(output_directory, "an empty directory"):
        adaptation = run_adaptation(task, measure, output_directory, verbose=not args.json, format=args.format)
        result: dict[str, Any] = {"trials": len(adaptation.tried), "cell": int(task.map.cells[adaptation.best])}
        if not args.manual:
            result |= {"damage": args.damage, **task.evaluate_elite(adaptation.best)}
            task.write_comparison(adaptation.best, output_directory, args.format)
        stored_result = result | {"provenance": get_provenance(task.map.header.packages)}
        write_file(output_directory / "result.json", json.dumps(stored_result) + "\n")
    if args.json:
        print_json({"out": str(output_directory), **stored_result})
        return
    for name, value in result.items():
        if value is not None:
            label = "held-out games" if name == "fresh_games" else name.replace("_", " ")
            print(f"{label:<21}{_format_value(robot, name, value)}")
    print(f"The trials and figures are in {quote_path(output_directory)}.")


def _get_pacman_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _PACMAN_FLAG_HELP if name in args}


def _validate_flags(robot: str, args: argparse.Namespace) -> None:
    """Raise InputError unless the flags specify a damage or a change that applies to `robot`."""
    game_changes = get_explicit_flags(args, GameOptions)
    if robot == "pacman":
        if args.manual or args.legs or not (game_changes or args.damage):
            raise InputError(
                "pacman needs a change to the game, such as --ghosts starter, or --damage SENSOR, "
                "and accepts neither --manual nor --legs"
            )
    elif pacman_flags := [*game_changes, *_get_pacman_flags(args)]:
        raise InputError(f"--{pacman_flags[0].replace('_', '-')} is for pacman, not for {robot}")
    elif bool(args.damage) == args.manual:
        raise InputError("pass either --damage NAME, to simulate it, or --manual, to enter a real robot's measurements")


def _build_task(robot: str, args: argparse.Namespace) -> AdaptationTask:
    from evolution.domains.common.recovery import AdaptationTask
    from evolution.qd.elite_map import load_map

    damage = args.damage or "none"
    if robot == "hexapod":
        from evolution.domains.hexapod.injury import SHIPPED_MAP, DamagedHexapod

        elite_map = load_map(args.map or SHIPPED_MAP)
        _validate_map(elite_map, robot, args.map)
        return DamagedHexapod(elite_map, damage, args.legs)
    if robot == "reaching-arm":
        from evolution.domains.arms.damaged_arm import DamagedArm, build_default_arm_map

        elite_map = load_map(args.map) if args.map else build_default_arm_map()
        _validate_map(elite_map, robot, args.map)
        return DamagedArm(elite_map, damage, args.target)
    if robot == "pacman":
        from evolution.domains.pacman.changed_game import SHIPPED_MAP, ChangedGame

        elite_map = load_map(args.map or SHIPPED_MAP)
        _validate_map(elite_map, robot, args.map)
        game_changes = get_explicit_flags(args, GameOptions)
        return ChangedGame(elite_map, game_changes, args.damage, seed=args.seed, **_get_pacman_flags(args))
    if not (args.map and args.manual):
        raise InputError("the robot 'own' needs --map FILE and --manual")
    return AdaptationTask(load_map(args.map))


def _validate_map(elite_map: EliteMap, robot: str, map_path: Path | None) -> None:
    """Raise InputError unless `elite_map` is of the domain `robot`, with genomes of that domain's type and shape."""
    from evolution.domains.registry import find_domain
    from evolution.qd.genome_space import GenomeSpace

    _, cls = find_domain(robot)
    map_domain = elite_map.header.settings.domain
    if get_short_name(map_domain) not in (robot, cls.__name__):
        raise InputError(f"{map_path} is a map of {map_domain}, not of {robot}")
    if robot != "pacman":  # its genomes depend on the map's options, and `ChangedGame` decodes them
        elite_map.decode_genomes(GenomeSpace(cls()))


def _format_value(robot: str, name: str, value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if robot == "pacman":
        return f"{value:,.0f}"
    unit = "m/s" if name.endswith("speed") else "m"
    return f"{value:.3f} {unit}"


def main() -> None:
    """Run the command."""
    parser = CommandParser("evolution.adapt", __doc__)
    parser.add_argument("robot", help="hexapod, reaching-arm, pacman, or own for any other map")
    parser.add_argument(
        "--damage",
        help="hexapod: leg-removed, two-legs-removed, leg-shortened or leg-unpowered; "
        "arm: stuck-J or offset-J for J from 2 to 5, stuck-2-offset-J or offset-2-stuck-J for J from 3 to 5; "
        "pacman: a sensor, which is then stuck at 0",
    )
    parser.add_argument(
        "--legs",
        type=int,
        nargs="+",
        help="the hexapod's damaged legs, 0 to 5, clockwise from the front right (default: 1, or 1 5)",
    )
    parser.add_argument(
        "--target",
        type=float,
        nargs=2,
        default=(0.35, 0.25),
        help="x and y of the arm's target, in meters (default: 0.35 0.25)",
    )
    parser.add_argument(
        "--map", type=Path, metavar="FILE", help="a map file or a run directory (default: the robot's built-in map)"
    )
    parser.add_argument("--manual", action="store_true", help="read a real robot's measurements from stdin")
    parser.add_argument("--seed", type=int, default=0, help="seed of the measurement noise or the games (default: 0)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the output directory (default: new, in runs/)")
    parser.add_argument("--json", action="store_true", help="print only the result, as JSON")
    add_format_flag(parser)
    pacman_group = parser.add_argument_group("pacman", "A game setting without a flag keeps its value from the map.")
    add_flags(pacman_group, GameOptions, dict.fromkeys(GameOptions.__struct_fields__))
    for name, help_text in _PACMAN_FLAG_HELP.items():
        pacman_group.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS, help=help_text)
    run_command(parser, run)


if __name__ == "__main__":
    main()
