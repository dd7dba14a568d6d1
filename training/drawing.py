"""One training drawing, and the credit for its source."""

from dataclasses import dataclass

from PIL import Image

DRAWING_SIZE = 160


@dataclass(frozen=True)
class Source:
    name: str
    author: str
    licence: str
    url: str


@dataclass(frozen=True)
class Drawing:
    subject: str
    family: str
    source: Source
    image: Image.Image  # RGBA, DRAWING_SIZE square
    colorful: bool
    held_out: bool


def fit_to_square(image: Image.Image) -> Image.Image | None:
    """Centres the ink and scales it to the frame, so that every set has the same margins."""
    box = image.getchannel("A").point(lambda alpha: 255 * (alpha > 24)).getbbox()
    if box is None:
        return None
    ink = image.crop(box)
    scale = (DRAWING_SIZE - 12) / max(ink.size)
    width, height = (max(1, round(side * scale)) for side in ink.size)
    square = Image.new("RGBA", (DRAWING_SIZE, DRAWING_SIZE))
    corner = ((DRAWING_SIZE - width) // 2, (DRAWING_SIZE - height) // 2)
    square.paste(ink.resize((width, height), Image.Resampling.BICUBIC), corner)
    return square
