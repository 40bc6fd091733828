"""Functions shared by the commands `study`, `compare` and `report`."""

import argparse
from pathlib import Path

from evolution.runs.command import quote_path
from evolution.studies.formats import FAILURES_FILE
from evolution.studies.grid import Study, saved_study
from evolution.studies.runner import run_study
from pacman_env.utils.commands import print_json
from pacman_env.utils.errors import InputError, UserCodeError


def load_study_to_resume(study_directory: Path) -> Study:
    """Return the study in `study_directory`, or raise InputError if there is none."""
    study = saved_study(study_directory)
    if study is None:
        raise InputError(f"there is no study to resume in {study_directory}")
    return study


def run_and_report(study: Study, study_directory: Path, args: argparse.Namespace) -> None:
    """Run a study, and report on the finished runs even if others failed.

    Args:
        study: The study.
        study_directory: Its output directory.
        args: The flags `resume`, `workers`, `scheduler`, `allow_code_change`, `json` and `format`.

    Raises:
        InputError: If the study cannot start or resume in `study_directory`.
        UserCodeError: If any run failed.
    """
    if args.resume:
        load_study_to_resume(study_directory)
    result = run_study(
        study,
        study_directory,
        workers=args.workers,
        scheduler=args.scheduler,
        allow_code_change=args.allow_code_change,
        progress=not args.json,
    )
    if result.finished:
        show_report(study_directory, args)
    if result.failures:
        run_name, failure = next(iter(result.failures.items()))
        summary = f"{len(result.failures)} of {study.size} runs failed, as listed in {study_directory / FAILURES_FILE}"
        raise UserCodeError(f"{summary}. {run_name}: {failure}", failure.frames)


def show_report(directory: Path, args: argparse.Namespace) -> None:
    """Write the report on `directory`, and print its main tables, or all of them if `args.json` is set."""
    from evolution.studies.report import write_report

    report = write_report(directory, format=args.format, workers=args.workers, progress=not args.json)
    if args.json:
        print_json({"out": str(directory), "report": str(report.page), **report.tables})
    else:
        print(f"{report}\nOpen {quote_path(report.page)} in a browser for the figures and tests.")
