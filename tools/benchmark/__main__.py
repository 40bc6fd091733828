"""Measure the product's speed. Run it on an idle machine."""

import argparse
import pkgutil
import tempfile
from pathlib import Path

from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.errors import InputError, validate_choice

# A section is imported only when it runs, because some need optional dependencies.
QUICK_SECTIONS = {
    "play": "training:benchmark_evaluation",
    "start-up": "training:benchmark_startup",
    "sensors": "sensors:benchmark_user_sensors",
    "planner": "scores:benchmark_planner",
    "forward-model": "tournament:benchmark_forward_model",
    "ghost-speed": "ghosts:benchmark_ghost_networks",
    "gym": "environment:benchmark_gymnasium",
    "sb3": "environment:benchmark_stable_baselines",
    "window": "window:benchmark_rendering",
    "replays": "window:benchmark_replay_seek",
    "map-elites": "illumination:benchmark_engine",
    "domains": "illumination:benchmark_domains",
    "images": "illumination:benchmark_images",
}
SLOW_SECTIONS = {
    "sizes": "sizes:benchmark_scaling",
    "scores": "scores:score_built_in_agents",
    "unseen-mazes": "mazes:score_unseen_mazes",
    "maze-pool": "mazes:benchmark_maze_pool",
    "tournament": "tournament:benchmark_tournament",
    "default-run": "training:benchmark_default_run",
    "cores": "cores:benchmark_serial_fraction",
    "paper-run": "training:benchmark_paper_run",
    "ten-minutes": "training:benchmark_time_budgets",
    "sphere-scores": "illumination:score_sphere_emitters",
    "hexapod-recovery": "recovery:benchmark_hexapod_recovery",
    "pacman-recovery": "recovery:benchmark_pacman_recovery",
    "arm-recovery": "recovery:benchmark_arm_recovery",
}
SECTIONS = QUICK_SECTIONS | SLOW_SECTIONS


def run_sections(args: argparse.Namespace) -> None:
    """Run the sections that `args` selects, or the quick sections by default."""
    names = list(SECTIONS) if args.all else [validate_choice(name, SECTIONS, "section") for name in args.sections]
    for name in names or QUICK_SECTIONS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            try:
                run_section = pkgutil.resolve_name(f"tools.benchmark.{SECTIONS[name]}")
                run_section(Path(temporary_directory))
            except (ModuleNotFoundError, InputError) as error:
                print(f'  skipped: {error}; all sections need pip install ".[benchmark,robots,images,rl]"')
    if not names:
        print(f"Add --all for the slow sections: {', '.join(SLOW_SECTIONS)}.")


def main() -> None:
    """Parse the command line, and run the sections."""
    parser = CommandParser("tools.benchmark", __doc__)
    sections_help = f"{', '.join(QUICK_SECTIONS)} (the default); slow: {', '.join(SLOW_SECTIONS)}"
    parser.add_argument("sections", nargs="*", help=sections_help)
    parser.add_argument("--all", action="store_true", help="run every section")
    run_command(parser, run_sections)


if __name__ == "__main__":
    main()
