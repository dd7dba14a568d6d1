import itertools

import numpy as np
import pytest
import torch
from PIL import Image

from anagram_core import AnagramError, View
from anagram_core.api.request import views_for
from anagram_core.views import VIEWS
from anagram_core.views.symmetries import SYMMETRIES

GRID = torch.arange(12, dtype=torch.uint8).view(3, 4)
AS_PILLOW_NAMES_THEM = {
    "flip_vertical": Image.Transpose.FLIP_TOP_BOTTOM,
    "flip_horizontal": Image.Transpose.FLIP_LEFT_RIGHT,
    "flip_diagonal": Image.Transpose.TRANSPOSE,
    "flip_antidiagonal": Image.Transpose.TRANSVERSE,
    "rotate_90": Image.Transpose.ROTATE_270,  # Pillow counts anticlockwise
    "rotate_180": Image.Transpose.ROTATE_180,
    "rotate_270": Image.Transpose.ROTATE_90,
}


@pytest.mark.parametrize("name", AS_PILLOW_NAMES_THEM)
def test_a_view_does_what_its_name_says(name):
    expected = Image.fromarray(GRID.numpy()).transpose(AS_PILLOW_NAMES_THEM[name])
    assert np.array_equal(VIEWS[name](GRID), expected)


@pytest.mark.parametrize("view", [VIEWS[name] for name in SYMMETRIES], ids=SYMMETRIES)
def test_the_inverse_restores_the_picture(view):
    assert torch.equal(view.inverse(view(GRID)), GRID)


def test_views_compose_from_left_to_right():
    for first, second in itertools.product(SYMMETRIES, repeat=2):
        composed = View.parse(f"{first} + {second}")
        assert torch.equal(composed(GRID), VIEWS[second](VIEWS[first](GRID)))


@pytest.mark.parametrize(
    ("prompts", "given", "names"),
    [
        (2, (), ["identity", "flip_vertical"]),
        (2, "rotate_90", ["identity", "rotate_90"]),
        (2, ["rotate_90", "identity"], ["rotate_90", "identity"]),
        (4, (), ["identity", "rotate_90", "rotate_180", "rotate_270"]),
    ],
)
def test_the_first_view_is_upright_unless_it_is_given(prompts, given, names):
    assert [view.name for view in views_for(prompts, given)] == names


def test_two_prompts_cannot_share_a_view():
    with pytest.raises(AnagramError, match="Prompts 1 and 2 have the same view"):
        views_for(2, "rotate_90+rotate_270")
