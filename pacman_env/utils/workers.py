"""Run jobs on threads or processes. Results are in job order, so they do not depend on the worker count."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import Any, Protocol, Self

from pacman_env.utils.commands import BrokenPipeSafeStream, use_utf8_streams
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.utils.plugins import PluginPayload, make_plugin_payload
from pacman_env.utils.processes import block_sigint, defer_interrupts, start_parent_watchdog

MAX_WORKERS = 1_024
WORKERS_HELP = "the number of cores to use (default: all); results do not depend on it"


class WorkerDiedError(InputError):
    """A worker process ended before its job finished."""


class Executor(Protocol):
    """Runs jobs: in the caller, on threads or on processes (`WorkerPool`), or on a Dask cluster (`ClusterExecutor`).

    Every executor raises `WorkerDiedError` for a job whose process ended, and otherwise the job's own exception.
    """

    @property
    def count(self) -> int:
        """The number of jobs that can run at the same time."""

    def map[Job, Result](self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Return `function(job)` for each of `jobs`, in order."""

    def submit[Result](self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Start `function(*arguments)`, and return a future for `wait_for_result`. Jobs start in submission order."""

    def close(self) -> None:
        """Release the workers, and cancel the unfinished jobs."""


def resolve_worker_count(requested_count: int | None) -> int:
    """Validate a worker count, or determine the default.

    Args:
        requested_count: The count, or None for all cores that the affinity mask and a container's CPU quota allow.

    Returns:
        The number of workers.

    Raises:
        InputError: If `requested_count` is not an integer from 1 to `MAX_WORKERS`.
    """
    if requested_count is None:
        from loky import cpu_count

        return min(cpu_count(), MAX_WORKERS)
    return validate_integer(requested_count, 1, MAX_WORKERS, "workers")


def split_evenly(length: int, max_slice_count: int) -> list[slice]:
    """Split `range(length)` into at most `max_slice_count` consecutive slices, whose sizes differ by at most 1."""
    slice_count = max(1, min(max_slice_count, length))
    boundaries = [length * index // slice_count for index in range(slice_count + 1)]
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


class WorkerPool:
    """An `Executor` with threads, for kernels that release the GIL, or with processes, for Python code.

    The workers start at the first job. A copy of the pool, or the pool in a forked process, starts new workers.
    Jobs are sent to processes with cloudpickle, so they may contain lambdas and a notebook's classes. References to
    plug-ins resolve in a worker as they do in the caller.

        with WorkerPool(4) as pool:
            squares = list(pool.map(lambda value: value**2, range(100)))

    Args:
        count: The number of workers, as in `resolve_worker_count`.
        processes: Whether the workers are processes.

    Raises:
        InputError: If `count` is invalid.
    """

    def __init__(self, count: int | None = None, *, processes: bool = False) -> None:
        self.count = resolve_worker_count(count)
        self.processes = processes
        self._executor: Any = None
        self._owner_pid: int | None = None  # of the process that started the executor
        self._pending_futures: set[Future[Any]] = set()

    def map[Job, Result](self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Return `function(job)` for each of `jobs`, in order. If `count` is 1, the jobs run in the calling thread."""
        if self.count == 1:
            return map(function, jobs)
        if not self.processes:
            return self._ensure_executor().map(function, jobs)
        futures = deque(self.submit(function, job) for job in jobs)
        return (wait_for_result(futures.popleft()) for _ in range(len(futures)))

    def for_each[Job](self, function: Callable[[Job], object], jobs: Iterable[Job]) -> None:
        """Call `function(job)` for each of `jobs`, on a thread pool and the calling thread.

        The threads pop jobs from a shared queue, which has much less overhead than one future per job.

        Raises:
            Exception: The exception of the failed job that has the lowest index. No job starts after a failure.
        """
        pending_jobs = deque(enumerate(jobs))
        errors_by_index: dict[int, Exception] = {}

        def run_pending_jobs() -> None:
            with suppress(IndexError):  # the queue is empty
                while not errors_by_index:
                    index, job = pending_jobs.popleft()
                    try:
                        function(job)
                    except Exception as error:
                        errors_by_index[index] = error

        thread_count = min(self.count, len(pending_jobs))
        try:
            futures = [self._ensure_executor().submit(run_pending_jobs) for _ in range(thread_count - 1)]
            run_pending_jobs()
        finally:
            pending_jobs.clear()
        for future in futures:
            future.result()
        if errors_by_index:
            raise errors_by_index[min(errors_by_index)]

    def submit[Result](self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Start `function(*arguments)` on a worker, even if `count` is 1, and return a future for `wait_for_result`."""
        with ExitStack() as stack:
            stack.enter_context(_translate_executor_errors())
            stack.enter_context(defer_interrupts())  # `close` would wait for a job that is not in `_pending_futures`
            if self.processes and self._owner_pid != os.getpid():
                stack.enter_context(block_sigint())
            future = self._ensure_executor().submit(function, *arguments)
            self._pending_futures.add(future)
        future.add_done_callback(self._pending_futures.discard)
        return future

    def close(self) -> None:
        """Stop the workers, and cancel the unfinished jobs."""
        if self._owner_pid == os.getpid():
            if self.processes:
                is_idle = all(future.done() for future in list(self._pending_futures))
                self._executor.shutdown(kill_workers=not is_idle)
            else:
                self._executor.shutdown(cancel_futures=True)
        self._executor = None
        self._owner_pid = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        unstarted_pool = type(self)(self.count, processes=self.processes)
        return vars(unstarted_pool)

    def _ensure_executor(self) -> Any:
        if self._owner_pid != os.getpid():  # a fork copies the executor, but not its threads
            self._executor = _make_process_pool(self.count) if self.processes else ThreadPoolExecutor(self.count)
            self._owner_pid = os.getpid()
        return self._executor


def wait_for_result[Result](future: Future[Result]) -> Result:
    """Wait for a job, and return its result or raise its exception.

    Args:
        future: The result of an executor's `submit`.

    Raises:
        WorkerDiedError: If the worker process ended.
        InputError: If the job or its result cannot be unpickled.
    """
    with _translate_executor_errors():
        return future.result()


@contextmanager
def _translate_executor_errors() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        if "un-serialize" in str(error):
            cause = str(error.__cause__).strip('"\n ').splitlines()[-1]
            raise InputError(f"a job or its result cannot be sent between processes: {cause}") from error
        raise WorkerDiedError("a worker process died, perhaps in a crash or from lack of memory") from error


def _make_process_pool(count: int) -> Any:
    from loky import ProcessPoolExecutor

    env = {
        # By default loky prints the stack of a crash.
        "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", ""),
        # By default loky treats a loaded model as a memory leak, and restarts the worker.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    }
    initializer_arguments = (os.getpid(), make_plugin_payload())
    return ProcessPoolExecutor(count, initializer=_initialize_worker, initargs=initializer_arguments, env=env)


def _initialize_worker(parent_pid: int, plugins: PluginPayload) -> None:
    start_parent_watchdog(parent_pid)
    use_utf8_streams()
    sys.stdout = BrokenPipeSafeStream(sys.stdout)
    sys.stderr = BrokenPipeSafeStream(sys.stderr)
    plugins.receive()
