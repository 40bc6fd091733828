"""Encode frames as a GIF, an MP4 or a PNG. Videos are streamed, so memory use does not depend on their length."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, product
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pacman_env.utils.errors import validate_choice
from pacman_env.utils.files import write_atomically

VIDEO_SUFFIXES = (".gif", ".mp4")
_PALETTE_SIZE = 256
_COLOR_CUBE = list(product((0, 64, 128, 192, 255), repeat=3))  # approximates the colors that the first frame lacks


def write_video(path: Path, frames: Iterable[NDArray[np.uint8]], frames_per_second: float) -> None:
    """Write a video atomically.

    Args:
        path: The output file. Its suffix selects the format.
        frames: At least one RGB array of shape (height, width, 3). All have the same even height and width.
        frames_per_second: The frame rate.

    Raises:
        InputError: If the suffix is not `.gif` or `.mp4`.
        OSError: If the file cannot be written.
    """
    file_format = validate_choice(path.suffix, VIDEO_SUFFIXES, "video format").removeprefix(".")
    is_gif = file_format == "gif"
    remaining_frames = iter(frames)
    first_frame = next(remaining_frames)
    palette = _make_gif_palette(first_frame) if is_gif else None
    rate = Fraction(frames_per_second).limit_denominator(100)
    # In a relative path, FFmpeg would parse the text before a colon as a protocol.
    with (
        write_atomically(path) as temporary_path,
        av.open(str(temporary_path.absolute()), "w", format=file_format) as container,
    ):
        stream: Any
        if is_gif:
            stream = container.add_stream("gif", rate)
            stream.codec_context.pix_fmt = "pal8"
        else:
            stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
            stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.height, stream.codec_context.width = first_frame.shape[:2]
        for frame in chain([first_frame], remaining_frames):
            video_frame = _quantize_frame(frame, palette) if palette else av.VideoFrame.from_ndarray(frame, "rgb24")
            container.mux(stream.encode(video_frame))
        container.mux(stream.encode())


def write_image(path: Path, frame: NDArray[np.uint8]) -> None:
    """Write `frame`, an RGB array of shape (height, width, 3), to `path` as a PNG, atomically."""
    with write_atomically(path) as temporary_path:
        Image.fromarray(frame).save(temporary_path, "PNG")


def _make_gif_palette(frame: NDArray[np.uint8]) -> Image.Image:
    """All frames share one palette, so that each stores only the changed pixels. One entry is left transparent."""
    color_count = _PALETTE_SIZE - 1 - len(_COLOR_CUBE)
    image = Image.fromarray(frame).quantize(color_count, Image.Quantize.MAXCOVERAGE)
    image.putpalette(bytes(image.getpalette() or ()) + bytes(chain.from_iterable(_COLOR_CUBE)))
    return image


def _quantize_frame(frame: NDArray[np.uint8], palette: Image.Image) -> Any:
    indices = np.asarray(Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE))
    rgb = np.reshape(palette.getpalette() or (), (-1, 3))
    argb = np.zeros((_PALETTE_SIZE, 4), np.uint8)  # the unused entries are transparent, for unchanged pixels
    argb[: len(rgb), 0] = 255
    argb[: len(rgb), 1:] = rgb
    planes: Any = (indices, argb)  # the type stubs of some PyAV releases lack this form
    return av.VideoFrame.from_ndarray(planes, "pal8")
