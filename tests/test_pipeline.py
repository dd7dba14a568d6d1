"""Views that go through pixels, own pictures, starting pictures and upscaling."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from anagram_core import AnagramError, View, generate, load_model
from anagram_core.io.images import fitted, to_image
from anagram_core.s2co.blending import FEATHER, blend, pasted, pyramid_blend
from anagram_core.s2co.fusion import PixelFusion
from anagram_core.s2co.noise import noise_for, seeded_noise, trailing_sigmas
from anagram_core.s2co.pipeline import fusion_for
from anagram_core.s2co.sampling import euler_step
from anagram_core.settings import PRESETS, Settings
from anagram_core.views import VIEWS

PAIR = ["a duck", "a rabbit"]
QUICK = {"preset": "average", "size": 64, "steps": 2}
OTHERS = [name for name, view in VIEWS.items() if not view.is_symmetry]


class LossyVAE:
    """A latent is the picture itself, and a round trip darkens it."""

    def decode(self, latents):
        return latents

    def encode(self, pictures):
        return pictures - 0.1


def uniform(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def fusion(view, vae=LossyVAE, **changes):
    views = View(), View.parse(view)
    return fusion_for(views, (1, 1), (128, 128), Settings(**changes), vae and vae())


def distance(one, other):
    return (one.float() - other.float()).abs().mean().item()


@pytest.fixture
def logo(tmp_path):
    pixels = torch.full((3, 96, 64), 255, dtype=torch.uint8)
    pixels[:2, 24:48, 8:56] = 0
    to_image(pixels).save(tmp_path / "logo.png")
    return tmp_path / "logo.png", pixels[:, 16:80]


def test_the_view_decides_the_route():
    through_pixels = {name for name in VIEWS if isinstance(fusion(name), PixelFusion)}
    assert through_pixels == set(OTHERS)
    assert isinstance(fusion("rotate_90", route="pixels"), PixelFusion)
    for view in "jigsaw", "patch_permute":
        with pytest.raises(AnagramError, match=f"VAE is needed for the view {view}"):
            fusion(view, None)


@pytest.mark.parametrize("view", ["jigsaw+negate", "hybrid_distance", "flip_vertical+hybrid_color"])
def test_views_that_agree_already_lose_nothing_to_the_round_trip(view):
    way, picture = fusion(view), uniform(2, 3, 128, 128)
    denoised = torch.stack([each.move(picture) for each in way.views])
    torch.testing.assert_close(way.fuse(denoised, None, LossyVAE()), denoised)
    torch.testing.assert_close(way.decode(denoised, None, LossyVAE()), picture)


@pytest.mark.parametrize("view", OTHERS)
def test_every_view_gets_white_noise(view):
    noise = noise_for(fusion(view).views, seeded_noise([0], (16, 16, 16), "cpu"), 4)[1]
    assert noise.std() == pytest.approx(1, abs=0.03)
    assert (noise[..., 1:] * noise[..., :-1]).mean().abs() < 0.03


@given(st.floats(0, 1), st.integers(0, 99), st.sampled_from([(16, 16), (40, 24), (33, 51)]))
def test_the_pyramid_of_equal_pictures_is_that_picture(detail, seed, size):
    picture, weights = uniform(1, 3, *size, seed=seed), uniform(2, 1, 1, *size, seed=seed + 1)
    torch.testing.assert_close(pyramid_blend(torch.stack([picture] * 2), weights, detail), picture)


def test_the_pyramid_keeps_a_line_that_averaging_halves():
    pictures, weights = torch.ones(2, 1, 3, 64, 64), torch.ones(2, 1, 1, 64, 64)
    pictures[0, ..., 31] = 0
    assert pyramid_blend(pictures, weights, 0)[..., 31].mean() == pytest.approx(0.5)
    assert pyramid_blend(pictures, weights, 1)[..., 31].mean() < 0.15


def test_a_colour_hybrid_has_one_views_greys_and_the_others_colours():
    grey, drawn = VIEWS["hybrid_color"], uniform(2, 1, 3, 16, 16)
    picture = blend(drawn, [View(), grey], torch.ones(2, 1, 1, 16, 16), (1, 1), 0.4)
    torch.testing.assert_close(grey(picture), grey(drawn[1]))
    torch.testing.assert_close(picture - grey(picture), drawn[0] - grey(drawn[0]))


@pytest.mark.filterwarnings("ignore:The optimization diverged")
@pytest.mark.parametrize("view", ["jigsaw", "cylinder_mirror", "negate"])
def test_with_the_optimizer_each_view_gets_its_prompt_whatever_the_batch(pocket, view):
    options = QUICK | {"model": pocket, "preset": "fast"}
    (alone,), batch = (
        generate(PAIR, view, seed=1, **options),
        generate(PAIR, view, count=2, **options),
    )
    assert distance(batch[1].pixels, alone.pixels) < 0.1
    (other,) = generate(["a duck", "a key"], view, seed=1, **options)
    assert distance(other.pixels, alone.pixels) > 1
    assert alone.record["settings"]["optimizer"]["iterations"] == (view != "negate")


def test_a_heavier_view_gets_its_way(pocket):
    def made(prompts, weights):
        return generate(prompts, model=pocket, weights=weights, **QUICK)[0].pixels

    for weights, changed in (
        ([100, 0.01], ["a duck", "a key"]),
        ([0.01, 100], ["a key", "a rabbit"]),
    ):
        assert distance(made(PAIR, weights), made(changed, weights)) < 0.5
        assert distance(made(PAIR, ()), made(changed, ())) > 2


def test_a_negative_prompt_may_be_for_one_view_only(pocket):
    def made(*negative):
        options = QUICK | {"model": pocket, "weights": [100, 0.01], "negative": negative}
        return generate(PAIR, **options)[0].pixels

    assert distance(made("", "a cat"), made()) < 0.5
    assert distance(made("a cat", ""), made("a cat")) < 0.5 < distance(made("a cat"), made())


@pytest.mark.parametrize("view", ["rotate_90", "hybrid_distance"])
def test_a_view_follows_the_users_picture_by_its_strength(pocket, logo, view):
    path, middle = logo
    options = QUICK | {"model": pocket, "picture": path, "picture_view": 2}
    made = [generate(["a cat", "my logo"], view, strength=s, **options)[0] for s in (0, 0.5, 1)]
    wanted = View.parse(view)(middle) if view == "hybrid_distance" else middle
    free, led, held = (distance(View.parse(view)(one.pixels), wanted) for one in made)
    assert free > led > held
    assert held < 0.7 * free  # the other view still counts


@pytest.mark.parametrize("view", ["rotate_90", "jigsaw"])
def test_less_denoise_stays_nearer_the_start(pocket, logo, view):
    path, middle = logo
    made = [generate(PAIR, view, model=pocket, start=path, denoise=d, **QUICK) for d in (0.05, 0.9)]
    near, far = (distance(one.pixels, middle) for (one,) in made)
    assert near < far / 2


def test_outside_the_mask_the_start_is_kept_exactly(pocket, logo, tmp_path):
    path, middle = logo
    Image.fromarray(np.arange(64)[None].repeat(64, 0) >= 32).save(tmp_path / "mask.png")
    (made,) = generate(PAIR, model=pocket, start=path, mask=tmp_path / "mask.png", **QUICK)
    assert made.pixels[..., :32].equal(middle[..., :32])
    assert distance(made.pixels[..., 32:], middle[..., 32:]) > 6


def right_half(mode="L", side=64):
    mask = Image.new(mode, (side, side))
    mask.paste("white", (side // 2, 0, side, side))
    return mask


def test_a_mask_on_a_clear_layer_is_the_same_mask(pocket, logo):
    on_black, on_clear = (
        generate(PAIR, model=pocket, start=logo[0], mask=right_half(mode), **QUICK)[0]
        for mode in ("L", "RGBA")
    )
    assert on_clear.pixels.equal(on_black.pixels)


def test_a_hard_mask_leaves_no_seam(pocket):
    start = Image.new("RGB", (64, 64), (70, 150, 160))
    (made,) = generate(PAIR, model=pocket, start=start, mask=right_half(), denoise=0.2, **QUICK)
    assert distance(made.pixels[..., 31], made.pixels[..., 32]) < 3


def test_pasting_shows_nothing_that_the_mask_covers_and_changes_only_its_rim():
    painted, start, other = uniform(3, 1, 3, 64, 64)
    mask = (torch.arange(64) >= 32).float().expand(1, 1, 64, 64)
    made = pasted(painted, start, mask, FEATHER)
    torch.testing.assert_close(made, pasted(painted, start.lerp(other, mask), mask, FEATHER))
    assert made[..., 32 + FEATHER :].equal(painted[..., 32 + FEATHER :])


@pytest.mark.parametrize("count", [1, 2])
def test_upscaling_takes_what_the_mask_keeps_from_the_sharp_original(pocket, count):
    sharp = (255 * uniform(3, 128, 128)).byte()
    options = QUICK | {"start": to_image(sharp), "mask": right_half(side=128), "count": count}
    for made in generate(PAIR, model=pocket, upscale=2, **options):
        assert made.pixels[..., :64].equal(sharp[..., :64])
        assert distance(made.pixels[..., 64:], sharp[..., 64:]) > 20


def test_a_presets_contrast_is_not_put_on_the_users_picture(pocket):
    greys = Image.new("L", (64, 64), 70)
    greys.paste(200, (32, 0, 64, 64))
    options = {"preset": "published", "iterations": 0, "weights": [100, 1], "strength": 1}
    (made,) = generate(PAIR, model=pocket, picture=greys, size=64, **options)
    dark, light = (made.pixels[:, 16:48, at : at + 8].float().mean() for at in (12, 44))
    assert (dark, light) == pytest.approx((70, 200), abs=20)  # the VAE shifts them a little


@pytest.mark.parametrize("view", ["flip_vertical", "jigsaw"])
def test_upscaling_gives_the_same_anagram_larger(pocket, view):
    small, large = (generate(PAIR, view, model=pocket, upscale=s, **QUICK)[0] for s in (1, 2))
    assert large.picture.size == (128, 128)
    shrunk = 255 * fitted(large.pixels[None] / 255, (64, 64))
    (stranger,) = generate(PAIR, view, model=pocket, seed=1, **QUICK)
    assert 0 < distance(shrunk, small.pixels) < distance(shrunk, stranger.pixels) / 2


@pytest.mark.parametrize("stepping", ["euler", "ancestral", "renoise"])
def test_each_stepping_lands_on_the_next_noise_level(stepping):
    old, fresh = torch.randn(2, 100_000, generator=torch.Generator().manual_seed(0))
    stepped = euler_step(3 + 4 * old, torch.tensor(3.0), fresh, 4, 2, stepping) - 3
    assert stepped.std() == pytest.approx(2, rel=0.02)
    kept = {"euler": 2, "ancestral": 1, "renoise": 0}[stepping]
    assert (stepped * old).mean() == pytest.approx(kept, abs=0.03)


@pytest.mark.parametrize("change", [{"stepping": "euler"}, {"first_timestep": 399}])
def test_other_schedules_start_from_noise_of_their_own_level(pocket, change):
    options = QUICK | change | {"model": pocket}
    (asked,), (unasked,) = (generate(PAIR, scaled_start=s, **options) for s in (True, False))
    assert asked.pixels.equal(unasked.pixels)


def test_timesteps_are_thousandths_of_any_table():
    table, lcm = torch.arange(1000.0), torch.arange(19.0, 1000, 20)
    assert trailing_sigmas(table, Settings()) == [999, 749, 499, 249, 0]
    assert trailing_sigmas(table, Settings(steps=2, denoise=0.3)) == [299, 149, 0]
    assert trailing_sigmas(table, Settings(steps=1, first_timestep=399)) == [399, 0]
    assert trailing_sigmas(lcm, PRESETS["match"]) == [999, 759, 499, 0]
    assert trailing_sigmas(lcm, Settings(steps=200)) == [*lcm.flip(0).tolist(), 0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("view", [*OTHERS, "rotate_90"])
def test_cuda_makes_the_cpus_picture(pocket, logo, view):
    options = QUICK | {"picture": logo[0], "upscale": 2, "fusion": "attention"}
    (on_cpu,), (on_gpu,) = (
        generate(PAIR, view, model=m, **options) for m in (pocket, load_model())
    )
    assert distance(on_cpu.pixels, on_gpu.pixels) < 2
