"""The time to render a frame, and to seek in a replay."""

from functools import partial
from pathlib import Path

import numpy as np
import pygame

from agents.agent import load_agent
from agents.evaluation import evaluate
from agents.view.controllers import AgentController
from agents.view.overlays import make_overlays
from pacman_env.game import Game
from pacman_env.options import GameOptions
from pacman_env.view.compositor import Compositor
from replays.playback import open_replay
from tools.benchmark.timing import measure_milliseconds, print_result

PIXELS_PER_UNIT = 6
MAX_FRAMES = 1_500
REPLAY_AGENT_PATH = Path(__file__).parents[2] / "tests/data/networks/blended-luring.json"


def benchmark_rendering(_temporary_directory: Path) -> None:
    """Measure the wall time of a frame, without overlays and with four."""
    for overlay_names in ([], ["trail", "values", "sensors", "network"]):
        controller = AgentController(load_agent("example"), Game(GameOptions(rules="four-maze")))
        compositor = Compositor(controller, make_overlays(controller, overlay_names))
        surface = pygame.Surface([round(PIXELS_PER_UNIT * units) for units in compositor.get_size()])
        draw_frame = partial(compositor.draw, surface, 0.5, "", "", ())
        durations: list[float] = []
        while len(durations) < MAX_FRAMES and controller.tick():
            durations += measure_milliseconds(draw_frame)
        label = f"a frame of {surface.get_width()} x {surface.get_height()} with {len(overlay_names)} overlays"
        print_result(label, float(np.median(durations)), f"ms (99th percentile {np.quantile(durations, 0.99):.2f})")


def benchmark_replay_seek(temporary_directory: Path) -> None:
    """Measure the file size of a long replay, and the wall time of a seek to its end."""
    evaluate(REPLAY_AGENT_PATH, GameOptions(rules="competition"), games=10, record=temporary_directory, keep="best")
    (path,) = temporary_directory.glob("*.replay")
    playback = open_replay(path)
    tick_count = playback.replay.ticks
    print_result(f"a replay of {tick_count:,} ticks", path.stat().st_size, "bytes")
    durations = measure_milliseconds(partial(playback.seek, tick_count), 50)
    print_result("a seek to its end, slowest of 50", max(durations), "ms")
