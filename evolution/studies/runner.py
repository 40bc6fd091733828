"""Run the unfinished runs of a study, and report their progress and failures."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from evolution.runs.cluster import connect_cluster
from evolution.studies.code_changes import StudyCode
from evolution.studies.execution import Failure, ScheduledRun, StatusUpdate, execute_locally, execute_remotely
from evolution.studies.formats import FAILURES_FILE, REPORT_DIRECTORY
from evolution.studies.grid import Study, reuse_condition_names, saved_study
from evolution.studies.jobs import has_results, is_pending, list_packages, make_job, read_progress
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.directories import claim_output_directory, list_content
from pacman_env.utils.files import AnyPath, write_csv
from pacman_env.utils.plugins import require_trusted
from pacman_env.utils.workers import resolve_worker_count


class StudyResult(NamedTuple):
    """The result of `run_study`.

    Attributes:
        finished: The number of finished runs.
        failures: Why each other run failed, by its directory within the study.
    """

    finished: int
    failures: dict[str, Failure]


def run_study(
    study: Study,
    out: AnyPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    allow_code_change: bool = False,
    progress: bool = False,
) -> StudyResult:
    """Run those runs of a study that are not finished.

    A failed run does not stop the others. The results do not depend on where the study runs or how often it is stopped.

        run_study(make_study(seeds=3, generations=5, grid={"method": ["1M", "2M"]}), "runs/modules")

    Args:
        study: The study, from `make_study`, `load_study` or `saved_study`.
        out: The study's directory: new, empty, or that of a study to continue.
        workers: The number of cores to use, with one run per core. The default is all of them.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
        allow_code_change: Whether to continue although the code of a condition that has results was edited. The
            change is recorded in `provenance.json`.
        progress: Whether to show a progress bar.

    Returns:
        The number of finished runs, and the failures.

    Raises:
        InputError: If `out` has other content, or results of other settings or other code; if the study refers to
            code that is not trusted; or if the cluster cannot be used. No run starts in these cases.
    """
    study_directory = Path(out)
    core_count = resolve_worker_count(workers)
    study = msgspec.structs.replace(study, conditions=require_trusted(study.conditions))
    packages = list_packages(study.conditions.values())

    def is_study_directory(directory: Path) -> bool:
        names = {path.name for path in list_content(directory)}
        return names <= {*study.conditions, REPORT_DIRECTORY} or saved_study(directory) is not None

    with (
        connect_cluster(scheduler, packages) if scheduler else nullcontext() as cluster,
        claim_output_directory(study_directory, "a study", accepts_content=is_study_directory),
    ):
        if previous_study := saved_study(study_directory):
            study = reuse_condition_names(study, previous_study)
        runs = [
            ScheduledRun(name, make_job(study.conditions[name], seed), run_directory)
            for name, seed, run_directory in study.iter_runs(study_directory)
        ]
        pending = [run for run in runs if is_pending(run.job, run.directory)]
        started_conditions = {run.condition_name for run in runs if has_results(run.job, run.directory)}
        code = StudyCode(study.conditions, study_directory)
        code.validate_recorded(started_conditions, allow_code_change)
        study.save(study_directory)
        code.record(len(runs) - len(pending), packages)
        (study_directory / FAILURES_FILE).unlink(missing_ok=True)
        if cluster:
            updates = execute_remotely(pending, code, packages, cluster)
        else:
            updates = execute_locally(pending, code, core_count)
        with closing(updates):
            failures = _track_progress(updates, pending, len(runs), study_directory, progress)
    return StudyResult(len(runs) - len(failures), failures)


def _track_progress(
    updates: Iterator[StatusUpdate], pending: Sequence[ScheduledRun], run_count: int, study_directory: Path, show: bool
) -> dict[str, Failure]:
    """Return the failures. A running run counts by its fraction done, so the time left is known before any ends."""
    failures: dict[str, Failure] = {}
    fractions = {run.directory: read_progress(run.job, run.directory) for run in pending}

    def count_done() -> float:
        return run_count - len(pending) + sum(fractions.values())

    with make_progress_bar(run_count, "runs", initial=count_done(), show=show, fractional=True) as progress_bar:
        for update in updates:
            for run in update.running if show else ():
                fractions[run.directory] = max(fractions[run.directory], read_progress(run.job, run.directory))
            for run_directory, failure in update.ended.items():
                fractions[run_directory] = 1
                if failure:
                    failures[run_directory.relative_to(study_directory).as_posix()] = failure
            if any(update.ended.values()):
                progress_bar.set_postfix_str(f"{len(failures)} failed", refresh=False)
                with suppress(PermissionError):  # on Windows, a spreadsheet has the file open
                    write_csv(study_directory / FAILURES_FILE, ["run", "reason"], sorted(failures.items()))
            progress_bar.update(count_done() - progress_bar.n)
    return dict(sorted(failures.items()))
