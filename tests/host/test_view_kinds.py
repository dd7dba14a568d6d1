"""The nodes of the views that have settings, and the node that prints them."""

import numpy as np
import pytest
import torch
from PIL import Image

from anagram_core import View
from anagram_core.io.images import read_pixels
from benchmarks.host import HostError
from tests.host.graphs import empty, node, view

PICTURE = node("LoadImage", image="noise.png")


@pytest.fixture(scope="module")
def picture(host):
    y, x = np.indices((64, 64)) * 4
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3))
    for name, levels in {"noise": noise, "lens": np.stack([y, x, 0 * x], -1)}.items():
        Image.fromarray(levels.astype(np.uint8)).save(host.base / "input" / f"{name}.png")
    return read_pixels(host.base / "input" / "noise.png")[None] / 255


@pytest.mark.parametrize(
    ("name", "widgets", "text"),
    [
        ("Skew", {"slope": -0.5}, "skew:slope=-0.5"),
        ("PatchPermute", {"patches": 2, "shuffle": 3}, "patch_permute:patches=2,seed=3"),
        ("PixelPermute", {"cells": 8}, "pixel_permute:cells=8"),
        ("InnerCircle", {"turns": 1}, "inner_circle:turns=1"),
        ("SquareHinge", {"squares": 2}, "square_hinge:squares=2"),
        ("Jigsaw", {"shuffle": 5, "after": view("negate")}, "negate+jigsaw:seed=5"),
        ("Rotate", {"degrees": 30}, "rotate:degrees=30"),
        ("ConeMirror", {"height_mm": 70}, "cone_mirror:height_mm=70"),
        ("CylinderMirror", {"offset_mm": 0}, "cylinder_mirror:offset_mm=0"),
        ("HybridDistance", {"blur": 0.05}, "hybrid_distance:blur=0.05"),
        ("HybridMotion", {"degrees": 0}, "hybrid_motion:degrees=0"),
        ("UvMap", {"image": node("LoadImage", image="lens.png")}, "uv_map:file={input}/lens.png"),
    ],
)
def test_a_node_makes_the_view_that_its_text_does(run, host, picture, name, widgets, text):
    expected = View.parse(text.format(input=host.base / "input"))
    mask = node("ImageToMask", image=PICTURE)
    made = node(f"Anagram{name}View", **widgets)
    there = node("AnagramApplyView", view=made, image=PICTURE, mask=mask)
    seen, carried, back = run(there[0], there[2], there.changed(inverse=True)[0])
    torch.testing.assert_close(seen.movedim(-1, 1), expected(picture), atol=1e-4, rtol=0)
    torch.testing.assert_close(carried, expected.carry(picture[:, 0]), atol=1e-4, rtol=0)
    torch.testing.assert_close(back.movedim(-1, 1), expected.back(picture), atol=1e-4, rtol=0)


def test_alpha_is_not_negated(run, picture):
    clear = node("JoinImageWithAlpha", image=PICTURE, alpha=node("ImageToMask", image=PICTURE))
    before, after = run(clear, node("AnagramApplyView", view=view("negate"), image=clear))
    assert after.equal(torch.cat([1 - before[..., :3], before[..., 3:]], -1))


def test_a_latent_has_no_colours_to_change(run):
    with pytest.raises(HostError, match="Decode it"):
        run(node("AnagramApplyView", view=view("hybrid_color"), latent=empty())[1])


def print_graph(prefix):
    widgets = {"paper": "A4", "width_mm": 0, "lines": True, "filename_prefix": prefix, "words": ""}
    links = {"picture": ["two", 0], "view": ["view", 0]}
    return {
        "one": {"class_type": "LoadImage", "inputs": {"image": "noise.png"}},
        "two": {"class_type": "RepeatImageBatch", "inputs": {"image": ["one", 0], "amount": 2}},
        "view": {"class_type": "AnagramView", "inputs": {"kind": "jigsaw"}},
        "print": {"class_type": "AnagramPrint", "inputs": widgets | links},
    }


def test_print_saves_a_page_and_its_cuts_for_each_picture(host, picture):
    files = host.run(print_graph("puzzles/duck.v2"))["print"]["files"]
    names = [f"duck.v2_0000{number}_.{suffix}" for number in (1, 2) for suffix in ("pdf", "svg")]
    assert [file["filename"] for file in files] == names
    assert (host.base / "output" / "puzzles" / names[0]).read_bytes().startswith(b"%PDF")


def test_print_stays_in_the_output_folder(host, picture):
    for prefix in ("../strayed", str(host.base / "strayed")):
        with pytest.raises(HostError, match="outside the output folder"):
            host.run(print_graph(prefix))
    assert not list(host.base.glob("strayed*"))
