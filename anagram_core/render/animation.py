"""A looping reveal: its settings, its limits and its frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from ..errors import AnagramError
from ..options import Checked, option
from ..views import View, check_fit
from .frames import BACKDROP, MoveDrawer
from .lettering import LINE_SPACING, wrapped, write
from .motion import tour_of
from .stills import stills_of

MAX_FRAMES = 1500
MAX_MEGAPIXELS = 500  # in all frames together: 6 GB as ComfyUI's floats
_CAPTION_LINES = 2
_LETTERS_ACROSS = 20  # the font's size is this share of the longer side
_FADE = 0.25  # the share of a leg over which a caption goes, or comes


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


class Animation:
    """The plan for pictures of one size. Its length is known, and checked, before any drawing."""

    def __init__(
        self,
        size: tuple[int, int],
        views: Sequence[View],
        prompts: Sequence[str],
        reveal: Reveal,
    ) -> None:
        check_fit(views, *size)
        self.own_size, self.tour = size, tour_of(views, *size)
        # Video codecs need even sides.
        width, height = (2 * max(1, round(side * reveal.size / max(size) / 2)) for side in size)
        self.picture_size = width, height
        said = prompts if reveal.captions else [""] * len(views)
        self.captions = _captions(said, width, max(11, reveal.size // _LETTERS_ACROSS))
        self.size = width, height + self.captions[0].height
        self.held = max(1, round(reveal.hold * reveal.fps))
        self.counts = [
            max(2, round(move.seconds / reveal.speed * reveal.fps)) for move in self.tour.moves
        ]
        check_length(len(self), *self.size)

    def __len__(self) -> int:
        return sum(self.held + self._length_of(leg) for leg in self.tour.legs)

    def _length_of(self, leg: list[tuple[int, bool]]) -> int:
        return sum(self.counts[move] for move, _ in leg)

    def frames(self, picture: Image.Image) -> Iterator[Image.Image]:
        """Each leg's last frame is its view, and the last loops."""
        stills = stills_of(picture, self.tour.stills, self.picture_size)
        drawers = [MoveDrawer(move, stills, self.own_size) for move in self.tour.moves]
        for view, leg in enumerate(self.tour.legs):
            yield from [self._captioned(stills[self.tour.rests[view]], view, 0)] * self.held
            moments = [
                (drawers[move], 1 - frame / count if backward else frame / count)
                for move, backward in leg
                for count in [self.counts[move]]
                for frame in range(1, count + 1)
            ]
            for done, (drawer, time) in enumerate(moments, 1):
                yield self._captioned(drawer.frame(time), view, done / len(moments))

    def _captioned(self, picture: Image.Image, view: int, way_to_next: float) -> Image.Image:
        caption = self.captions[(view + round(way_to_next)) % len(self.captions)]
        strength = max(0, 1 - min(way_to_next, 1 - way_to_next) / _FADE)
        frame = Image.new("RGB", self.size, BACKDROP)
        frame.paste(picture)
        frame.paste("white", (0, picture.height), caption.point(lambda ink: round(ink * strength)))
        return frame


def _captions(prompts: Sequence[str], width: int, size: int) -> list[Image.Image]:
    """Each prompt as a mask. All are as high as the longest needs."""
    texts = [wrapped(prompt, size, width - size, _CAPTION_LINES) for prompt in prompts]
    lines = max(map(len, texts))
    height = 2 * round(size * (0.65 * lines + 0.4)) if lines else 0
    masks = [Image.new("L", (width, height)) for _ in prompts]
    for mask, text in zip(masks, texts, strict=True):
        write(mask, text, (height - len(text) * LINE_SPACING * size) / 2, size, "white", True)
    return masks
