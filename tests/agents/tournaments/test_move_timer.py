"""The time that an entry is charged for a move."""

import re
import subprocess
import sys

import psutil
import pytest

from agents import run_tournament
from agents.tournaments.move_timer import Usage, compute_charge
from tests.helpers.tournaments import EAT_PILLS, index_by_name, read_log, write_modules

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports the wait for a core")


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        pytest.param(Usage(1.0, main_cpu=0.02, queued=0.98), 0.02, id="busy machine"),
        pytest.param(Usage(1.0, main_cpu=0.02), 0.02, id="busy virtual machine host"),
        pytest.param(Usage(1.0, queued=0.97, block_count=1), 0.03, id="short wait on a busy machine"),
        pytest.param(Usage(1.0, block_count=1), 1.0, id="long wait"),
        pytest.param(Usage(1.0, main_cpu=0.01, concurrent_cpu=0.02, block_count=1), 0.03, id="pool on a busy machine"),
        pytest.param(Usage(0.03, concurrent_cpu=0.06, block_count=1), 0.06, id="pool on two idle cores"),
        pytest.param(Usage(1.0, concurrent_cpu=0.02, slept=0.5, block_count=2), 0.52, id="pool and sleep"),
    ],
)
def test_entry_is_charged_only_for_its_own_time(after, expected):
    assert compute_charge(Usage(0.0), after, start_time=0.0) == pytest.approx(expected)


@pytest.mark.slow
def test_late_move_keeps_the_direction_and_importing_or_compiling_is_exempt(tmp_path):
    slow = """import threading, time
def act(view):
    if view.time == 0: return 1
    if view.time < 5: time.sleep(0.1); return 3
    if view.time < 9: threading.Event().wait(0.3); return 3
    return eat(view)"""
    steady = "def act(view): return 1 if view.time < 9 else eat(view)"
    lazy = """import numba, time
time.sleep(0.5)
double = numba.njit(lambda value: 2 * value)
def act(view):
    if view.time == 0: time.sleep(0.3)
    if view.time == 20: double(1)
    if view.time == 40: import slow_import
    return 1 if view.time < 9 else eat(view)"""
    entries = write_modules(tmp_path / "class", slow=EAT_PILLS + slow, steady=EAT_PILLS + steady, lazy=EAT_PILLS + lazy)
    write_modules(entries, slow_import="import time\ntime.sleep(0.2)")
    standings = index_by_name(run_tournament(entries, tmp_path / "board", games=2).agents)
    assert {name: standing.late_moves for name, standing in standings.items()} == {"slow": 16, "steady": 0, "lazy": 0}
    assert standings["slow"].scores == standings["steady"].scores == standings["lazy"].scores


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    "statement",
    [
        "compute(seconds)",
        "pool.submit(compute, seconds).result()",
        "with ThreadPoolExecutor(3) as new_pool: list(new_pool.map(compute, 3 * [seconds / 3]))",
    ],
    ids=["main thread", "thread pool", "thread pool per move"],
)
def test_under_load_only_moves_that_compute_too_long_are_late(statement, tmp_path):
    core = min(psutil.Process().cpu_affinity())
    pin_to_core = f"import os, time\nos.sched_setaffinity(0, [{core}])\n"
    source = f"""from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
def act(view):
    if view.time == 0: os.nice(5); act.start_time = time.time(); return eat(view)
    if view.time == 12: print(time.time() - act.start_time)
    seconds = 0.015 if view.time < 12 else 0.06
    {statement}
    if view.time == 14: raise SystemExit
    return eat(view)"""
    entries = write_modules(tmp_path / "class", searcher=pin_to_core + EAT_PILLS + source)
    with subprocess.Popen([sys.executable, "-c", f"{pin_to_core}while True: pass"]) as load:
        try:
            (standing,) = run_tournament(entries, tmp_path / "board", games=1).agents
        finally:
            load.kill()
    wall_seconds = float(re.search(r"^\d+\.\d+", read_log(tmp_path / "board", standing), re.MULTILINE)[0])
    assert wall_seconds > 11 * 0.02  # the load did delay the first moves
    assert standing.late_moves == 2  # those of ticks 12 and 13
    assert standing.faults == {"exit": 1}
