"""What a model's folder says of itself, and the sizes that follow."""

import pytest

from anagram_core import AnagramError, generate
from anagram_core.models.card import ModelCard
from anagram_core.models.sources import POCKET

PAIR = ["a duck", "a rabbit"]


@pytest.mark.parametrize(
    ("size", "drawn"),
    [
        ((64, 64), (64, 64)),
        ((192, 192), (192, 192)),
        ((200, 200), (128, 128)),
        ((512, 768), (128, 192)),
        ((832, 1216), (128, 192)),
        ((1024, 256), (192, 64)),
        ((4096, 32), (192, 32)),
    ],
)
def test_the_pocket_model_draws_up_to_half_again_its_side(size, drawn):
    assert ModelCard.read(POCKET).drawable(size) == drawn


def test_a_folder_without_a_card_draws_any_size(tmp_path):
    (tmp_path / "unet").mkdir()
    (tmp_path / "unet" / "config.json").write_text('{"sample_size": 16}')
    assert ModelCard.read(tmp_path).drawable((1024, 1024)) == (1024, 1024)


@pytest.mark.parametrize("options", [{"size": 512}, {"upscale": 2, "upscale_denoise": 0.9}])
def test_a_size_that_would_give_scribbles_is_refused(options):
    with pytest.raises(AnagramError, match=r"Paint at 128x128, .* --upscale"):
        generate(PAIR, **options)


def test_a_large_picture_can_be_refined(pocket):
    (small,) = generate(PAIR, model=pocket, size=32, drafts=1)
    options = {"start": small.picture, "denoise": 0.5, "drafts": 1, "steps": 1}
    assert generate(PAIR, model=pocket, size=200, **options)[0].picture.size == (200, 200)


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b'{"subjects": {', b"\xff\x00\xfe", b"[]", b'{"colour": 1}'),
        *(b'{"subjects": ["cat"]}', b'{"subjects": {"cat": 3}}', b'{"tuned": {"fast": 1}}'),
    ],
)
def test_a_damaged_card_is_named(tmp_path, content):
    (tmp_path / "anagram.json").write_bytes(content)
    with pytest.raises(AnagramError, match=r"anagram\.json is damaged"):
        ModelCard.read(tmp_path)
