"""The command `agents.watch`."""

import signal

import pytest

from replays.playback import open_replay
from tests.helpers.commands import run_in_process
from tests.helpers.window import needs_xvfb, start_window_command


@pytest.fixture
def default_sighup_in_children():
    """A child inherits an ignored SIGHUP, as under nohup, but resets a handled one to the default."""
    previous_handler = signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.mark.slow
@needs_xvfb
@pytest.mark.usefixtures("default_sighup_in_children")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGHUP"])
def test_interrupt_or_hangup_saves_recording(signal_name, tmp_path):
    path = tmp_path / "game.replay"
    with start_window_command("agents.watch", "--speed", 4, "--show", "values", "--record", path) as (process, _):
        process.send_signal(signal.Signals[signal_name])
        _, stderr = process.communicate(timeout=60)
    assert "Traceback" not in stderr
    assert open_replay(path).replay.ticks > 0


@pytest.mark.parametrize("speed", ["0", "nan", "fast"])
def test_invalid_speed_is_reported(speed):
    assert f"--speed: expected a number above 0, not '{speed}'" in run_in_process("agents.watch", "--speed", speed)
