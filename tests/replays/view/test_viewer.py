"""Seeking and takeover in the replay window."""

import numpy as np
import pygame
import pytest

from agents.evaluation import evaluate
from pacman_env.directions import Direction
from pacman_env.view.window import Window
from replays.playback import open_replay
from replays.recording import record_game
from replays.simulation import Playback
from replays.view.viewer import Viewer
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.window import dummy_display, press_keys  # noqa: F401


@pytest.mark.usefixtures("dummy_display")
def test_takeover_records_new_trajectory_and_seeking_does_not(tmp_path):
    evaluate(LURING_NETWORK, games=1, seed=1, record=tmp_path)
    original = open_replay(next(tmp_path.iterdir()))
    takeovers = []
    viewer = Viewer(original)
    viewer.on_takeover_end = lambda game: takeovers.append(Playback(record_game(game)))
    window = Window(viewer)
    press_keys(window, "up", "up", "right", "right", "left")
    assert viewer.game.time == 251

    press_keys(window, "return", "down", seconds=0.4)
    press_keys(window, "r")
    (takeover,) = takeovers
    np.testing.assert_array_equal(takeover.moves[:251], original.moves[:251])
    assert set(takeover.moves[251:]) == {Direction.DOWN}

    width, height = pygame.display.get_surface().get_size()
    window.handle_event(pygame.event.Event(pygame.MOUSEBUTTONDOWN, pos=(width // 2, int(0.92 * height)), button=1))
    assert viewer.game.time == pytest.approx(original.replay.ticks / 2, rel=0.02)
    assert len(takeovers) == 1
