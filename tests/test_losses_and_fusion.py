import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from anagram_core.dct import low_spectrum
from anagram_core.fusion import fuse, fusion_weights
from anagram_core.losses import structure_loss


def wave(down, across, height=40, width=60):
    rows, columns = (torch.arange(n) + 0.5 for n in (height, width))
    return torch.outer(
        (math.pi * down * rows / height).cos(), (math.pi * across * columns / width).cos()
    )[None]


def energy(latent, form, percentile=10):
    return low_spectrum(latent, percentile, form).square().sum() / latent.square().sum()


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
    noise = torch.stack([wave(1, 1), wave(0, 2) + wave(20, 20)])[:, None]
    expected = (3 * (wave(1, 1) - wave(0, 2))).square().sum()
    torch.testing.assert_close(structure_loss(noise, 3.0, 10, "2d"), expected[None])


@given(st.integers(2, 4), st.integers(0, 1000), st.sampled_from([0, 1e-30, 1e-3, 1]))
def test_fusion_weights_are_shares_whatever_the_maps(views, seed, scale):
    maps = torch.rand(views, 2, 1, 3, 5, generator=torch.Generator().manual_seed(seed)) ** 8
    maps[-1] *= scale  # a weak last map shifts the others below zero
    weights = fusion_weights(maps, (6, 10))
    assert weights.min() >= 0
    torch.testing.assert_close(weights.sum(0), torch.ones(2, 1, 6, 10))


def test_a_place_goes_to_the_view_that_attends_there():
    maps = torch.tensor([[1.0, 0], [0, 1]]).view(2, 1, 1, 1, 2)
    noise = torch.tensor([[5.0, 5], [7, 7]]).view(2, 1, 1, 1, 2)
    assert fuse(noise, maps, "attention").flatten().tolist() == [5, 7]
    assert fuse(noise, maps, "mean").flatten().tolist() == [6, 6]
