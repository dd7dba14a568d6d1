"""The CPU's stand-ins give the numbers of the layers that they stand in for."""

import pytest
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL
from diffusers.models.activations import GEGLU
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from anagram_core.backends.vae import VaeCodec
from anagram_core.runtime import products, winograd
from anagram_core.runtime.cpu_layers import cpu_layers
from anagram_core.runtime.patching import swapped


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


few, sides = st.integers(1, 5), st.integers(2, 23)


@given(few, few, few, sides, sides, st.integers(1, 40), st.integers(1, 20))
def test_winograd_is_the_convolution_however_it_is_split(
    rows, inputs, outputs, height, width, tiles, kernels
):
    x, weight = normal(rows, inputs, height, width).requires_grad_(), normal(outputs, inputs, 3, 3)
    upstream = normal(rows, outputs, height, width)
    expected = F.conv2d(x, weight, normal(outputs), padding=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "_TILES_AT_ONCE", tiles)
        patch.setattr(winograd, "_KERNELS_AT_ONCE", kernels)
        found = winograd.convolve(x, weight, normal(outputs))
        gradients = [torch.autograd.grad(y, x, upstream)[0] for y in (found, expected)]
    assert found.shape == expected.shape
    assert error(found, expected) < 1e-5
    assert error(*gradients) < 1e-5


@pytest.mark.parametrize(
    "change",
    [
        {"in_channels": 128},
        {"kernel_size": 1},
        {"kernel_size": 1, "padding": 0, "stride": 2},
        {"kernel_size": 1, "padding": 0, "groups": 2},
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"padding_mode": "circular"},
        {"dtype": torch.bfloat16},
        {"device": "meta"},
    ],
    ids=str,
)
def test_any_other_convolution_is_left_alone(change):
    usual = {"in_channels": 512, "out_channels": 256, "kernel_size": 3, "padding": 1}
    assert cpu_layers(nn.Conv2d(**usual))
    assert not cpu_layers(nn.Conv2d(**usual | change))


@pytest.mark.parametrize(
    ("kind", "arguments", "shape"),
    [
        (nn.Conv2d, (256, 260, 3, 1, 1), (2, 256, 13, 18)),
        (nn.Conv2d, (256, 260, 1), (2, 256, 3, 5)),
        (GEGLU, (256, 300), (2, 7, 256)),
        (nn.Linear, (256, 300), (2, 7, 256)),
        (nn.Linear, (256, 300, False), (256,)),
    ],
    ids=["3x3", "1x1", "gated", "linear", "no bias"],
)
@pytest.mark.parametrize("by_onednn", sorted({False, torch.backends.mkldnn.is_available()}))
def test_a_stand_in_has_its_layers_output_and_gradient(
    kind, arguments, shape, by_onednn, monkeypatch
):
    monkeypatch.setattr(products, "BY_ONEDNN", by_onednn)
    torch.manual_seed(0)
    layer, x = kind(*arguments).requires_grad_(False), normal(*shape).requires_grad_()

    def results():
        output = layer(x)
        output += 1  # as some blocks do
        with torch.inference_mode():
            plain = layer(x.detach())
        return output, plain, *torch.autograd.grad(output, x, normal(*output.shape))

    with swapped(cpu_layers(layer)):
        assert "forward" in vars(layer)
        found = results()
    assert max(map(error, found, results())) < 1e-5


def test_a_layer_that_was_changed_by_hand_is_left_alone():
    class Standardized(nn.Conv2d):
        pass

    patched, hooked = (nn.Conv2d(256, 256, 3, padding=1) for _ in range(2))
    patched._conv_forward = F.conv2d
    hooked.register_forward_hook(lambda *_: None)
    assert not cpu_layers(nn.Sequential(patched, hooked, Standardized(256, 256, 3, padding=1)))


@torch.no_grad()
def test_a_wide_vae_decodes_as_it_does_by_itself():
    torch.manual_seed(0)
    vae = AutoencoderKL(block_out_channels=(256,), scaling_factor=1).eval()
    latents = normal(1, 4, 18, 21)
    expected = (vae.decode(latents).sample / 2 + 0.5).clamp(0, 1)
    assert 0 < error(VaeCodec(vae, lambda needed: None).decode(latents), expected) < 1e-5
    assert not any("forward" in vars(layer) for layer in vae.modules())
