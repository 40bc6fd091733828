"""The window's controllers for games with an agent."""

import pytest

from agents.agent import load_agent
from agents.view.controllers import AgentController, GhostKeyboardController, GhostMarker
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.view.window import Window
from replays.recording import record_game
from replays.simulation import Playback
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.window import dummy_display, press_keys  # noqa: F401

pytestmark = pytest.mark.usefixtures("dummy_display")


@pytest.mark.parametrize(
    ("key", "opposite_key", "expected_move"), [("left", "right", Direction.LEFT), ("right", "left", Direction.RIGHT)]
)
def test_controlled_ghost_follows_keys_but_does_not_reverse(key, opposite_key, expected_move):
    game = Game(seed=1)
    controller = GhostKeyboardController(load_agent("starter"), game, "pinky")
    window = Window(controller, [GhostMarker(controller)])
    press_keys(window, seconds=0.2)
    assert game.time == 0
    press_keys(window, key, seconds=2.5)  # Pinky leaves the lair at tick 60
    assert game.state.ghosts[1].lair_time == 0
    press_keys(window, opposite_key, seconds=0.1)
    assert game.state.ghosts[1].last_move == expected_move
    assert game.state.score > 0
    assert Playback(record_game(game)).replay.ghost_moves
    frame_with_marker = press_keys(window, "space")
    assert press_keys(window, "m") != frame_with_marker


def test_speed_and_single_step_keys_control_agent_game():
    game = Game()
    window = Window(AgentController(load_agent(LURING_NETWORK), game))
    press_keys(window, "=", "=", seconds=1)
    assert game.time == pytest.approx(100, abs=2)
    previous_tick = game.time
    press_keys(window, ".", ".", seconds=1)
    assert game.time == previous_tick + 2
