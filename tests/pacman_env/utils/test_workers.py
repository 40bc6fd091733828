"""The worker pool."""

import copy
import multiprocessing
import os
import signal
import threading
import time

import psutil
import pytest

from pacman_env.utils import workers
from pacman_env.utils.errors import UserCodeError, wrap_user_errors
from pacman_env.utils.workers import WorkerDiedError, WorkerPool, resolve_worker_count, wait_for_result
from tests.helpers.commands import posix_only


def test_default_count_respects_container_quota(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _core_count: 1)
    assert resolve_worker_count(None) == 1


def test_unpicklable_error_keeps_frames_and_crash_prints_nothing(capfd):
    class UnpicklableError(Exception):
        def __init__(self, message, _required_argument):
            super().__init__(message)

    def fail():
        with wrap_user_errors("my agent"):
            raise UnpicklableError(1, 2)

    with WorkerPool(1, processes=True) as pool:
        with pytest.raises(UserCodeError, match="my agent: UnpicklableError: 1") as error_info:
            wait_for_result(pool.submit(fail))
        assert "in fail" in error_info.value.frames
        with pytest.raises(WorkerDiedError):
            wait_for_result(pool.submit(os.abort))
    assert not capfd.readouterr().err


@pytest.mark.slow
def test_worker_with_large_model_is_not_restarted():
    def load_model():
        os.model = b"w" * 400_000_000
        time.sleep(1.1)  # loky checks for memory leaks once a second

    with WorkerPool(1, processes=True) as pool:
        initial_pid = wait_for_result(pool.submit(os.getpid))
        wait_for_result(pool.submit(load_model))
        assert wait_for_result(pool.submit(os.getpid)) == initial_pid


@posix_only
def test_starting_worker_ignores_sigint_and_close_kills_it(capfd):
    with WorkerPool(1, processes=True) as pool:
        future = pool.submit(os.getpid)
        (worker_pid,) = pool._executor._processes
        while not future.done():
            os.kill(worker_pid, signal.SIGINT)
            time.sleep(0.01)
        assert wait_for_result(future) == worker_pid
        pool.submit(time.sleep, 1_000)
    assert not psutil.pid_exists(worker_pid)
    assert not capfd.readouterr().err


def test_interrupt_during_startup_cancels_first_job(monkeypatch, tmp_path):
    make_process_pool = workers._make_process_pool

    def interrupt_and_make_pool(count):
        signal.raise_signal(signal.SIGINT)
        return make_process_pool(count)

    def run_long_job():
        time.sleep(20)
        (tmp_path / "finished").touch()

    monkeypatch.setattr(workers, "_make_process_pool", interrupt_and_make_pool)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    try:
        with pytest.raises(KeyboardInterrupt), WorkerPool(1, processes=True) as pool:
            pool.submit(run_long_job)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert not (tmp_path / "finished").exists()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_thread_pool_works_after_copy_and_fork():
    with WorkerPool(2) as pool:
        assert list(pool.map(time.sleep, [0.01] * 4)) == [None] * 4
        assert list(copy.deepcopy(pool).map(abs, [-1, -2])) == [1, 2]
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(sum(pool.map(abs, [-1, -2]))))
        child.start()
        child.join(30)
        child.kill()
        assert child.exitcode == 3


@pytest.mark.parametrize("worker_count", [1, 4])
def test_for_each_runs_each_job_once(worker_count):
    finished_jobs = []
    with WorkerPool(worker_count) as pool:
        pool.for_each(finished_jobs.append, range(1_000))
    assert sorted(finished_jobs) == list(range(1_000))


@pytest.mark.parametrize("worker_count", [1, 4])
def test_for_each_raises_error_of_lowest_index(worker_count):
    later_job_failed = threading.Event()

    def fail(index):
        if index == 0 and worker_count > 1:
            later_job_failed.wait(5)
        later_job_failed.set()
        raise IndexError(index)

    with WorkerPool(worker_count) as pool, pytest.raises(IndexError, match=r"^0$"):
        pool.for_each(fail, range(10))
