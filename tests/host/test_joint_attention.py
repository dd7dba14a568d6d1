"""Keyword maps from the models in which text and picture share one attention."""

import pytest
import torch

from benchmarks.host import HostError
from tests.host.graphs import SDXL, captured, error, family, ksampler, maps, node, patched, prompt

# Each family's latent channels, and the cells along one side of a token.
FAMILIES = {
    "sd3": (16, 2),
    "sd35": (16, 2),
    "flux": (16, 2),
    "flux2": (128, 1),
    "qwen_image": (16, 2),
}


def sampled(name, keywords="duck", spot=0.1):
    return ksampler(
        SDXL,
        model=captured(family(name)),
        positive=prompt("a red duck", keywords, SDXL),
        latent_image=node("TestSpotted", channels=FAMILIES[name][0], value=spot),
        denoise=0.3,
        steps=1,
    )


def raw(run, *latents):
    """The maps of each latent's one picture: (steps, prompts, 1, grid...)."""
    return [maps for ((maps, _),) in run(*(node("TestRawMaps", latent=each) for each in latents))]


@pytest.mark.parametrize("name", FAMILIES)
def test_capture_changes_nothing_and_its_maps_follow_the_keywords(run, name):
    latent = sampled(name)
    assert torch.equal(*run(latent, latent.changed(model=family(name))))
    red, duck, both = raw(run, *(sampled(name, words) for words in ("red", "duck", "red, duck")))
    assert error(red, duck) > 0.01
    assert error(red + duck, both) < 1e-4


@pytest.mark.parametrize("name", FAMILIES)
def test_a_map_has_the_size_of_the_picture(run, name):
    vae = node("TestFamilyVae", family=name.replace("sd35", "sd3"))
    heat, picture = run(maps(sampled(name)), node("VAEDecode", samples=sampled(name), vae=vae))
    assert heat.shape == picture.shape


@pytest.mark.parametrize("name", FAMILIES)
def test_a_map_changes_where_the_picture_does(run, name):
    plain, spotted = (
        each[0, 0, 0] for each in raw(run, *(sampled(name, spot=s) for s in (0.1, 9)))
    )
    cells = FAMILIES[name][1]
    assert plain.shape == (-(-7 // cells), 10 // cells)
    row, column = divmod(int((spotted / plain).log().abs().argmax()), plain.shape[1])
    assert (row * cells // 2, column * cells // 2) == (1, 3)


def test_maps_come_from_the_prompt_s_rows_however_the_host_splits_the_batch(run):
    together = sampled("flux")
    apart = together.changed(model=captured(patched("one_at_a_time", family("flux"))))
    assert error(*raw(run, together, apart)) < 1e-4


def test_a_model_whose_attention_cannot_be_read_says_so(run):
    with pytest.raises(HostError, match=r"cannot be read from this model \(WanModel\)"):
        run(captured(family("wan")))
