"""Export of replays as videos and images, and their display in notebooks."""

import base64
import io
import re
import tracemalloc

import av
import numpy as np
import pytest
from PIL import Image

from agents.agent import load_agent
from agents.evaluation import evaluate
from pacman_env.game import Game
from pacman_env.view.drawing import Camera
from replays.playback import open_replay
from replays.recording import record_game
from replays.view.video import export_replay
from tests.helpers.commands import SMALL_MAZE, run_in_process


def decode_data_url(html):
    return io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', html)[1]))


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_video_contains_frames_of_tick_range(suffix, long_replay_path, tmp_path):
    path = tmp_path / f"out.{suffix}"
    flags = ("--start", 2_980, "--end", 3_020, "--every", 2, "--no-trail")
    assert run_in_process("replays.export", long_replay_path, path, *flags) is None
    with av.open(path) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    playback = open_replay(long_replay_path)
    playback.seek(3_020)
    assert len(frames) == 21
    assert np.abs(frames[-1].astype(int) - Camera(playback.game).render()).mean() < 8
    assert "already exists" in run_in_process("replays.export", long_replay_path, path)


@pytest.mark.slow
def test_export_memory_does_not_grow_with_frame_count(long_replay_path, tmp_path):
    playback = open_replay(long_replay_path)
    peak_bytes = {}
    for end in (5, 30, 300):  # the first export fills the caches
        tracemalloc.start()
        export_replay(playback, tmp_path / f"{end}.gif", end=end, scale=2)
        _, peak_bytes[end] = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak_bytes[300] < peak_bytes[30] + 1e6  # buffering 270 more frames would take 52 MB


def test_png_shows_start_tick(long_replay_path, tmp_path):
    playback = open_replay(long_replay_path)
    export_replay(playback, tmp_path / "out.png", start=500, trail=False)
    playback.seek(500)
    with Image.open(tmp_path / "out.png") as image:
        assert np.array_equal(image, Camera(playback.game).render())


def test_notebook_video_has_all_ticks_and_escaped_caption():
    game = Game()
    for _ in range(30):
        game.step(1)
    html = record_game(game, "<b>me")._repr_html_()
    assert "<video src=" in html
    assert "<b>" not in html
    with av.open(decode_data_url(html)) as video:
        assert len(list(video.decode(video=0))) == 31


def test_notebook_values_have_short_reprs_and_images(tmp_path):
    agent = load_agent("example")
    report = evaluate(agent, games=2, mazes=[SMALL_MAZE] * 16, rules="competition", record=tmp_path, keep="worst")
    playback = open_replay(next(tmp_path.iterdir()))
    game = playback.game
    for value in (agent, agent.network, report):
        assert len(repr(value)) < 500
        assert Image.open(decode_data_url(value._repr_html_())).width > 300
    for value in (playback, playback.replay, game, game.clone(), game.options, game.graph):
        assert len(repr(value)) < 500
