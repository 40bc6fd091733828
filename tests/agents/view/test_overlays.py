"""The overlays of `agents.watch`."""

import pytest

from agents.agent import load_agent
from agents.view.controllers import AgentController
from agents.view.overlays import make_overlays
from pacman_env.game import Game
from pacman_env.view import sprites
from pacman_env.view.window import Window
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.sensors import food_distance, make_rule_network
from tests.helpers.window import dummy_display, press_keys  # noqa: F401

pytestmark = pytest.mark.usefixtures("dummy_display")


def make_controller(source, tick_count):
    controller = AgentController(load_agent(source), Game())
    for _ in range(tick_count):
        controller.tick()
    return controller


def test_each_overlay_key_and_help_key_changes_frame():
    controller = make_controller(LURING_NETWORK, tick_count=100)
    window = Window(controller, make_overlays(controller, []))
    frames = {press_keys(window)}
    for key in "tvsnh":
        frames.add(press_keys(window, key))
    assert len(frames) == 6


def test_panels_show_module_roles_usage_and_user_sensor(monkeypatch):
    rendered_texts = set()
    render_text = sprites.render_text

    def record_text(text, color, size):
        rendered_texts.add(text)
        return render_text(text, color, size)

    monkeypatch.setattr(sprites, "render_text", record_text)
    controller = make_controller(make_rule_network([food_distance, "options"], "food_distance > 3"), tick_count=20)
    Window(controller, make_overlays(controller, ["trail", "sensors", "network"])).draw()
    usage = controller.game.get_steps()["module"].mean()
    assert 0 < usage < 1
    assert {"otherwise", "food_distance > 3", f"{usage:.1%}", "food_distance"} <= rendered_texts
