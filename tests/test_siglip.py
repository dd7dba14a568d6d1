"""With the judge that reports. Its first use downloads 800 MB."""

import pytest
import torch
from transformers import AutoProcessor

from anagram_core import AnagramError, Judge, View, generate
from anagram_core.models.sources import JUDGE


@pytest.fixture(scope="module")
def siglip():
    try:
        return Judge(JUDGE)
    except AnagramError:
        pytest.skip(f"{JUDGE} could not be downloaded")


@pytest.fixture(scope="module")
def readme_picture(pocket):
    return generate(["a cat", "a car"], model=pocket, seed=1)[0]


def test_the_readmes_command_makes_a_true_anagram(siglip, pocket, readme_picture):
    things = [name for name in pocket.card.subjects if not name.startswith("letter")]
    views, captions = [View(), View.parse("flip_vertical")], [f"an icon of a {t}" for t in things]
    (similarity,) = siglip.similarity(readme_picture.pixels[None] / 255, views, captions)
    assert [things[index] for index in similarity.argmax(1)] == ["cat", "car"]


def test_our_cosines_are_those_of_the_models_own_preprocessing(siglip, readme_picture):
    texts = ["a cat", "a lighthouse at dusk"]
    inputs = AutoProcessor.from_pretrained(JUDGE)(
        text=texts, images=readme_picture.picture, padding="max_length", return_tensors="pt"
    )
    output = siglip.model(**inputs)
    (found,) = siglip.similarity(readme_picture.pixels[None] / 255, [View()], texts)
    torch.testing.assert_close(found, output.image_embeds @ output.text_embeds.T, atol=3e-3, rtol=0)
