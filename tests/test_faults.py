"""Long-running commands that are killed, or whose disk fails."""

import random
import subprocess
import time

import pytest

from tests.helpers.commands import (
    enable_eager_checkpoints,
    posix_only,
    run_command,
    run_failing_command,
    run_in_process,
    start_command,
    write_sitecustomize,
)
from tests.helpers.studies import STUDY, read_results, write_study

# Each lacks the value of its last flag, which is the budget.
TRAIN = ("evolution.train", "--method", "MMD", "--population", 12, "--games", 2, "--generations")
ILLUMINATE = ("evolution.illuminate", "arm", "--cells", 50, "--evaluations")
KILL_COUNT = 20
# Python ignores SIGXFSZ, so a write beyond this limit fails as it would on a full disk.
LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))"


def make_output_flags(run_directory):
    flags = ["--out", run_directory]
    if (run_directory / "settings.toml").exists():
        flags.append("--resume")
    return flags


@pytest.mark.extra
@pytest.mark.parametrize(
    "command", [(*TRAIN, 100), (*ILLUMINATE, 100_000), ("evolution.study",)], ids=["train", "illuminate", "study"]
)
def test_kills_at_random_times_do_not_change_results(command, tmp_path):
    if command == ("evolution.study",):
        command += (write_study(tmp_path, STUDY.replace("generations = 3", "generations = 30")),)
    variables = enable_eager_checkpoints(tmp_path)
    run_command(*command, "--out", tmp_path / "warm-up", **variables)
    start_time = time.perf_counter()
    run_command(*command, "--out", tmp_path / "uninterrupted", **variables)
    duration = time.perf_counter() - start_time
    expected = read_results(tmp_path / "uninterrupted")

    rng = random.Random(0)
    kill_count = 0
    run_directory = tmp_path / "run-0"
    finished_count = 0
    while kill_count < KILL_COUNT:
        process = start_command(*command, *make_output_flags(run_directory), **variables)
        try:
            _, stderr = process.communicate(timeout=rng.uniform(0.1, 1) * duration)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            kill_count += 1
        else:
            assert process.returncode == 0, stderr
            assert read_results(run_directory) == expected
            finished_count += 1
            run_directory = tmp_path / f"run-{finished_count}"
    run_command(*command, *make_output_flags(run_directory))
    assert read_results(run_directory) == expected


@posix_only
@pytest.mark.parametrize(
    ("command", "budget"),
    [(TRAIN, 2), pytest.param(ILLUMINATE, 1_000, marks=pytest.mark.slow)],
    ids=["train", "illuminate"],
)
def test_full_disk_is_one_line_error_and_preserves_checkpoint(command, budget, tmp_path):
    run_directory = tmp_path / "run"
    assert run_in_process(*command, budget, "--out", run_directory) is None
    expected_checkpoint = (run_directory / "checkpoint.zip").read_bytes()
    resume_command = (*command, 2 * budget, "--resume", "--out", run_directory)
    message = run_failing_command(*resume_command, "--json", **write_sitecustomize(tmp_path, LIMIT_FILE_SIZE))
    assert "checkpoint.zip: File too large" in message
    assert (run_directory / "checkpoint.zip").read_bytes() == expected_checkpoint
    assert not list(run_directory.glob(".*partial*"))
    assert run_in_process(*resume_command) is None


@pytest.mark.parametrize("command", [(*TRAIN, 1), (*ILLUMINATE, 100)], ids=["train", "illuminate"])
def test_output_directory_under_file_is_one_line_error(command, tmp_path):
    file = tmp_path / "file"
    file.touch()
    message = run_in_process(*command, "--out", file / "run")
    assert message == f"error: cannot write {file / 'run'}: {file} is not a writable directory"
