"""The window's event loop and keyboard control."""

import signal

import pytest

from pacman_env.game import Game
from pacman_env.view.controllers import Controller, KeyboardController
from pacman_env.view.drawing import get_pacman_position
from pacman_env.view.window import Window
from tests.helpers.window import dummy_display, press_keys  # noqa: F401

pytestmark = pytest.mark.usefixtures("dummy_display")


def test_game_starts_at_first_key_and_early_turn_is_buffered():
    game = Game()
    window = Window(KeyboardController(game))
    press_keys(window, seconds=1)
    assert game.time == 0
    press_keys(window, "right", seconds=0.1)
    press_keys(window, "s", seconds=0.5)
    assert game.time in (15, 16)
    assert game.graph.points[game.state.node] == (60, 92 + game.time - 6)
    assert get_pacman_position(game, 0.25) == (60, 92 + game.time - 6.75)


def test_space_pauses_and_r_starts_new_game():
    game = Game()
    window = Window(KeyboardController(game))
    press_keys(window, "right", seconds=0.2)
    paused_tick = game.time
    assert paused_tick > 0
    press_keys(window, "space", seconds=1)
    assert game.time == paused_tick
    press_keys(window, "r")
    assert game.time == 0


def test_termination_signal_ends_loop_and_reports_game():
    class SignalingController(Controller):
        def tick(self):
            assert callable(signal.getsignal(signal.SIGTERM))  # otherwise the signal would terminate pytest
            signal.raise_signal(signal.SIGTERM)
            return False

    controller = SignalingController(Game())
    discarded_games = []
    controller.on_game_discarded = discarded_games.append
    Window(controller).run()
    assert discarded_games == [controller.game]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
