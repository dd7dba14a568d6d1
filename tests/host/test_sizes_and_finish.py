"""The Sampler paints at a size that the model can draw, and keeps an earlier run's finish."""

import pytest
import torch

from benchmarks.host import HostError, find_host
from tests.host.graphs import (
    POCKET,
    SDXL,
    batched,
    decoded,
    empty,
    error,
    guided,
    guider,
    node,
    optimizer,
    prompt,
    sampler,
)

QUICK = sampler(preset="average", steps=1, optimizer=None)
LARGE = node("VAEEncode", pixels=node("EmptyImage", width=256, height=256), vae=POCKET[2])
AREA = node("ConditioningSetArea", conditioning=prompt("a duck"), width=256, height=256)


def notices(run, graph):
    outputs = run.host.wait(run.queue(graph)).values()
    return [text for output in outputs for text in output.get("text", [])]


@pytest.mark.parametrize(("asked", "own"), [((512, 512), (128, 128)), ((768, 512), (192, 128))])
def test_a_stock_latent_gives_the_picture_of_the_model_s_own_size(run, asked, own):
    large, small = (QUICK.changed(latent=empty(*size)) for size in (asked, own))
    (notice,) = notices(run, large)
    assert "is {}x{}".format(*own) in notice
    assert not notices(run, small)
    assert torch.equal(*run(decoded(large), decoded(small)))


@pytest.mark.parametrize(
    "graph",
    [
        QUICK.changed(latent=LARGE, denoise=0.6),
        QUICK.changed(latent=empty(256, 256), prompt_1=AREA),
        guided(guider(), empty(512, 512)),
        node("AnagramUpscale", model=POCKET, latent=QUICK, vae=POCKET[2], scale=4.0, denoise=0.9),
    ],
    ids=["a starting picture", "an area", "the guider", "upscaling"],
)
def test_what_cannot_shrink_is_refused(run, graph):
    with pytest.raises(HostError, match=r"would scribble at .* Paint at 128x128"):
        run(graph)


def test_a_large_picture_is_refined_at_its_size(run):
    assert run(QUICK.changed(latent=LARGE, denoise=0.5)).shape[-2:] == (32, 32)


def test_another_model_s_empty_latent_gives_the_size_that_it_names(run):
    if "downscale_ratio_spacial" not in (find_host() / "comfy/sample.py").read_text():
        pytest.skip("This host's empty latents do not say their cell size.")
    coarse = node("EmptyHunyuanVideo15Latent", width=64, height=64, length=1)
    off = optimizer(iterations=0)
    found, expected = (sampler(SDXL, latent=each, optimizer=off) for each in (coarse, empty()))
    assert torch.equal(*run(found, expected))


def again(latent):
    return QUICK.changed(latent=latent, denoise=0.01)


def test_a_second_sampler_keeps_the_first_one_s_contrast(run):
    first = sampler(optimizer=optimizer(iterations=0))
    finished, bare, second = run(
        decoded(first), decoded(first, finish=False), decoded(again(first))
    )
    assert error(second, finished) < error(bare, finished) / 2


def test_an_encoded_picture_gets_no_contrast(run):
    encoded = node("VAEEncode", pixels=decoded(sampler()), vae=POCKET[2])
    second = again(encoded).changed(preset="published", optimizer=optimizer(iterations=0))
    assert torch.equal(*run(decoded(second), decoded(second, finish=False)))


def test_a_batch_of_two_finishes_is_refused(run):
    with pytest.raises(HostError, match="differ in their preset's contrast"):
        run(again(batched(sampler(), QUICK)))
