"""Views are exact moves of pixels."""

import pytest
import torch

from tests.host.graphs import decoded, empty, error, in_view, node, prompt, sampler, view

# On (batch, height, width, ...).
MOVES = {
    "identity": lambda x: x,
    "flip_vertical": lambda x: x.flip(1),
    "flip_horizontal": lambda x: x.flip(2),
    "flip_diagonal": lambda x: x.transpose(1, 2),
    "flip_antidiagonal": lambda x: x.transpose(1, 2).flip(1, 2),
    "rotate_90": lambda x: x.rot90(-1, (1, 2)),
    "rotate_180": lambda x: x.rot90(2, (1, 2)),
    "rotate_270": lambda x: x.rot90(1, (1, 2)),
}
LATENT = sampler(latent=empty(64, 48))
IMAGE = decoded(LATENT)


@pytest.mark.parametrize("kind", MOVES)
def test_apply_view_moves_images_latents_and_masks_and_back(run, kind):
    mask = node("ImageToMask", image=IMAGE)
    there = node("AnagramApplyView", view=view(kind), image=IMAGE, latent=LATENT, mask=mask)
    back = there.changed(inverse=True, image=there[0], latent=there[1], mask=there[2])
    image, latent, mask = before = run(IMAGE, LATENT, mask)
    assert torch.equal(run(there[0]), MOVES[kind](image))
    assert torch.equal(run(there[1]).movedim(1, -1), MOVES[kind](latent.movedim(1, -1)))
    assert torch.equal(run(there[2]), MOVES[kind](mask))
    assert all(map(torch.equal, run(back[0], back[1], back[2]), before, strict=True))


def test_views_compose_in_order(run):
    both = view("flip_horizontal").changed(after=view("rotate_90"))
    image, moved = run(IMAGE, node("AnagramApplyView", view=both, image=IMAGE))
    assert torch.equal(moved, MOVES["flip_horizontal"](MOVES["rotate_90"](image)))


def test_decode_gives_each_picture_s_views_in_order(run):
    result = decoded(sampler(prompt_3=in_view(prompt("a cat"), "rotate_90"), latent=empty(batch=2)))
    pictures, views = run(result[0], result[1])
    assert pictures.shape == (2, 64, 64, 3)
    for at, kind in enumerate(["identity", "flip_vertical", "rotate_90"]):
        assert torch.equal(views[at::3], MOVES[kind](pictures))


def test_a_moved_latent_still_decodes_to_the_same_views(run):
    moved = node("AnagramApplyView", view=view("rotate_90"), latent=LATENT)[1]
    assert error(*run(decoded(moved)[1], IMAGE[1])) < 1e-5


def test_the_finish_can_be_left_off(run):
    finished, raw = run(IMAGE, decoded(LATENT, finish=False))
    means = raw.mean((1, 2), keepdim=True)
    assert error(finished, (means + 1.5 * (raw - means) - 0.1).clamp(0, 1)) < 1e-5
