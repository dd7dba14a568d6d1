"""Whatever stock nodes do to a latent, each picture keeps its own run, or is refused."""

import json

import pytest
import torch

from benchmarks.host import HostError, running_host
from tests.host.conftest import PACK
from tests.host.graphs import (
    POCKET,
    Runner,
    batched,
    captured,
    decoded,
    empty,
    error,
    from_batch,
    guided,
    guider,
    in_view,
    ksampler,
    maps,
    node,
    prompt,
    sampler,
    view,
)


def painted(kind, batch=1, **inputs):
    second = in_view(prompt("a rabbit"), kind)
    usual = {"model": captured(POCKET), "latent": empty(batch=batch), "vae": POCKET[2]}
    return sampler(prompt_2=second, **usual | inputs)


def enlarged(latent):
    return node("LatentUpscaleBy", samples=latent, upscale_method="bislerp", scale_by=1.5)


def shown(run, latent):
    file = run.shown(node("AnagramPreview", picture=decoded(latent), latent=latent))["anagram"][0]
    return json.loads((run.host.base / "temp" / "anagram" / file).read_bytes())


FLIP, TURN, JIGSAW = painted("flip_vertical"), painted("rotate_90"), painted("jigsaw", 3)
GUIDED = guided(guider(model=captured(POCKET), prompt_2=TURN.inputs["prompt_2"]), empty(batch=2))
MIXED = batched(FLIP, TURN)
READERS = {
    "views": lambda latent: decoded(latent)[1],
    "maps": lambda latent: maps(latent)[1],
    "losses": lambda latent: node("AnagramLossPlot", latent=latent),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_picture_is_the_same_in_any_batch(run, reader):
    read = READERS[reader]
    jigsaw, turn, fused = run(read(JIGSAW), read(TURN), read(GUIDED))
    for latent, expected in [
        (from_batch(JIGSAW, 2), jigsaw.chunk(3)[2]),
        (from_batch(MIXED, 1), turn),
        (from_batch(batched(FLIP, GUIDED), 2), fused.chunk(2)[1]),
        (node("RepeatLatentBatch", samples=JIGSAW, amount=2), torch.cat([jigsaw, jigsaw])),
        (
            node("RebatchLatents", latents=from_batch(JIGSAW, 1, 2), batch_size=2),
            jigsaw[len(turn) :],
        ),
    ]:
        assert error(run(read(latent)), expected) < 1e-5


@pytest.mark.parametrize("reader", READERS)
def test_a_mixed_batch_gives_what_its_parts_do(run, reader):
    together, *parts = run(*map(READERS[reader], (batched(MIXED, JIGSAW), FLIP, TURN, JIGSAW)))
    assert error(together, torch.cat(parts)) < 1e-5


def test_pictures_of_different_samplers_are_previewed_each_with_its_own_attention(run):
    def attention(latent):
        folder = run.host.base / "temp" / "anagram"
        overlays = [
            each["overlays"].get("attention", []) for each in shown(run, latent)["pictures"]
        ]
        return [[(folder / name).read_bytes() for name in names] for names in overlays]

    other = TURN.changed(steps=3, latent=empty(batch=2))
    first, second = attention(other)
    assert first != second
    assert attention(batched(from_batch(other, 1), GUIDED)) == [second, [], []]


def test_a_repeated_batch_is_previewed(run):
    assert len(shown(run, node("RepeatLatentBatch", samples=FLIP, amount=3))["pictures"]) == 3


def test_runs_that_differ_only_in_their_seeds_are_one_batch(run):
    both = batched(FLIP, FLIP.changed(seed=1))
    assert len(shown(run, both)["pictures"]) == 2
    larger = node("AnagramUpscale", model=POCKET, latent=both, vae=POCKET[2], scale=1.5)
    assert run(decoded(larger)).shape == (2, 96, 96, 3)


def test_apply_view_keeps_the_views_of_each_picture(run):
    moved = node("AnagramApplyView", view=view("patch_permute"), latent=batched(JIGSAW, TURN))[1]
    pieces = node("AnagramApplyView", view=view("patch_permute"), latent=JIGSAW)[1]
    assert error(*run(decoded(from_batch(moved, 0, 3))[1], decoded(pieces)[1])) < 1e-5
    assert error(*run(decoded(from_batch(moved, 3))[1], decoded(TURN)[1])) < 1e-5


@pytest.mark.parametrize(
    "turned",
    [
        node("LatentFlip", samples=TURN, flip_method="y-axis: horizontally"),
        node("LatentRotate", samples=TURN, rotation="90 degrees"),
    ],
    ids=lambda each: each.kind,
)
def test_a_stock_flip_or_turn_leaves_each_subject_upright_in_its_view(run, turned):
    assert error(*run(decoded(turned)[1], decoded(TURN)[1])) < 1e-5


@pytest.mark.parametrize(
    "edited",
    [
        enlarged(TURN),
        enlarged(from_batch(GUIDED, 1)),
        enlarged(guided(GUIDED.inputs["guider"], FLIP, denoise=0.5)),
        ksampler(latent_image=enlarged(TURN), denoise=0.3),
    ],
    ids=["enlarged", "from the Guider", "after another sampler", "refined"],
)
def test_a_resized_or_retouched_latent_keeps_its_views(run, edited):
    ours, stock = decoded(edited, finish=False), node("VAEDecode", samples=edited, vae=POCKET[2])
    picture, views, expected = run(ours, ours[1], stock)
    assert error(picture, expected) < 1e-5
    assert torch.equal(views[1:], picture.rot90(-1, (1, 2)))


CUT = node("AnagramApplyView", view=view("jigsaw"), latent=FLIP)[1]
BY_KEYWORD = [
    ksampler(model=captured(POCKET), positive=prompt("a red duck", word))
    for word in ("red", "duck")
]
REFUSED = {
    "cropped": (
        decoded(
            node("LatentCrop", samples=FLIP.changed(latent=empty(128, 128)), width=64, height=64)
        ),
        "cropped",
    ),
    "cropped to fit": (
        decoded(node("LatentUpscale", samples=FLIP, width=128, height=64, crop="center")),
        "cropped",
    ),
    "painted anew": (decoded(ksampler(latent_image=FLIP)), "repainted"),
    "painted over": (decoded(ksampler(latent_image=FLIP, denoise=0.9)), "repainted"),
    "encoded again": (
        decoded(node("VAEEncode", pixels=decoded(FLIP), vae=POCKET[2])),
        "did not come",
    ),
    "beside a stock picture": (
        decoded(batched(FLIP, ksampler())),
        "Picture 2 of this latent did not",
    ),
    "mixed, then enlarged": (decoded(enlarged(from_batch(MIXED, 1))), "either of two samplers"),
    "cut through its cells": (decoded(CUT), "cut through"),
    "cut, then enlarged": (decoded(enlarged(CUT)), "not known"),
    "mixed, to upscale": (
        node("AnagramUpscale", model=POCKET, latent=MIXED, vae=POCKET[2]),
        "one kind at a time",
    ),
    "mixed, to animate": (
        node("AnagramAnimate", picture=decoded(FLIP), latent=MIXED),
        "one kind at a time",
    ),
    "the losses of an edited latent": (READERS["losses"](enlarged(FLIP)), "which losses"),
    "the maps of an edited latent": (maps(enlarged(FLIP)), "before any node changes it"),
    "the maps of twins": (maps(batched(*BY_KEYWORD)), "different keywords"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_known_is_refused(run, name):
    output, message = REFUSED[name]
    with pytest.raises(HostError, match=message):
        run(output)


def test_an_equal_picture_in_another_workflow_lends_nothing(run):
    red, duck = BY_KEYWORD
    assert torch.equal(*run(red, duck))
    for latent in BY_KEYWORD:
        assert torch.equal(*run(maps(from_batch(latent, 0)), maps(latent)))
    with pytest.raises(HostError, match="No attention was recorded"):
        run(maps(duck.changed(model=POCKET)))


def test_without_the_host_s_cache_runs_last_for_their_job_and_no_longer(host):
    with running_host(["--cpu", "--cache-none"], [PACK]) as forgetful:
        run = Runner(forgetful)
        counts = []
        for seed in range(3):
            latent = from_batch(batched(FLIP.changed(seed=seed), GUIDED), 1)
            picture, views = run(decoded(latent), decoded(latent)[1])
            assert torch.equal(views[1:], picture.rot90(-1, (1, 2)))
            counts.append(forgetful.call("tests.host.census:live_runs"))
    assert 0 < counts[0] == counts[-1]
