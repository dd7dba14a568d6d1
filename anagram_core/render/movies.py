"""Frames as a GIF, WebP or MP4."""

from __future__ import annotations

__lazy_modules__ = ["av", "av.video.reformatter"]

from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

FORMATS = ("webp", "gif", "mp4")
_PALETTE_FRAMES = 24
_WEBP_QUALITY = 85
_MP4_OPTIONS = {"crf": "18", "x264-params": "colorprim=bt709:transfer=bt709:colormatrix=bt709"}


def encoded(frames: Sequence[Image.Image], fps: int, format: str) -> bytes:
    """`format` is one of FORMATS."""
    file = BytesIO()
    {"gif": _write_gif, "webp": _write_webp, "mp4": _write_mp4}[format](frames, fps, file)
    return file.getvalue()


def _looping(frames: Sequence[Image.Image], fps: int) -> dict[str, object]:
    # A GIF counts in hundredths of a second, so some frames last one more than others.
    ends = (10 * round(100 * frame / fps) for frame in range(len(frames) + 1))
    durations = [end - start for start, end in pairwise(ends)]
    return {"save_all": True, "append_images": frames[1:], "duration": durations, "loop": 0}


def _write_gif(frames: Sequence[Image.Image], fps: int, file: BytesIO) -> None:
    # One palette for all frames, and no dither: either would shimmer as the picture moves.
    samples = frames[:: -(-len(frames) // _PALETTE_FRAMES)]
    strip = Image.fromarray(np.vstack([np.asarray(each)[::2, ::2] for each in samples]))
    palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1000)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    frames[0].save(file, "GIF", **_looping(frames, fps))


def _write_webp(frames: Sequence[Image.Image], fps: int, file: BytesIO) -> None:
    frames[0].save(file, "WEBP", quality=_WEBP_QUALITY, **_looping(frames, fps))


def _write_mp4(frames: Sequence[Image.Image], fps: int, file: BytesIO) -> None:
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", fps, _MP4_OPTIONS)
        stream.width, stream.height = frames[0].size
        stream.pix_fmt = "yuv420p"
        for frame in frames:
            converted = av.VideoFrame.from_image(frame).reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            container.mux(stream.encode(converted))
        container.mux(stream.encode())
