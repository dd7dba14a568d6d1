"""Pictures with clear parts keep their subject, from a file and from a tensor alike."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from anagram_core import AnagramError, generate
from anagram_core.io.images import flattened, read_mask, read_pixels, to_bytes


def logo(fill, outline=None, hidden=(0, 0, 0), side=64):
    image = Image.new("RGBA", (side, side), (*hidden, 0))
    box = (side // 4, side // 4, side * 3 // 4, side * 3 // 4)
    ImageDraw.Draw(image).ellipse(box, fill, outline, side // 32)
    return image


def as_tensor(image):
    return torch.from_numpy(np.array(image)).movedim(-1, 0) / 255


@pytest.mark.parametrize("side", [64, 1500])
@pytest.mark.parametrize("hidden", [(0, 0, 0), (255, 255, 255)])
@pytest.mark.parametrize(
    ("fill", "outline", "ground"),
    [
        ("black", None, 255),
        ("red", None, 255),
        ("white", None, 0),
        ("#f0f0e8", None, 0),
        ("#ffffff80", None, 0),
        ("white", "black", 255),
        ("black", "white", 0),
    ],
)
def test_a_logo_gets_a_ground_that_shows_it(tmp_path, fill, outline, ground, hidden, side):
    image = logo(fill, outline, hidden, side)
    image.save(tmp_path / "logo.png", compress_level=0)
    shown = read_pixels(tmp_path / "logo.png")
    assert (shown[:, 0, 0] == ground).all()
    assert (shown.int() - ground).abs().max() > 120
    assert shown.equal(to_bytes(flattened(as_tensor(image))))


def test_each_picture_of_a_batch_gets_its_own_ground():
    batch = torch.stack([as_tensor(logo("black")), as_tensor(logo("white"))])
    assert flattened(batch)[:, :, 0, 0].tolist() == [[1, 1, 1], [0, 0, 0]]
    assert flattened(batch[:, :3]).equal(batch[:, :3])


@pytest.mark.parametrize("hidden", [(0, 0, 0), (255, 255, 255), (255, 0, 0)])
@pytest.mark.parametrize(
    ("paint", "painted", "clear"),
    [("white", 255, 0), ("#c0c0c0", 192, 0), ("#ffffff80", 128, 0), ("black", 0, 255)],
)
def test_a_masks_clear_part_is_the_opposite_of_its_paint(paint, painted, clear, hidden):
    mask = read_mask(logo(paint, hidden=hidden))
    assert (mask.getpixel((32, 32)), mask.getpixel((0, 0))) == (painted, clear)


@pytest.mark.parametrize(
    ("mask", "message"),
    [(logo("red"), "is in colour"), (logo("black").convert("RGB"), "is all black")],
)
def test_a_mask_that_does_not_say_what_to_repaint_is_refused(mask, message):
    with pytest.raises(AnagramError, match=message):
        read_mask(mask)


def test_a_mask_whose_white_is_cropped_away_is_refused(pocket):
    mask = Image.new("L", (600, 200))
    mask.paste(255, (0, 0, 150, 200))
    with pytest.raises(AnagramError, match="middle of the mask"):
        generate(["a cat", "a car"], model=pocket, start=Image.new("RGB", (64, 64)), mask=mask)
