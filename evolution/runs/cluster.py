"""The executor for a Dask cluster. Its workers must have this machine's versions, so that results are identical."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import cloudpickle

import evolution
from pacman_env.utils.commands import PROGRAM
from pacman_env.utils.errors import PACKAGES, InputError, format_error, require_extra
from pacman_env.utils.pickling import dumps
from pacman_env.utils.plugins import pickle_user_modules_by_value
from pacman_env.utils.provenance import RESULT_LIBRARIES, get_package_versions
from pacman_env.utils.workers import WorkerDiedError, split_evenly

_CONNECT_TIMEOUT_SECONDS = 10
_TASKS_PER_THREAD = 2  # each Dask task has milliseconds of overhead, so jobs are batched


class ClusterExecutor:
    """An `Executor` whose jobs run on a Dask cluster. User modules are pickled by value with each task.

    Args:
        client: A connected `distributed.Client`.
        required_versions: The version of each distribution that a worker must have.
    """

    def __init__(self, client: Any, required_versions: Mapping[str, str]) -> None:
        self._client = client
        self._required_versions = required_versions
        self._submitted_count = 0

    @property
    def count(self) -> int:
        """The number of threads in the cluster, and at least 1."""
        return max(1, sum(self._client.nthreads().values()))

    def map[Job, Result](self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Return `function(job)` for each of `jobs`, in order."""
        pending = list(jobs)
        slices = split_evenly(len(pending), _TASKS_PER_THREAD * self.count)
        tasks = [self._submit_task(_run_jobs, function, pending[job_slice]) for job_slice in slices]
        with _translate_killed_worker():
            return chain.from_iterable(self._client.gather(tasks))

    def submit[Result](self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Start `function(*arguments)`, and return a future for `wait_for_result`. Jobs start in submission order."""
        future: Future[Result] = Future()
        task = self._submit_task(function, *arguments)

        def copy_outcome(_finished_task: Any) -> None:
            try:
                with _translate_killed_worker():
                    future.set_result(task.result())  # the closure keeps `task` alive; Dask cancels a dropped one
            except Exception as error:
                future.set_exception(error)
            task.release()

        task.add_done_callback(copy_outcome)
        return future

    def close(self) -> None:
        """Disconnect, which cancels the unfinished jobs."""
        self._client.close()

    def _submit_task(self, function: Callable[..., Any], *arguments: object) -> Any:
        self._submitted_count += 1
        with pickle_user_modules_by_value():
            task = dumps((function, arguments))
        priority = -self._submitted_count
        return self._client.submit(_run_task, self._required_versions, task, pure=False, priority=priority)


@contextmanager
def connect_cluster(address: str, packages: Iterable[str] = ()) -> Iterator[ClusterExecutor]:
    """Connect to a Dask scheduler for the duration of the block.

    Args:
        address: The scheduler's address, such as `tcp://host:8786`.
        packages: Distributions whose versions must match on each worker, besides this project and its main libraries.

    Yields:
        The executor.

    Raises:
        InputError: If the scheduler does not answer or disconnects, or if a worker has different versions.
    """
    with require_extra():
        from distributed import Client
        from distributed.comm import parse_address
        from distributed.comm.registry import get_backend

    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # their tracebacks would hide the one-line error
    try:
        get_backend(parse_address(address)[0])  # with an unknown scheme, the client would hang while closing
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            required_versions = _get_versions(*RESULT_LIBRARIES, *packages)
            _check_workers(client, required_versions)
            yield ClusterExecutor(client, required_versions)
        except CancelledError:
            raise InputError(
                f"the scheduler at {address} has disconnected; the saved progress can be resumed"
            ) from None


@contextmanager
def _translate_killed_worker() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise WorkerDiedError("a Dask worker process died, perhaps in a crash or from lack of memory") from error


def _run_jobs[Job, Result](function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    return [function(job) for job in jobs]


def _run_task(required_versions: Mapping[str, str], task: bytes) -> Any:
    """Run a pickled task on a worker, which may have joined after `_check_workers`."""
    _require_versions(required_versions, _get_versions(*required_versions), "a worker")
    function, arguments = cloudpickle.loads(task)
    return function(*arguments)


def _check_workers(client: Any, required_versions: Mapping[str, str]) -> None:
    def get_worker_versions() -> Any:  # pickled by value, so a worker that lacks this module can still respond
        from importlib import import_module

        return import_module("evolution.runs.cluster")._get_versions(*required_versions)

    for address, response in client.run(get_worker_versions, on_error="return").items():
        if isinstance(response, Exception):
            raise InputError(f"the worker {address} lacks this version of {PROGRAM} ({format_error(response)})")
        _require_versions(required_versions, response, f"the worker {address}")


def _require_versions(required: Mapping[str, str], actual: Mapping[str, str], worker_name: str) -> None:
    for name, version in required.items():
        if actual[name] != version:
            raise InputError(
                f"{worker_name} has {name} {actual[name]} and this machine {version}, so results would differ"
            )


@cache
def _get_versions(*packages: str) -> dict[str, str]:
    """Identify this project by a checksum of its sources, because an edited copy keeps its version number."""
    root = Path(evolution.__file__).parents[1]
    sources = sorted(path.read_text("utf-8") for package in PACKAGES for path in (root / package).rglob("*.py"))
    checksum = hashlib.sha256("".join(sources).encode()).hexdigest()[:8]
    return get_package_versions(packages) | {PROGRAM: f"with the checksum {checksum}"}
