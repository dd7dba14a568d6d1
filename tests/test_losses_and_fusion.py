import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from anagram_core.s2co.fusion import Fusion, attention_weights
from anagram_core.s2co.losses import low_pass, structure_loss
from anagram_core.views import View


def wave(down, across, height=40, width=60):
    rows, columns = (torch.arange(n) + 0.5 for n in (height, width))
    return torch.outer(
        (math.pi * down * rows / height).cos(), (math.pi * across * columns / width).cos()
    )[None]


def energy(latent, form, percentile=10):
    return low_pass(latent, percentile, form).square().sum() / latent.square().sum()


@pytest.mark.parametrize(
    ("down", "across", "in_2d", "in_separable"),
    [(3, 5, 1, 2), (4, 5, 0, 1), (3, 6, 0, 1), (4, 6, 0, 0)],
)
def test_what_each_form_of_the_low_pass_keeps(down, across, in_2d, in_separable):
    assert energy(wave(down, across), "2d") == pytest.approx(in_2d, abs=1e-5)
    assert energy(wave(down, across), "separable") == pytest.approx(in_separable, abs=1e-5)


def test_a_small_latent_still_keeps_its_mean():
    assert energy(torch.ones(1, 16, 16), "2d", percentile=5) == pytest.approx(1)


def test_two_views_structure_loss_is_their_clean_predictions_distance():
    denoised = torch.stack([wave(1, 1), (wave(1, 2) + wave(20, 20)).flip(-2), wave(2, 2)])[:, None]
    # A negative has a layout of its own.
    expected = (wave(1, 1) - wave(1, 2)).square().sum()[None]
    views = list(map(View.parse, ["identity", "flip_vertical", "negate"]))
    torch.testing.assert_close(structure_loss(denoised[:2], views[:2], 10, "2d"), expected)
    torch.testing.assert_close(structure_loss(denoised, views, 10, "2d"), expected)


@given(st.integers(2, 4), st.integers(0, 1000), st.sampled_from([0, 1e-30, 1e-3, 1]))
def test_fusion_weights_are_shares_whatever_the_maps(views, seed, scale):
    maps = torch.rand(views, 2, 1, 3, 5, generator=torch.Generator().manual_seed(seed)) ** 8
    maps[-1] *= scale  # a weak last map shifts the others below zero
    weights = attention_weights(maps)
    assert weights.min() >= 0
    torch.testing.assert_close(weights.sum(0), torch.ones(2, 1, 3, 5))


def test_a_place_goes_to_the_view_that_attends_there():
    maps = torch.tensor([[1.0, 0], [1, 0]]).view(2, 1, 1, 1, 2)
    denoised = torch.tensor([[4.0, 4], [8, 8]]).view(2, 1, 1, 1, 2)

    def fused(weights=(1, 1), by_attention=True):
        fusion = Fusion((View(), View.parse("flip_horizontal")), weights, by_attention)
        return fusion.fuse(denoised, maps, None).flatten()

    assert fused().tolist() == pytest.approx([4, 8, 8, 4])
    assert fused(by_attention=False).tolist() == [6] * 4
    assert fused(by_attention=False, weights=(3, 1)).tolist() == [5] * 4
