"""Execute a study's runs, in processes on this machine or on a Dask cluster. A failure affects only its run."""

import multiprocessing
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from evolution.runs.directory import CHECKPOINT_FILE
from evolution.runs.provenance import record_segment
from evolution.runs.settings_files import SETTINGS_FILE
from evolution.studies.code_changes import StudyCode
from evolution.studies.jobs import Job, convert_to_condition
from pacman_env.utils.directories import list_content
from pacman_env.utils.errors import InputError, UserCodeError, format_error, wrap_user_errors
from pacman_env.utils.files import write_file
from pacman_env.utils.plugins import PluginPayload, make_plugin_payload
from pacman_env.utils.workers import Executor, WorkerDiedError, WorkerPool, wait_for_result

_HEARTBEAT_SECONDS = 1

type _Files = dict[str, bytes]  # the content of each file, by its POSIX path within a run's directory


class Failure(str):
    """Why a run failed, in one line. `frames` is the part of the traceback that is in the user's code."""

    frames = ""


class ScheduledRun(NamedTuple):
    """A run of a study, with its condition's name and its directory."""

    condition_name: str
    job: Job
    directory: Path


class StatusUpdate(NamedTuple):
    """The runs that ended since the last update, by directory, and the running ones whose logs are on this machine."""

    ended: dict[Path, Failure | None]
    running: list[ScheduledRun]


def execute_locally(runs: Sequence[ScheduledRun], code: StudyCode, core_count: int) -> Generator[StatusUpdate]:
    """Execute runs in worker processes. Each core has a separate pool, because a dead process breaks its pool.

    Args:
        runs: The runs, in the order in which they start.
        code: The fingerprints. A run fails without starting if its modules have changed since.
        core_count: The number of cores to divide among the runs.

    Yields:
        An update whenever a run ends, and at least once a second.
    """
    pending = deque(runs)
    pool_count = min(core_count, len(runs))
    running: dict[Future[Failure | None], tuple[ScheduledRun, Executor]] = {}
    with ExitStack() as stack:
        idle_pools: list[Executor] = [stack.enter_context(WorkerPool(1, processes=True)) for _ in range(pool_count)]
        while pending or running:
            ended: dict[Path, Failure | None] = {}
            while pending and idle_pools:
                run = pending.popleft()
                try:
                    code.validate_unchanged(run.condition_name)
                except InputError as error:
                    ended[run.directory] = Failure(format_error(error))
                    continue
                pool = idle_pools.pop()
                future = pool.submit(_execute_job, run.job, run.directory, core_count // pool_count)
                running[future] = (run, pool)
            for future in wait(running, _HEARTBEAT_SECONDS, FIRST_COMPLETED).done:
                run, pool = running.pop(future)
                ended[run.directory] = _wait_for_failure(future)
                if ended[run.directory]:
                    pool.close()  # the next run gets a new process
                idle_pools.append(pool)
            yield StatusUpdate(ended, [run for run, _ in running.values()])


def execute_remotely(
    runs: Sequence[ScheduledRun], code: StudyCode, packages: Sequence[str], executor: Executor
) -> Generator[StatusUpdate]:
    """Execute runs on workers that share no file system with this process, sending each run's files both ways.

    Args:
        runs: The runs.
        code: The fingerprints to record in each run's provenance.
        packages: The distributions whose versions to record there.
        executor: The cluster.

    Yields:
        An update whenever a run ends.
    """
    plugins = make_plugin_payload(remote=[convert_to_condition(run.job.settings) for run in runs])
    submitted: dict[Future[tuple[Failure | None, _Files]], tuple[ScheduledRun, set[str]]] = {}
    completed = SimpleQueue[Future[tuple[Failure | None, _Files]]]()
    for run in runs:
        files = _read_files(run.directory)
        future = executor.submit(_execute_in_temporary_directory, run.job, files, plugins)
        submitted[future] = (run, set(files))
        future.add_done_callback(completed.put)
    while submitted:
        future = completed.get()
        run, sent_names = submitted.pop(future)
        try:
            failure, files = wait_for_result(future)
            if not failure:
                _write_files(files, run.directory, run.job.last_file, outdated_names=sent_names - files.keys())
                _record_sent_code(run, code, packages)
        except CancelledError:
            raise
        except Exception as error:
            failure = Failure(format_error(error))
        yield StatusUpdate({run.directory: failure}, [])


def _record_sent_code(run: ScheduledRun, code: StudyCode, packages: Sequence[str]) -> None:
    """A remote worker receives the code without its files, so it cannot compute the fingerprint."""
    if fingerprint := code.fingerprints[run.condition_name]:
        budget = getattr(run.job.settings, run.job.budget[0])
        record_segment(run.directory, fingerprint, start=budget, allow_code_change=True, packages=packages)


def _execute_job(job: Job, run_directory: Path, workers: int, plugins: PluginPayload | None = None) -> Failure | None:
    if plugins:
        plugins.receive()
    try:
        with wrap_user_errors(""):
            job.execute(run_directory, workers)
    except (UserCodeError, MemoryError) as error:
        failure = Failure(format_error(error).removeprefix(": "))
        failure.frames = getattr(error, "frames", "")
        return failure
    return None


def _wait_for_failure(future: Future[Failure | None]) -> Failure | None:
    try:
        return wait_for_result(future)
    except WorkerDiedError:
        return Failure("its process died, perhaps in a crash or from lack of memory")


def _execute_in_temporary_directory(job: Job, files: _Files, plugins: PluginPayload) -> tuple[Failure | None, _Files]:
    """Use a child process: neat-python draws from the global generator, and so do a Dask worker's threads."""
    multiprocessing.current_process().daemon = False  # a daemon process cannot have children
    with tempfile.TemporaryDirectory() as temporary_name, WorkerPool(1, processes=True) as pool:
        run_directory = Path(temporary_name)
        _write_files(files, run_directory, job.last_file)
        failure = _wait_for_failure(pool.submit(_execute_job, job, run_directory, 1, plugins))
        return failure, {} if failure else _read_files(run_directory)


def _read_files(run_directory: Path) -> _Files:
    paths = (path for path in list_content(run_directory, "**/*") if path.is_file())
    return {path.relative_to(run_directory).as_posix(): path.read_bytes() for path in paths}


def _write_files(
    files: Mapping[str, bytes], run_directory: Path, last_file: str, outdated_names: Iterable[str] = ()
) -> None:
    """Write in an order that leaves a resumable run after any interruption."""
    for name in (last_file, *outdated_names):
        (run_directory / name).unlink(missing_ok=True)
    write_order = {SETTINGS_FILE: 0, CHECKPOINT_FILE: 1, last_file: 3}
    for name in sorted(files, key=lambda name: write_order.get(name, 2)):
        write_file(run_directory / name, files[name])
