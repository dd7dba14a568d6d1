"""Make the gallery of the docs on the pocket model: one anagram for each kind of view.

python -m benchmarks.gallery docs/images/gallery.jpg
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from anagram_core import Anagram, Judge, View, generate, load_model
from anagram_core.api.results import sheet
from anagram_core.io.images import save_image

# The views after the upright one, then the prompts.
EXHIBITS = [
    ("flip_vertical", "a cat", "a car"),
    ("skew", "a tree", "a key"),
    ("patch_permute", "a skull", "a butterfly"),
    ("pixel_permute", "a heart", "a bell"),
    ("inner_circle", "an apple", "a dog"),
    ("square_hinge", "a flower", "a house"),
    ("jigsaw", "a cat", "a mushroom"),
    ("negate", "a rabbit", "a skull on a dark background"),
    ("rotate", "a bell", "a fish"),
    ("cone_mirror", "a flower", "a heart"),
    ("cylinder_mirror", "an umbrella", "a cat"),
    ("uv_map:file={swirl}", "a rocket", "a bird"),
    ("hybrid_distance", "an outline cat", "a solid apple"),
    ("hybrid_color", "a red heart", "a skull"),
    ("hybrid_motion", "an outline butterfly", "a solid key"),
    ("rotate_90+negate", "a fish", "a rocket on a dark background"),
    ("rotate_90 rotate_180 rotate_270", "a bell", "a fish", "a heart", "a bird"),
    ("rotate_90 rotate_180", "a tree", "a fish", "a flower"),
    (
        "hybrid_distance:blur=0.015 hybrid_distance:blur=0.05",
        "an outline cat",
        "a skull",
        "a heart",
    ),
]


def write_swirl(path: Path) -> None:
    """A UV map that twists the middle of the picture by half a turn."""
    y, x = np.mgrid[-0.5:0.5:256j, -0.5:0.5:256j]
    looks = (x + 1j * y) * np.exp(1j * np.pi * (1 - 2 * np.hypot(x, y)).clip(0) ** 0.5)
    channels = np.stack([looks.real + 0.5, looks.imag + 0.5, 0 * x], -1)
    Image.fromarray((255 * channels.clip(0, 1)).round().astype(np.uint8)).save(path)


def labelled(anagram: Anagram, view: View) -> Anagram:
    """The kind of view over the picture, and over each view the change that it makes."""
    subjects = [prompt.split(" on ")[0].split()[-1] for prompt in anagram.record["prompts"]]
    captions = [view.label, *(f"{one} to {other}" for one, other in pairwise(subjects))]
    return replace(anagram, record=anagram.record | {"prompts": captions})


def stacked(sheets: list[Image.Image]) -> Image.Image:
    size = max(each.width for each in sheets), sum(each.height for each in sheets)
    page, top = Image.new("RGB", size, sheets[0].getpixel((0, 0))), 0
    for each in sheets:
        page.paste(each, (0, top))
        top += each.height
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--best-of", type=int, default=8)
    parsed = parser.parse_args()
    model, judge = load_model(), Judge("pocket")
    by_count: dict[int, list[Anagram]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        write_swirl(swirl := Path(scratch, "swirl.png"))
        for names, *prompts in EXHIBITS:
            views = [View.parse(name.format(swirl=swirl)) for name in names.split()]
            options: dict[str, Any] = {"best_of": parsed.best_of, "drafts": 8, "route": "pixels"}
            (made,) = generate(prompts, views, model=model, judge=judge, **options)
            by_count.setdefault(len(prompts), []).append(labelled(made, views[0]))
    save_image(stacked([sheet(row) for _, row in sorted(by_count.items())]), parsed.out, quality=88)


if __name__ == "__main__":
    main()
