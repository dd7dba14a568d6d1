"""The launch flags and the node that we recommend for a CPU."""

import torch

from tests.host.conftest import stocked_host
from tests.host.graphs import POCKET, SDXL, Runner, error, node, optimizer, sampler
from tests.host.test_gradients import difference, gradients


def in_bf16(model):
    """On a CPU, --bf16-unet alone only stores the weights so."""
    return node("ModelComputeDtype", model=model, dtype="bf16")


def test_the_sampler_optimizes_in_bf16_with_pytorch_attention(run):
    with stocked_host("--bf16-unet", "--use-pytorch-cross-attention") as host:
        run_bf16 = Runner(host)
        watched = node("TestWatched", model=in_bf16(SDXL))
        passes = run_bf16(node("TestPasses", model=watched, after=sampler(SDXL, model=watched)))
        assert {x.dtype for _, x in passes} == {torch.bfloat16}
        assert 1e-4 < difference(run_bf16(gradients(in_bf16(SDXL))), run(gradients(SDXL))) < 0.2
        # At these rates, optimizing changes each model's picture over twice as much as bf16 does.
        for loader, rate in (SDXL, 0.1), (POCKET, 1.0):
            optimized = sampler(loader, optimizer=optimizer(null_rate=0.1, latent_rate=rate))
            expected, plain = run(optimized, sampler(loader, optimizer=optimizer(iterations=0)))
            found = run_bf16(optimized.changed(model=in_bf16(loader)))
            assert error(found, expected) < 0.5 * error(plain, expected)
