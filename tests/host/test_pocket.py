"""The pocket model in the host is the pocket model on diffusers."""

import pytest
import torch

from anagram_core import generate
from tests.host.graphs import (
    GENTLE,
    POCKET,
    assert_same_picture,
    decoded,
    empty,
    error,
    in_view,
    ksampler,
    node,
    optimizer,
    prompt,
    sampler,
    stock_prompt,
)


@pytest.mark.parametrize("text", ["a red duck", "letter Q", "a fluffy cat" + ", blue" * 9])
def test_the_clip_equals_diffusers(run, pocket, text):
    found, expected = run(prompt(text)), pocket.encode(text)
    assert error(found["embedding"], expected.embedding[0]) < 1e-4
    assert torch.equal(found["anagram_keywords"], expected.keywords[0, 0])


def test_the_vae_equals_diffusers(run, pocket):
    image = node("VAEDecode", samples=ksampler(), vae=POCKET[2])
    latent, pixels, encoded = run(ksampler(), image, node("VAEEncode", pixels=image, vae=POCKET[2]))
    pixels = pixels.movedim(-1, 1)
    assert error(pixels, pocket.vae.decode(latent * pocket.vae.scale)) < 1e-4
    assert error(encoded * pocket.vae.scale, pocket.vae.encode(pixels)) < 1e-4


def test_the_stock_sampler_runs_the_model_as_diffusers_does(run, pocket):
    found = run(ksampler(steps=1, cfg=1.0, scheduler="simple", seed=3))
    sigma = pocket.denoiser.training_sigmas[-1].item()
    noise = torch.randn(found.shape, generator=torch.Generator().manual_seed(3))
    start = noise * (sigma**2 + 1) ** 0.5
    (prediction,) = pocket.denoiser.denoise(start[None], sigma, pocket.encode("a duck"))
    expected = prediction.denoised[0] / pocket.vae.scale
    assert error(found, expected) < 1e-3


def test_the_default_graph_gives_the_picture_of_generate(run):
    image = run(decoded(sampler(preset="auto", steps=0, optimizer=None, seed=5)))
    (expected,) = generate(["a duck", "a rabbit"], seed=5, size=(64, 64))
    assert_same_picture(image[0], expected)


@pytest.mark.parametrize(
    ("preset", "views", "size", "count", "negative"),
    [
        ("published", ["flip_vertical"], (64, 64), 2, None),
        ("paper", ["rotate_90"], (72, 72), 1, None),
        ("published", ["rotate_180"], (88, 48), 1, "blurry"),
        ("published", ["flip_horizontal", "flip_diagonal"], (64, 64), 1, None),
        ("average", ["rotate_90", "rotate_180", "rotate_270"], (64, 64), 2, None),
    ],
)
def test_graphs_give_the_pictures_of_generate(run, pocket, preset, views, size, count, negative):
    texts = ["a duck", "a rabbit" + ", red" * 9, "a cat", "letter A"][: len(views) + 1]
    keywords = ["duck", "rabbit", "", "letter"][: len(texts)]
    prompts = {
        f"prompt_{number}": in_view(prompt(text, words), kind)
        for number, text, words, kind in zip(
            range(1, 5), texts, keywords, ["identity", *views], strict=False
        )
    }
    options = vars(pocket.card.settings(preset).optimizer) | GENTLE
    latent = sampler(
        **prompts,
        latent=empty(*size, count),
        preset=preset,
        seed=7,
        cfg=2.0,
        optimizer=optimizer(**options),
        negative=negative and stock_prompt(negative),
    )
    request = {"keywords": keywords, "negative": negative, "size": size, "count": count, "seed": 7}
    expected = generate(
        texts, views, model=pocket, preset=preset, steps=2, cfg=2.0, **request, **options
    )
    for image, anagram in zip(run(decoded(latent)), expected, strict=True):
        assert_same_picture(image, anagram)
