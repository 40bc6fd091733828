"""The environments' render modes."""

import pygame

from tests.helpers.commands import run_python
from tests.helpers.envs import make_env


def test_rendering_needs_no_display_and_ansi_does_not_import_pygame(tmp_path):
    script = """
import sys, gymnasium as gym
ansi_env = gym.make("pacman_env:MsPacMan-Blended-v0", render_mode="ansi")
rgb_env = gym.make("pacman_env:MsPacMan-Blended-v0", render_mode="rgb_array")
ansi_env.reset()
rgb_env.reset()
rgb_env.step(0)
assert ansi_env.render().count(".") == 220
assert "@" in ansi_env.render()
assert "pygame" not in sys.modules
frame = rgb_env.render()
assert len(set(map(tuple, frame.reshape(-1, 3).tolist()))) > 50
print(frame.shape)
"""
    process = run_python("-c", script, cwd=tmp_path)
    assert process.stderr == ""
    assert process.stdout == "(552, 468, 3)\n"


def test_rendering_continues_after_external_pygame_quit(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    first_env = make_env(render_mode="human", frameskip=6)
    second_env = make_env(render_mode="human", frameskip=6)
    rgb_env = make_env(render_mode="rgb_array", frameskip=6)
    for env in (first_env, second_env, rgb_env):
        env.reset(seed=0)
    initial_header = rgb_env.render()[:36]

    first_env.close()
    assert pygame.display.get_surface()
    assert second_env.step(1)[1] == 10

    pygame.quit()
    rgb_env.unwrapped.game.state.score = 7_654_321  # this text is not cached, so it requires a font
    second_env.step(1)
    assert (rgb_env.render()[:36] != initial_header).any()
    assert pygame.display.get_surface()

    second_env.close()
    assert not pygame.display.get_init()


def test_human_rendering_leaves_events_in_queue(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.display.quit()
    with make_env(render_mode="human") as env:
        env.reset(seed=0)
        for event in (pygame.event.Event(pygame.KEYDOWN, key=pygame.K_UP), pygame.event.Event(pygame.QUIT)):
            assert pygame.display.get_active()
            pygame.event.post(event)
            env.step(0)
            assert pygame.event.get(event.type) == [event]
        env.step(0)
        assert not pygame.display.get_active()  # QUIT hid the window
    assert not pygame.display.get_init()
