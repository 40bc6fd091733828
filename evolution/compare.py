"""Compare MAP-Elites with its baselines over several seeds, on the four criteria, with Mann-Whitney tests."""

import argparse

from evolution.domains.command import add_domain_flags, build_domain_from_args
from evolution.qd.settings import ALGORITHMS
from evolution.runs.command import add_resume_hint
from evolution.runs.directory import create_run_directory
from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.errors import InputError, validate_choice, validate_integer
from pacman_env.utils.plugins import get_short_name

_DEFAULT_ALGORITHMS = ("map-elites", "random", "ea", "novelty")


def run(args: argparse.Namespace) -> None:
    """Run a study with a condition for each algorithm in `args`, the parsed flags, and report on it.

    Raises:
        InputError: If a flag is invalid, or if `--algorithm` is given instead of `--algorithms`.
    """
    from evolution.qd.run import make_run_settings
    from evolution.qd.search import Search
    from evolution.studies.command import run_and_report
    from evolution.studies.grid import Study
    from evolution.studies.jobs import convert_to_condition

    if hasattr(args, "algorithm"):
        raise InputError(
            f"--algorithm {args.algorithm} selects a single algorithm; use --algorithms to compare several"
        )
    algorithms = [validate_choice(name, ALGORITHMS, "algorithm") for name in args.algorithms]
    seed_count = validate_integer(args.seeds, 1, 1_000, "seeds")
    domain_args = argparse.Namespace(**vars(args) | {"resume": False})  # --out names a study, which has no run settings
    domain_name, domain, search_settings = build_domain_from_args(domain_args)
    settings = {
        algorithm: make_run_settings(Search(domain, **search_settings | {"algorithm": algorithm}), domain_name)
        for algorithm in algorithms
    }
    first_seed = settings[algorithms[0]].seed
    study = Study(
        seeds=list(range(first_seed, first_seed + seed_count)),
        conditions={algorithm: convert_to_condition(settings[algorithm]) for algorithm in settings},
    )
    study_directory = args.out or create_run_directory(f"compare-{get_short_name(domain_name)}")
    with add_resume_hint("evolution.study", study_directory):
        run_and_report(study, study_directory, args)


def main() -> None:
    """Run the command."""
    parser = CommandParser("evolution.compare", __doc__, add_domain_flags)
    parser.add_argument("--seeds", type=int, default=10, help="runs of each algorithm, from --seed on (default: 10)")
    algorithms_help = f"the algorithms to compare (default: {' '.join(_DEFAULT_ALGORITHMS)})"
    parser.add_argument("--algorithms", nargs="+", default=_DEFAULT_ALGORITHMS, help=algorithms_help)
    run_command(parser, run)


if __name__ == "__main__":
    main()
