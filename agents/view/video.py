"""Thumbnails and videos of agents' games, rendered off screen."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from agents.agent import load_agent, make_player
from pacman_env import palette
from pacman_env.compiled.records import Array
from pacman_env.game import Game
from pacman_env.options import TICKS_PER_SECOND, GameOptions, replace_options
from pacman_env.view.drawing import Camera, Trail, get_game_size

GAME_SEED = 1
MAX_VIDEO_TICKS = 1_500
_TICKS_AFTER_POWER_PILL = 70  # so that the trail shows both the approach to the pill and the chase after it
_TICKS_PER_FRAME = 2


class Scene:
    """An agent's game with the seed `GAME_SEED`, and a camera that renders it with the module trail.

    Args:
        source: Any argument of `load_agent`.
        options: The game's options.
        width: The maximum width of an image, in pixels.
        height: The maximum height of an image, in pixels.
    """

    def __init__(self, source: object, options: GameOptions, width: int, height: float = math.inf) -> None:
        agent = load_agent(source)
        self.game = Game(replace_options(options, {}), GAME_SEED)
        self._player = make_player(agent, self.game)
        game_width, game_height = get_game_size(self.game)
        # The camera rounds both sizes to even numbers, which must not exceed the limits.
        scale = min(width // 2 * 2 / game_width, (height - 1) / game_height)
        self.camera = Camera(self.game, scale, [Trail(agent.module_count)])

    @property
    def is_over(self) -> bool:
        """Whether the game has ended or has reached `MAX_VIDEO_TICKS`."""
        return self.game.over or self.game.time >= MAX_VIDEO_TICKS

    def step(self) -> None:
        """Play one tick, unless `is_over`."""
        if not self.is_over:
            self.game.step(*self._player.choose())

    def play_past_second_power_pill(self) -> None:
        """Play until shortly after the second power pill is eaten, or until `is_over`."""
        while not self.is_over and self.game.state.power_pills_eaten < 2:
            self.step()
        for _ in range(_TICKS_AFTER_POWER_PILL):
            self.step()


def render_thumbnail(source: object, options: GameOptions, size: int) -> Array:
    """Render an agent's trail shortly after its second power pill.

    Args:
        source: Any argument of `load_agent`.
        options: The game's options.
        size: The side length in pixels.

    Returns:
        A uint8 RGB array of shape (size, size, 3).
    """
    scene = Scene(source, options, size, size)
    scene.play_past_second_power_pill()
    image = scene.camera.render()
    height, width, _ = image.shape
    top = (size - height) // 2
    left = (size - width) // 2
    thumbnail = np.full((size, size, 3), palette.BACKGROUND, np.uint8)
    thumbnail[top : top + height, left : left + width] = image
    return thumbnail


def write_gameplay_video(sources: Sequence[object], options: GameOptions, path: Path, width: int) -> None:
    """Write a video of agents that play the same game side by side, at twice real time.

    Args:
        sources: An argument of `load_agent` for each agent.
        options: The game's options.
        path: The GIF or MP4 file to write.
        width: The maximum width of the video, in pixels.
    """
    from pacman_env.utils.video import write_video

    scenes = [Scene(source, options, width // len(sources)) for source in sources]

    def generate_frames() -> Iterator[Array]:
        while not all(scene.is_over for scene in scenes):
            for _ in range(_TICKS_PER_FRAME):
                for scene in scenes:
                    scene.step()
            yield np.hstack([scene.camera.render() for scene in scenes])

    write_video(path, generate_frames(), TICKS_PER_SECOND)
