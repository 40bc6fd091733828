"""Run a grid of settings over seeds, and report on it. Repeat the command to resume or extend the study."""

import argparse
from pathlib import Path

from evolution.runs.command import add_code_change_flag, add_format_flag, add_resume_hint, add_scheduler_flag
from evolution.runs.directory import create_run_directory
from pacman_env.utils.commands import CommandParser, run_command
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.workers import WORKERS_HELP

_OVERRIDE_FLAGS = ("seeds", "generations", "evaluations")


def run(args: argparse.Namespace) -> None:
    """Run the study that `args` specifies, and report on it.

    Raises:
        InputError: If `args` specifies no study, both a file and a preset, `--resume` without `--out`, or an invalid
            study.
    """
    from evolution.studies.command import load_study_to_resume, run_and_report
    from evolution.studies.grid import PRESETS, load_study, override_study

    overrides = {name: value for name in _OVERRIDE_FLAGS if (value := getattr(args, name)) is not None}
    if args.resume and not args.out:
        raise InputError("--resume needs --out DIR, the study to continue")
    if args.file and args.preset:
        raise InputError(f"pass a study file or --preset, not both {args.file} and --preset {args.preset}")
    path = PRESETS[validate_choice(args.preset, PRESETS, "preset")] if args.preset else args.file
    if path:
        study = load_study(path, **overrides)
    elif args.resume:
        study = override_study(load_study_to_resume(args.out), **overrides)
    else:
        raise InputError("pass a study file, or --preset paper, or --resume with the --out of a study")
    study_directory = args.out or create_run_directory(f"study-{path.stem}")
    with add_resume_hint("evolution.study", study_directory):
        run_and_report(study, study_directory, args)


def main() -> None:
    """Run the command."""
    parser = CommandParser("evolution.study", __doc__)
    parser.add_argument("file", nargs="?", type=Path, metavar="STUDY.toml", help="shared settings, seeds and a grid")
    parser.add_argument("--preset", help="'paper' for the published study: 11 conditions of 30 runs")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the study's directory (default: new, in runs/)")
    parser.add_argument("--resume", action="store_true", help="with no file: continue the study that is in --out")
    add_code_change_flag(parser)
    parser.add_argument("--seeds", type=int, help="use the seeds from 1 to SEEDS, instead of the study's")
    parser.add_argument("--generations", type=int, help="overrides a training study's budget")
    parser.add_argument("--evaluations", type=int, help="overrides a MAP-Elites study's budget")
    parser.add_argument("--workers", type=int, help=WORKERS_HELP)
    parser.add_argument("--json", action="store_true", help="print only the result, as JSON")
    add_format_flag(parser)
    add_scheduler_flag(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
