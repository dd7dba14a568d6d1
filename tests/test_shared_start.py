import pytest
import torch

from anagram_core.backends.unet import UNetDenoiser, sigmas_of
from anagram_core.method.text import Text
from benchmarks.parity.fixtures import small_unet
from benchmarks.replay import SDXL_SCHEDULE


@pytest.mark.parametrize(("pooled", "rows"), [(0.0, 2), (1.0, 4)], ids=["alike", "pooled differs"])
@pytest.mark.parametrize("lean", [False, True])
def test_two_texts_share_what_they_can_and_get_what_each_would_alone(pooled, rows, lean):
    torch.manual_seed(0)
    unet = small_unet()
    denoiser = UNetDenoiser(unet, sigmas_of(SDXL_SCHEDULE))
    shape = 2, 1, 5, unet.config.cross_attention_dim
    texts = [Text(torch.randn(shape), torch.full((2, 1, 1280), each)) for each in (pooled, 0.0)]
    latents = torch.randn(2, 1, 4, 16, 16, requires_grad=True)
    upstream = torch.randn(2, *latents.shape)

    def with_gradient(predictions):
        noise = torch.stack([prediction.noise for prediction in predictions])
        return noise, *torch.autograd.grad(noise, latents, upstream)

    alone = with_gradient([denoiser.predict(latents, 3.0, text)[0] for text in texts])
    denoiser.lean, seen = lean, []
    first = unet.down_blocks[0].resnets[0].norm1
    with first.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0]))):
        together = with_gradient(denoiser.predict(latents, 3.0, *texts))
    assert seen == [rows] * (1 + lean)
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-3)
