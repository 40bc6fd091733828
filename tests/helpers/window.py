"""Helpers for tests of the window: synthetic events on SDL's dummy driver, and real key presses under Xvfb."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import pygame
import pytest

from pacman_env.view.window import FRAMES_PER_SECOND
from tests.helpers.commands import start_command, wait_until

_HAS_XVFB = bool(shutil.which("Xvfb") and shutil.which("xdotool"))
needs_xvfb = pytest.mark.skipif(
    sys.platform != "linux" or not (os.environ.get("CI") or _HAS_XVFB), reason="needs Xvfb and xdotool"
)


@pytest.fixture
def dummy_display(monkeypatch):
    """Open the test's windows off screen."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield
    pygame.display.quit()


def press_keys(window, *key_names, seconds=0.0):
    """Send a press and a release of each key, advance the window's time by `seconds`, and return the frame's bytes."""
    for key_name in key_names:
        for event_type in (pygame.KEYDOWN, pygame.KEYUP):
            window.handle_event(pygame.event.Event(event_type, key=pygame.key.key_code(key_name), unicode=""))
    for _ in range(round(seconds * FRAMES_PER_SECOND)):
        window.advance_time(1 / FRAMES_PER_SECOND)
    window.draw()
    return pygame.image.tobytes(pygame.display.get_surface(), "RGB")


@contextmanager
def start_window_command(*command):
    """Start a command on a new Xvfb server, and yield its process and an xdotool function once its window has focus."""
    server_command = ["Xvfb", "-noreset", "-displayfd", "1", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(server_command, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = f":{server.stdout.readline().strip()}"
            root_window = _get_window_under_pointer(display)
            with start_command(*command, DISPLAY=display) as process:
                try:
                    wait_until(lambda: _get_window_under_pointer(display) != root_window)
                    _run_xdotool(display, "windowfocus", "--sync", _get_window_under_pointer(display))
                    time.sleep(1)
                    yield process, partial(_run_xdotool, display)
                finally:
                    process.kill()
        finally:
            server.terminate()


def _run_xdotool(display, *arguments):
    environment = os.environ | {"DISPLAY": display}
    return subprocess.run(["xdotool", *arguments], env=environment, capture_output=True, text=True).stdout


def _get_window_under_pointer(display):
    return _run_xdotool(display, "getmouselocation").split("window:")[-1].strip()
