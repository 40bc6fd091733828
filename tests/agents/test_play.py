"""The command `agents.play`."""

import sys

import pytest

from pacman_env.directions import Direction
from replays.playback import open_replay
from tests.helpers.commands import ROOT, run_in_process
from tests.helpers.window import needs_xvfb, start_window_command


@needs_xvfb
def test_game_played_with_real_keys_verifies_with_same_score(tmp_path, capsys):
    path = tmp_path / "game.replay"
    with start_window_command("agents.play", "--seed", 1, "--record", path) as (process, run_xdotool):
        run_xdotool("key", "Right", "sleep", "1.2", "key", "w", "sleep", "1.2", "key", "Escape")
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 0, stderr
    playback = open_replay(path)
    score = playback.replay.score
    assert set(playback.moves) == {Direction.RIGHT, Direction.UP}
    assert score >= 30
    assert f"and {score} points" in stdout
    assert run_in_process("replays.verify", path) is None
    assert f"score {score}" in capsys.readouterr().out


@pytest.mark.slow
@needs_xvfb
def test_ghost_is_controlled_with_real_keys_against_python_agent(tmp_path):
    path = tmp_path / "game.replay"
    flags = ("--as", "BLINKY", "--against", ROOT / "docs/examples/pathfinder.py", "--ghosts", "random")
    with start_window_command("agents.play", *flags, "--record", path) as (process, run_xdotool):
        run_xdotool("key", "Left", "sleep", "2.5", "key", "Escape")
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 0, stderr
    playback = open_replay(path)
    assert set(playback.ghost_actions) == {0, Direction.LEFT + 1}
    assert "Blinky by keyboard" in playback.replay.player


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_missing_display_is_reported(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run_in_process("agents.play")


def test_existing_recording_is_not_overwritten(tmp_path):
    path = tmp_path / "game.replay"
    path.write_bytes(b"original")
    assert "already exists" in run_in_process("agents.play", "--record", path)
    assert path.read_bytes() == b"original"
