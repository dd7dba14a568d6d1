"""The settings and limits of an animation. Importing this does not import torch."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from ..errors import AnagramError
from ..options import Checked, option

FORMATS = ("webp", "gif", "mp4")
MAX_FRAMES = 1500
MAX_MEGAPIXELS = 500  # in all frames together: 6 GB as ComfyUI's floats


@dataclass(frozen=True)
class Reveal(Checked):
    size: int = option(512, "The picture's longer side in the animation, in pixels.", 64, 2048)
    fps: int = option(25, "Frames a second.", 5, 50)
    hold: float = option(1.2, "Seconds for which each view stands still.", 0.1, 10)
    speed: float = option(1.0, "How fast the picture moves. 2 takes half the time.", 0.1, 10)
    captions: bool = option(True, "Write each view's prompt under it.")


def check_length(frames: int, width: int, height: int) -> None:
    most = min(MAX_FRAMES, MAX_MEGAPIXELS * 10**6 // (width * height))
    if frames > most:
        raise AnagramError(
            f"This would be {frames} frames, but at {width}x{height} the limit is {most}. "
            "Lower the size, fps or hold, raise the speed, or animate fewer pictures."
        )


def captions_for(views: Sized, typed: Sequence[str], prompts: Sequence[str]) -> Sequence[str]:
    """One for each view: those typed, or else the prompts if they are known, or else none."""
    if typed and len(typed) != len(views):
        raise AnagramError(
            f"There are {len(views)} views, but {len(typed)} captions. Give one for each, or none."
        )
    return typed or (prompts if len(prompts) == len(views) else [""] * len(views))
