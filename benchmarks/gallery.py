"""Make the gallery of the docs on the pocket model: one anagram for each kind of view.

python -m benchmarks.gallery docs/images/gallery.jpg
"""

import argparse
from dataclasses import replace
from pathlib import Path

from PIL import Image

from anagram_core import Anagram, Judge, generate, load_model
from anagram_core.results import save_image, sheet

# The views after the upright one, then the prompts.
EXHIBITS = [
    ("flip_vertical", "a cat", "a car"),
    ("rotate_90", "a fish", "a rocket"),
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
    ("hybrid_distance", "an outline cat", "a solid apple"),
    ("hybrid_color", "a red heart", "a skull"),
    ("hybrid_motion", "an outline butterfly", "a solid key"),
    ("flip_vertical+negate", "a boat", "an umbrella on a dark background"),
    ("rotate_90 rotate_180 rotate_270", "a bell", "a fish", "a heart", "a bird"),
    ("rotate_90 rotate_180", "a tree", "a fish", "a flower"),
    (
        "hybrid_distance:blur=0.015 hybrid_distance:blur=0.05",
        "an outline cat",
        "a skull",
        "a heart",
    ),
]


def labelled(anagram: Anagram, views: list[str]) -> Anagram:
    captions = zip(["", *views], anagram.record["prompts"], strict=True)
    names = [
        f"{view.partition(':')[0]}: {prompt.split(' on ')[0].split()[-1]}".lstrip(": ")
        for view, prompt in captions
    ]
    return replace(anagram, record=anagram.record | {"prompts": names})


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
    for views, *prompts in EXHIBITS:
        (made,) = generate(prompts, views.split(), model=model, best_of=parsed.best_of, judge=judge)
        by_count.setdefault(len(prompts), []).append(labelled(made, views.split()))
    save_image(stacked([sheet(row) for _, row in sorted(by_count.items())]), parsed.out, quality=88)


if __name__ == "__main__":
    main()
