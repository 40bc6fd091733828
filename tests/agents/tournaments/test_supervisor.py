"""Faults of an entry's process, and failures of the host."""

import re

import psutil
import pytest

from agents import run_tournament
from agents.tournaments.formats import Fault
from agents.tournaments.supervisor import describe_exit
from pacman_env.utils.supervisor import ProcessExit
from tests.helpers.commands import (
    posix_only,
    run_in_process,
    write_sitecustomize,
)
from tests.helpers.tournaments import EAT_PILLS, FAULTY_AGENT, index_by_name, read_csv, read_log, write_modules

# A Windows console's streams fail once their descriptors refer to a file.
CONSOLE_STREAMS = """
import io, sys
class Console(io.RawIOBase):
    def writable(self): return True
    def write(self, data): raise OSError(9, "The handle is invalid")
sys.stdout = sys.stderr = io.TextIOWrapper(io.BufferedWriter(Console()))
"""
NO_STREAMS = "import sys\nsys.stdin = sys.stdout = sys.stderr = None"
STACK = 'Stack (most recent call first):\n  File "\\u0141ukasz.py", line 3 in act\n'


@pytest.mark.parametrize(
    ("code", "heading", "expected"),
    [
        (0xC0000005, "Windows fatal exception: access violation", "access violation (0xC0000005)"),
        (0xC0000135, "", "Windows exception (0xC0000135)"),
        (3, "Fatal Python error: Aborted", "Aborted"),
    ],
)
def test_windows_crash_is_reported_with_its_stack(code, heading, expected):
    fault = describe_exit(ProcessExit(code, f"{heading}\n\n{STACK}"))
    frames = '  File "Łukasz.py", line 3, in act\n'
    assert fault == Fault(category="crash", message=f"its process died: {expected}", frames=frames)


def test_ordinary_exit_code_is_not_a_crash():
    assert describe_exit(ProcessExit(3)) == Fault(category="exit", message="it ended its process with code 3")


@pytest.mark.slow
def test_entry_that_exits_crashes_or_exhausts_memory_plays_the_next_game(tmp_path, monkeypatch):
    (tmp_path / "count").write_text("." * 6, encoding="utf-8")
    monkeypatch.setenv("GAMES", str(tmp_path / "count"))
    entries = write_modules(
        tmp_path / "class", helper=EAT_PILLS, faulty=FAULTY_AGENT, stuck="def act(_):\n    while True: pass"
    )
    write_modules(entries, frozen="def act(_): 0\nwhile True: pass", quitter="def act(_): 0\nexit()")
    board = run_tournament(entries, tmp_path / "board", games=5, megabytes=600, hang_seconds=1.5, startup_seconds=2)
    faults = [row["fault"] for row in read_csv(tmp_path / "board/games.csv") if row["agent"] == "faulty"]
    assert faults == ["exit", "crash", "memory", "error", ""]
    standings = index_by_name(board.agents)
    assert 'File "faulty.py", line 18, in act\nCrash' in read_log(tmp_path / "board", standings["faulty"])
    assert standings["stuck"].faults == {"hang": 5}
    assert standings["stuck"].mean_score == 0
    assert standings["frozen"].faults == standings["quitter"].faults == {"not loaded": 1}
    children = psutil.Process().children(recursive=True)
    assert not [child for child in children if "popen_loky" in " ".join(child.cmdline())]


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement",
    [
        "raise OSError(errno.ENOSPC, 'No space left on device')",
        pytest.param(
            "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
            "    with contextlib.suppress(OSError): print('x' * 100)",
            marks=posix_only,
        ),
    ],
    ids=["its own file", "its output"],
)
def test_full_disk_stops_the_tournament_and_stores_no_match(statement, tmp_path):
    entries = write_modules(
        tmp_path / "class", verbose=f"import contextlib, errno\ndef act(_):\n    {statement}\n    return 0"
    )
    error = run_in_process("agents.tournament", entries, "--games", 1, "--out", tmp_path / "board")
    assert re.match(r"error: cannot play verbose: (No space left on device|File too large).*not counted against", error)
    assert [path.name for path in (tmp_path / "board").iterdir()] == ["tournament.json"]


@pytest.mark.slow
def test_process_that_dies_before_loading_the_entry_stores_no_match(tmp_path, monkeypatch):
    code = """import os, sys
if "popen_loky" in " ".join(sys.orig_argv):
    sys.addaudithook(lambda event, _: event == "mmap.__new__" and os._exit(7))"""
    monkeypatch.setenv("PYTHONPATH", write_sitecustomize(tmp_path, code)["PYTHONPATH"])
    with pytest.raises(OSError, match=r"cannot play starter: its process failed before loading it .*code 7"):
        run_tournament("starter", tmp_path / "board", games=1)
    assert not list(tmp_path.glob("board/matches/*"))


@pytest.mark.slow
def test_maze_pool_tables_do_not_count_toward_the_memory_limit(tmp_path):
    source = """import psutil
allocation = b"x" * (370_000_000 - psutil.Process().memory_info().rss)
def act(_):
    print(psutil.Process().memory_info().rss // 1_000_000)
    raise ValueError"""
    entries = write_modules(tmp_path / "class", brief=source)
    (brief,) = run_tournament(entries, tmp_path / "board", games=100, megabytes=400, mazes="random:0-999").agents
    assert brief.faults == {"error": 100}
    assert max(map(int, re.findall(r"^\d+$", read_log(tmp_path / "board", brief), re.MULTILINE))) > 400


@pytest.mark.slow
@pytest.mark.parametrize("streams", [CONSOLE_STREAMS, NO_STREAMS], ids=["Windows console", "pythonw"])
def test_entry_can_print_with_any_initial_standard_streams(streams, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", write_sitecustomize(tmp_path, streams)["PYTHONPATH"])
    entries = write_modules(tmp_path / "class", verbose="def act(_):\n    print('myślę')\n    return 3")
    (verbose,) = run_tournament(entries, tmp_path / "board", games=1).agents
    assert not verbose.faults
    assert "myślę\n" in read_log(tmp_path / "board", verbose)
