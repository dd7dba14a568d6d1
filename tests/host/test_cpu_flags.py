"""The launch flags that we recommend for a CPU."""

from tests.host.conftest import stocked_host
from tests.host.graphs import POCKET, SDXL, Runner, error, optimizer, sampler
from tests.host.test_gradients import difference, gradients


def test_the_sampler_optimizes_in_bf16_with_pytorch_attention(run):
    with stocked_host("--bf16-unet", "--use-pytorch-cross-attention") as host:
        run_bf16 = Runner(host)
        assert 1e-4 < difference(run_bf16(gradients(SDXL)), run(gradients(SDXL))) < 0.2
        # At these rates, optimizing changes each model's picture far more than rounding does.
        for loader, rate in (SDXL, 0.1), (POCKET, 1.0):
            optimized = sampler(loader, optimizer=optimizer(null_rate=0.1, latent_rate=rate))
            expected, plain = run(optimized, sampler(loader, optimizer=optimizer(iterations=0)))
            assert error(run_bf16(optimized), expected) < 0.3 * error(plain, expected)
