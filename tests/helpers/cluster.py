"""A real Dask scheduler and two worker processes on the loopback interface, each in a separate directory."""

import json
import subprocess
import sys

import pytest

from tests.helpers.commands import enable_eager_checkpoints, make_environment, wait_until

_LOOPBACK_FLAGS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def connect_client(address):
    from distributed import Client

    return Client(address, set_as_default=False)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and each worker's process and temporary directory."""
    processes = []

    def start_dask(*arguments):
        directory = tmp_path_factory.mktemp("dask")
        command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK_FLAGS]
        environment = make_environment(TMPDIR=str(directory), **enable_eager_checkpoints(directory))
        process = subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.DEVNULL)
        processes.append(process)
        return process, directory

    scheduler_file = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
    try:
        start_dask("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        scheduler_info = wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text(encoding="utf-8"))
        address = json.loads(scheduler_info)["address"]
        workers = [start_dask("worker", address, "--nthreads", 1, *flags) for flags in (["--no-nanny"], [])]
        with connect_client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
