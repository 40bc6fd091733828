"""Export a replay as a video or an image."""

import base64
import html
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pacman_env.compiled.records import Array
from pacman_env.options import TICKS_PER_SECOND
from pacman_env.utils.commands import make_progress_bar
from pacman_env.utils.errors import validate_choice, validate_integer
from pacman_env.utils.files import AnyPath
from pacman_env.utils.video import VIDEO_SUFFIXES, write_image, write_video
from pacman_env.view.drawing import Camera
from replays.formats import ReplayData
from replays.simulation import Playback
from replays.view.viewer import make_trail

MAX_SCALE = 16
MAX_TICKS_PER_FRAME = 1_000
_MAX_NOTEBOOK_FRAMES = 60 * TICKS_PER_SECOND  # a longer game is sped up, which limits a cell's run time and size


def export_replay(
    playback: Playback,
    out: AnyPath,
    *,
    start: int | None = None,
    end: int | None = None,
    every: int = 1,
    scale: int = 4,
    trail: bool | None = None,
    progress: bool = False,
) -> None:
    """Write a replay as a video, or one tick of it as an image. No display is required.

    Args:
        playback: The replay. Its game is left at the last tick that was rendered.
        out: The file to write or replace. Its suffix selects the format: `.gif`, `.mp4` or `.png`.
        start: The first tick of a video, or the tick of an image if `end` is None. The default is 0 for a video.
        end: The last tick of a video, or the tick of an image. The default is the end of the game.
        every: The number of ticks per video frame.
        scale: Pixels per maze step.
        trail: Whether to draw the module trail. By default it is drawn if the replay uses several modules.
        progress: Whether to show a progress bar.

    Raises:
        InputError: If the suffix of `out` is unknown, or a number is out of range.
    """
    out = Path(out)
    suffix = validate_choice(out.suffix, (*VIDEO_SUFFIXES, ".png"), "file suffix")
    tick_count = playback.replay.ticks
    first_tick = validate_integer(start or 0, 0, tick_count, "start")
    last_tick = validate_integer(tick_count if end is None else end, first_tick, tick_count, "end")
    every = validate_integer(every, 1, MAX_TICKS_PER_FRAME, "every")
    scale = validate_integer(scale, 1, MAX_SCALE, "scale")
    overlay = make_trail(playback, visible=trail)
    camera = Camera(playback.game, scale, [overlay] if overlay.visible else [])
    if suffix == ".png":
        playback.seek(first_tick if end is None and start is not None else last_tick)
        write_image(out, camera.render())
    else:
        frames = _generate_frames(playback, camera, range(first_tick, last_tick + 1, every), progress)
        write_video(out, frames, TICKS_PER_SECOND)


def _generate_frames(playback: Playback, camera: Camera, ticks: range, progress: bool) -> Iterator[Array]:
    playback.seek(ticks.start)
    with make_progress_bar(len(ticks), "frames", show=progress, transient=True) as progress_bar:
        for tick in ticks:
            while playback.game.time < tick:
                playback.step()
            yield camera.render()
            progress_bar.update()


def render_notebook_video(replay: ReplayData) -> str:
    """Return HTML with a caption and an embedded MP4 of `replay`, which lasts about one minute at most."""
    every = max(1, math.ceil(replay.ticks / _MAX_NOTEBOOK_FRAMES))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "game.mp4")
        export_replay(Playback(replay), path, every=every, scale=3)
        data = base64.b64encode(path.read_bytes()).decode()
    caption = html.escape(repr(replay).strip("<>"))
    if every > 1:
        caption += f", at {every} times the speed"
    return f'<pre>{caption}</pre><video src="data:video/mp4;base64,{data}" autoplay muted loop controls></video>'
