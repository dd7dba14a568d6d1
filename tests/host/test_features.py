"""Weights, negatives, own pictures, masks and upscaling give the Python API's pictures."""

from itertools import pairwise

import pytest
import torch
from PIL import Image, ImageDraw

from anagram_core import generate
from anagram_core.io.images import fitted
from tests.host.graphs import (
    POCKET,
    assert_same_picture,
    decoded,
    empty,
    error,
    in_view,
    node,
    optimizer,
    prompt,
    sampler,
    stock_prompt,
)

DUCK, RABBIT, VAE = prompt("a duck"), prompt("a rabbit"), POCKET[2]
FLIPPED = in_view(RABBIT, "flip_vertical")


def usual(**inputs):
    return sampler(preset="average", optimizer=None, vae=VAE, seed=4).changed(**inputs)


@pytest.fixture
def painted(pocket):
    def paint(view="flip_vertical", **options):
        options = {"preset": "average", "steps": 2, "seed": 4, "size": 64} | options
        return generate(["a duck", "a rabbit"], view, model=pocket, **options)[0]

    return paint


@pytest.fixture(scope="module")
def ring(host):
    """A ring on nothing, as a file and as the host loads it."""
    picture = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(picture).ellipse((8, 4, 52, 44), outline="navy", width=7)
    (host.base / "input").mkdir(exist_ok=True)
    picture.save(host.base / "input" / "ring.png")
    return host.base / "input" / "ring.png", node("LoadImage", image="ring.png")


@pytest.mark.parametrize("view", ["negate", "rotate", "hybrid_distance", "jigsaw"])
def test_views_through_pixels(run, painted, view):
    assert_same_picture(run(decoded(usual(prompt_2=in_view(RABBIT, view))))[0], painted(view))


def test_the_optimizer_works_beside_the_vae(run, pocket, painted):
    options = vars(pocket.card.settings("published").optimizer) | optimizer().inputs
    latent = usual(prompt_2=in_view(RABBIT, "rotate"), optimizer=optimizer(**options))
    assert_same_picture(run(decoded(latent))[0], painted("rotate", **options))


@pytest.mark.parametrize(
    "options", [{"route": "pixels"}, {"stepping": "renoise"}, {"first_timestep": 800}], ids=str
)
def test_the_later_widgets(run, painted, options):
    found, plain = run(decoded(usual(**options)), decoded(usual()))
    assert_same_picture(found[0], painted(**options))
    assert error(found, plain) > 0.01


def test_a_weight_and_a_negative_for_one_view(run, painted):
    heavy = node("AnagramSetWeight", conditioning=FLIPPED, weight=2.0)
    second = node("AnagramSetNegative", conditioning=heavy, negative=stock_prompt("a cat"))
    found = run(decoded(usual(prompt_2=second, negative=stock_prompt("blurry"))))
    assert_same_picture(found[0], painted(weights=[1.0, 2.0], negative=["blurry", "a cat"]))


def test_an_own_picture(run, painted, ring):
    path, loaded = ring
    held = node("AnagramSetPicture", conditioning=DUCK, image=loaded, transparency=loaded[1])
    assert_same_picture(run(decoded(usual(prompt_1=held)))[0], painted(picture=path))


def test_a_starting_picture(run, painted, tmp_path):
    Image.new("RGB", (64, 64), "#4080c0").save(tmp_path / "blue.png")
    blue = node("EmptyImage", width=64, height=64, color=0x4080C0)
    latent = usual(latent=node("VAEEncode", pixels=blue, vae=VAE), denoise=0.5)
    expected = painted(start=tmp_path / "blue.png", denoise=0.5).pixels / 255
    assert error(run(decoded(latent))[0].movedim(-1, 0), expected) < 0.005


def masked():
    top = node(
        "MaskComposite",
        destination=node("SolidMask", value=0.0, width=64, height=64),
        source=node("SolidMask", width=64, height=24),
        operation="add",
    )
    return usual(latent=node("SetLatentNoiseMask", samples=usual(), mask=top), seed=9)


def test_upscaling_keeps_to_the_noise_mask_each_time(run):
    def upscaled(latent):
        return node("AnagramUpscale", model=POCKET, latent=latent, vae=VAE, seed=4, scale=1.5)

    steps = [masked(), upscaled(masked()), upscaled(upscaled(masked()))]
    for small, large in pairwise(each.movedim(-1, 1) for each in run(*map(decoded, steps))):
        side = large.shape[-1]
        change = (large - fitted(small, (side, side))).abs()
        assert change[..., side // 2 :, :].max() < 1e-5 < 0.05 < change[..., : side // 4, :].max()


def test_a_noise_mask_keeps_what_it_leaves_out(run):
    before, after = run(usual(), masked())
    assert error(after[..., 3:, :], before[..., 3:, :]) < 1e-5
    assert error(after[..., :3, :], before[..., :3, :]) > 0.1


@pytest.mark.parametrize("view", ["flip_vertical", "negate"])
def test_upscaling(run, painted, view):
    small = usual(prompt_2=in_view(RABBIT, view))
    larger = node("AnagramUpscale", model=POCKET, latent=small, vae=VAE, seed=4, scale=1.5)
    found, expected = run(decoded(larger))[0], painted(view, upscale=1.5).pixels
    # The Python API enlarges the picture as saved, in bytes.
    assert error(found.movedim(-1, 0), expected / 255) < 0.01


def test_through_pixels_a_picture_does_not_depend_on_its_place_in_a_batch(run):
    turned = usual(prompt_2=in_view(RABBIT, "rotate"))
    batch, alone = run(
        decoded(turned.changed(latent=empty(batch=2))), decoded(turned.changed(seed=5))
    )
    assert error(batch[1:], alone) < 1e-3
    assert not torch.allclose(batch[:1], alone, atol=0.05)
