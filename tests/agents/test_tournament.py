"""The command `agents.tournament`."""

import json
import re
import shutil
import signal
import sys

import psutil
import pytest

from agents import run_tournament
from replays.playback import open_replay
from tests.helpers.commands import (
    LURING_NETWORK,
    find_code_blocks,
    find_command_lines,
    posix_only,
    run_command,
    run_in_process,
    start_command,
    wait_until,
)
from tests.helpers.tournaments import read_csv, write_modules

MARKUP_NAME = "=1+&lt; & 'é'" if sys.platform == "win32" else "=1+<img src=x onerror=alert(1)> & 'é'"


def test_invalid_input_is_rejected_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_modules(tmp_path / "empty")
    write_modules(tmp_path / "mine", existing="")
    for arguments, expected in [
        (["nobody"], "no agent 'nobody'"),
        (["gone.py:act"], "there is no file gone.py"),
        (["empty"], "there are no agents"),
        (["starter", "--ghosts", "nobody"], "unknown ghost team"),
        (["starter", "--games", "0"], "games"),
        (["starter", "--move-ms", "nan"], "move_ms"),
        (["starter", "--workers", "0"], "workers"),
        (["starter", "--mazes", "gone.txt"], "gone.txt"),
        (["starter", "--out", "mine"], "is not a tournament"),
    ]:
        assert expected in run_in_process("agents.tournament", *arguments)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "existing.py", "mine"]


@pytest.mark.slow
def test_redirected_output_is_utf8_under_a_legacy_code_page(tmp_path):
    shutil.copy(LURING_NETWORK, tmp_path / "Łukasz.json")
    arguments = ("agents.tournament", "Łukasz.json", "--games", 1)
    assert "1  Łukasz" in run_command(*arguments, cwd=tmp_path, PYTHONIOENCODING="cp1252")
    board = json.loads(run_command(*arguments, "--json", cwd=tmp_path, PYTHONIOENCODING="cp1252"))
    assert board["agents"][0]["name"] == "Łukasz"


@pytest.mark.slow
@pytest.mark.parametrize("signal_name", [pytest.param("SIGINT", marks=posix_only), "SIGTERM"])
def test_stopped_tournament_leaves_no_process_and_keeps_its_matches(signal_name, tmp_path):
    slow = "import os, time\ndef act(_):\n    open('pid', 'w').write(f'{os.getpid()}')\n    time.sleep(100)"
    write_modules(tmp_path / "class", slow=slow)
    process = start_command("agents.tournament", "starter", "class", "--games", 2, "--workers", 1, cwd=tmp_path)
    entry = psutil.Process(int(wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_bytes())))
    process.send_signal(getattr(signal, signal_name))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not entry.is_running() or entry.status() == psutil.STATUS_ZOMBIE, 10)
    assert run_tournament("starter", tmp_path / "board", games=2).played == []


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("handler", ["default_int_handler", "SIG_DFL"])
def test_ctrl_c_that_reaches_an_entry_first_is_not_stored_as_its_fault(handler, tmp_path):
    source = f"""import os, signal, time
signal.signal(signal.SIGINT, signal.{handler})
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
def act(_):
    os.system(f"(sleep 0.3; kill -INT {{os.getppid()}}) &")
    signal.raise_signal(signal.SIGINT)"""
    write_modules(tmp_path / "class", interrupted=source)
    process = start_command("agents.tournament", "class", "--games", 1, cwd=tmp_path)
    assert "Stopped." in process.communicate(timeout=120)[1]
    assert not list(tmp_path.glob("board/matches/*"))


@pytest.mark.extra
def test_names_stay_text_in_the_browser_and_in_a_spreadsheet(tmp_path):
    from playwright.sync_api import sync_playwright

    source = "def act(_): raise ValueError('<script>alert(2)</script>')"
    entries = write_modules(tmp_path / "class", **{MARKUP_NAME: source})
    arguments = entries, "starter", "--games", 3, "--out", tmp_path / "board", "--json"
    board = json.loads(run_command("agents.tournament", *arguments))
    assert [standing["name"] for standing in board["agents"]] == ["starter", MARKUP_NAME]
    assert [row["name"] for row in read_csv(tmp_path / "board/leaderboard.csv")] == ["starter", f"'{MARKUP_NAME}"]
    page_copy = shutil.copy(tmp_path / "board/leaderboard.html", tmp_path / "copy.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(page_copy.as_uri())
        assert page.locator("td.name").all_inner_texts() == ["starter", MARKUP_NAME]
        assert page.locator("img, script, link").count() == 0
        assert "<script>" in page.locator("dd").inner_text()
        with page.expect_download() as download:
            page.locator("a").first.click()
        assert open_replay(download.value.path()).replay.score == board["agents"][0]["best_score"]


@pytest.mark.slow
def test_teaching_guide_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = "docs/tutorials/teaching.md"
    for source in find_code_blocks(guide, "python"):
        if name := re.match(r"# (\S+\.py)\n", source):
            (tmp_path / name[1]).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name[1]).write_text(source, encoding="utf-8")
    monkeypatch.setattr("pacman_env.view.window.Window.run", lambda window: window.draw())
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for arguments in find_command_lines(guide):
        game_flags = ["--games", 2] if arguments[0].endswith(("tournament", "evaluate")) else []
        assert run_in_process(*arguments, *game_flags) is None, arguments
    marks = {row["name"]: row for row in read_csv(tmp_path / "marks/leaderboard.csv")}
    assert marks.keys() == {"careful", "careless", "template", "example"}
    assert float(marks["careful"]["mean_score"]) > 0
    assert marks["careful"]["faults"] == "0"
    assert marks["careless"]["faults"] != "0"
    assert [row["name"] for row in read_csv(tmp_path / "ghost-marks/teams.csv") if row["rank"]].count("chasers") == 1
