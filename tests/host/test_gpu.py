"""On a GPU, weights that stream in for each call give the picture that resident ones give."""

import pytest
import torch

from benchmarks.host import NO_HOST, find_host, running_host
from tests.host.conftest import PACK
from tests.host.graphs import (
    POCKET,
    Runner,
    decoded,
    error,
    guided,
    guider,
    in_view,
    optimizer,
    prompt,
    sampler,
)

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.skipif(find_host() is None, reason=NO_HOST),
]


def test_offloaded_weights_give_the_same_result(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")  # its rounding would be as large as the limit
    optimized = sampler(optimizer=optimizer(null_rate=0.1, latent_rate=0.1))
    plain = sampler(optimizer=optimizer(iterations=0))
    with running_host(["--highvram", "--fp32-unet"], [PACK]) as host:
        resident, unoptimized = Runner(host)(optimized, plain)
    with running_host(["--novram", "--fp32-unet"], [PACK]) as host:
        streamed = Runner(host)(optimized)
        assert "loaded partially" in host.log
    assert error(streamed, resident) < 0.05 * error(unoptimized, resident)


def test_views_through_pixels_give_the_pictures_of_the_cpu():
    inputs = {"prompt_2": in_view(prompt("a rabbit"), "rotate"), "vae": POCKET[2]}
    fused = guided(guider(fusion="attention", **inputs), sampler_name="euler_ancestral")
    pictures = []
    for flag in "--cpu", "--highvram", "--novram":
        with running_host([flag, "--fp32-unet", "--fp32-vae"], [PACK]) as host:
            pictures.append(torch.cat(Runner(host)(decoded(sampler(**inputs)), decoded(fused))))
    assert max(error(found, pictures[0]) for found in pictures[1:]) < 0.05
