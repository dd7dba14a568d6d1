"""A wide residual block, short of memory on a CPU."""

from contextlib import nullcontext

import pytest
import torch
from diffusers.models.resnet import ResnetBlock2D

from anagram_core.method.recomputing import recomputing
from anagram_core.runtime import winograd
from anagram_core.runtime.cpu_layers import cpu_layers
from anagram_core.runtime.patching import swapped


def gradient(block, side, lean):
    """Return it with the number of tensors, as large as the input, that were kept for it."""
    torch.manual_seed(1)
    x, time = torch.randn(2, 256, side, side, requires_grad=True), torch.randn(2, 256)
    layers, kept = cpu_layers(block), set()

    def keep(tensor):
        if tensor.ndim == 4:
            kept.add(tensor.untyped_storage().data_ptr())
        return tensor

    shorter = recomputing([block], lambda due: None, lambda: swapped(layers))
    saving = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    with swapped(layers), shorter if lean else nullcontext(), saving:
        output = block(x, time)
    return torch.autograd.grad(output, x, torch.randn_like(output))[0], len(kept)


@pytest.fixture
def block():
    torch.manual_seed(0)
    return ResnetBlock2D(in_channels=256, temb_channels=256).requires_grad_(False)


@pytest.mark.parametrize(("side", "kept", "convolutions"), [(16, 2, 2), (64, 1, 6)])
def test_a_small_block_keeps_its_convolution_and_a_large_one_runs_again_by_rows(
    block, side, kept, convolutions, monkeypatch
):
    expected, all_kept = gradient(block, side, lean=False)
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *args: calls.append(1) or convolve(*args))
    found, some_kept = gradient(block, side, lean=True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert (all_kept, some_kept, len(calls)) == (4, kept, convolutions)


def test_a_norm_that_is_written_to_before_its_activation_keeps_its_gradient(block):
    with block.norm2.register_forward_hook(lambda _, __, normal: normal.mul_(3)):
        expected, found = (gradient(block, 16, lean)[0] for lean in (False, True))
    torch.testing.assert_close(found, expected)
