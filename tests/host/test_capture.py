"""Attention Capture changes nothing, and its maps are the keywords' attention."""

import pytest
import torch

from anagram_core.render.plots import normalized
from anagram_core.s2co.attention import resize
from anagram_core.s2co.conditioning import Conditioning
from tests.host.graphs import (
    POCKET,
    SDXL,
    captured,
    empty,
    error,
    ksampler,
    maps,
    node,
    prompt,
    sampler,
    stock_prompt,
)


def expected_masks(sdxl, conditioning, latent, size):
    """The masks of a run's first step, by diffusers."""
    parts = "embedding", "pooled_output", "anagram_keywords"
    embedding, pooled, keywords = (conditioning[name][None] for name in parts)
    text = Conditioning(embedding, pooled, keywords[None])
    sigma = sdxl.denoiser.training_sigmas[-1].item()
    (prediction,) = sdxl.denoiser.denoise(latent[None] * (sigma**2 + 1) ** 0.5, sigma, text)
    return normalized(resize(prediction.maps[0, :, 0], size))


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("make", [ksampler, sampler])
@pytest.mark.parametrize("loader", [POCKET, SDXL], ids=["pocket", "sdxl"])
def test_capture_leaves_the_picture_bit_identical(run, make, loader):
    assert torch.equal(*run(make(loader, model=captured(loader)), make(loader)))


@pytest.mark.parametrize(
    ("model", "negative"),
    [
        (SDXL, ""),
        (SDXL, "very " * 80),
        (node("TestPatch", model=SDXL, kind="one_at_a_time"), ""),
        (node("PerturbedAttentionGuidance", model=SDXL), ""),
    ],
    ids=["plain", "long negative", "split batch", "PAG"],
)
def test_maps_under_the_stock_sampler_are_right(run, sdxl, model, negative):
    duck = prompt("a red duck", "duck", SDXL)
    latent = ksampler(
        SDXL,
        model=captured(model),
        positive=duck,
        negative=stock_prompt(negative, SDXL),
        latent_image=empty(72, 56, batch=2),
        scheduler="simple",
    )
    conditioning, heat, masks = run(duck, maps(latent, step=1)[0], maps(latent, step=1)[1])
    assert heat.shape == (2, 56, 72, 3)
    assert error(masks, expected_masks(sdxl, conditioning, noise(0, 2, 4, 7, 9), (56, 72))) < 1e-3


def test_maps_under_the_anagram_sampler_are_each_in_their_own_view(run, sdxl):
    latent = sampler(SDXL, model=captured(SDXL), preset="average", optimizer=None)
    masks = run(maps(latent, step=1)[1])
    start = noise(0, 1, 4, 8, 8)
    for mask, text, seen in zip(masks, ["a duck", "a rabbit"], [start, start.flip(2)], strict=True):
        conditioning = run(prompt(text, loader=SDXL))
        assert error(mask[None], expected_masks(sdxl, conditioning, seen, (64, 64))) < 1e-3


def test_two_samplers_on_one_model_keep_their_own_maps(run):
    first, second = (ksampler(SDXL, model=captured(SDXL), seed=seed) for seed in (11, 12))
    run(first, second)
    # Capturing twice is another model to the host's cache, so this runs anew.
    alone = first.changed(model=captured(captured(SDXL)))
    assert torch.equal(*run(maps(first)[1], maps(alone)[1]))
    assert not torch.equal(*run(maps(first)[1], maps(second)[1]))


def test_each_step_has_its_map_and_step_0_is_none_of_them(run):
    latent = ksampler(SDXL, model=captured(SDXL), positive=stock_prompt("a duck", SDXL))
    mean, first, second = run(*(maps(latent, step=step)[1] for step in range(3)))
    assert min(error(first, second), error(mean, first), error(mean, second)) > 1e-3
