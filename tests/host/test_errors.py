"""Bad input gets an error that names the cause."""

import pytest

from benchmarks.host import HostError
from tests.host.graphs import (
    POCKET,
    SDXL,
    captured,
    decoded,
    empty,
    family,
    guided,
    guider,
    in_view,
    ksampler,
    maps,
    node,
    prompt,
    sampler,
    stock_prompt,
    view,
)

CAT = prompt("a cat")
TURNED_CAT = in_view(CAT, "rotate_90")
BLIND = node("TestWithoutCrossAttention", model=SDXL)
TWO_VIEWS = node(
    "ConditioningCombine", conditioning_1=TURNED_CAT, conditioning_2=in_view(CAT, "rotate_180")
)
MASKED = node("SetLatentNoiseMask", samples=empty(), mask=node("SolidMask"))
NEGATED = in_view(CAT, "negate")
CACHING = node("EasyCache", model=POCKET, reuse_threshold=3.0)
FLOWING = guider(SDXL, model=family("sd3"))
VIDEO = node("EmptyHunyuanLatentVideo", width=64, height=64, length=5)
STOCK = {
    "prompt_1": stock_prompt("a duck"),
    "prompt_2": in_view(stock_prompt("a cat"), "rotate_90"),
}

REFUSED_BY_US = {
    "an empty prompt": (prompt("  "), "A prompt is empty"),
    "a keyword not in the prompt": (prompt("a duck", "goose"), "'goose' is not in the prompt"),
    "part of a word": (prompt("a duckling", "duck", SDXL), "'duck' is not in the prompt"),
    "an unknown subject": (sampler(prompt_1=prompt("a giraffe")), "It draws: .*duck.*sdxl_turbo"),
    "no subject": (sampler(prompt_1=prompt("blurry")), "knows no subject"),
    "an unknown subject in the stock encoder": (
        ksampler(positive=stock_prompt("a giraffe")),
        "knows no subject",
    ),
    "a quarter turn of an oblong": (
        sampler(prompt_2=TURNED_CAT, latent=empty(64, 48)),
        "rotate_90 needs a square picture, but this one is 64x48",
    ),
    "one view for two prompts": (sampler(prompt_2=CAT), "Anagram View to Anagram Set View"),
    "two views in one prompt": (sampler(prompt_2=TWO_VIEWS), "different views were combined"),
    "no cross-attention": (sampler(SDXL, model=BLIND), "has no cross-attention"),
    "no cross-attention to capture": (captured(BLIND), "has no cross-attention"),
    "a prompt for an area alone": (
        sampler(prompt_1=node("ConditioningSetArea", conditioning=CAT), latent=empty(128, 128)),
        "limited to an area",
    ),
    "a view through pixels with no VAE": (
        sampler(prompt_2=NEGATED, optimizer=None),
        "VAE is needed",
    ),
    "the same under the guider": (guided(guider(prompt_2=NEGATED)), "needed for the view negate"),
    "a negative with no guidance": (sampler(cfg=1.0, negative=CAT), "Set cfg above 1"),
    "guidance with no negative": (guider(**STOCK), "needs a negative prompt"),
    "one view for two guided prompts": (guider(prompt_2=CAT), "have the same view"),
    "a flow model in the sampler": (sampler(SDXL, model=family("flux")), "use the Anagram Guider"),
    "a UNet sampled as a flow": (
        sampler(SDXL, model=node("ModelSamplingSD3", model=SDXL)),
        "use the Anagram Guider",
    ),
    "a flow model to upscale with": (
        node("AnagramUpscale", model=family("sd3"), latent=guided(FLOWING), vae=POCKET[2]),
        "use the Anagram Guider",
    ),
    "attention that cannot be read": (
        guider(SDXL, model=family("wan"), fusion="attention"),
        "fusion set to mean",
    ),
    "skipped passes": (sampler(model=CACHING, steps=8), "EasyCache skipped a pass"),
    "a video": (guided(guider(SDXL, model=family("wan")), VIDEO), "set the video's length to 1"),
    "a video in the sampler": (sampler(latent=VIDEO), "one still picture"),
    "an inpainting model's mask": (
        guided(guider(SDXL, model=family("sd15_inpainting")), MASKED),
        "read the mask upright",
    ),
    "a size past the limit": (sampler(latent=empty(8192, 64)), "width must be"),
    "no empty prompt for the paper's null": (sampler(preset="paper", **STOCK), "empty prompt"),
    "cfg below 1": (sampler(cfg=0.5), "cfg must be a number from 1"),
    "a stock latent to decode": (decoded(empty()), "did not come from the Anagram Sampler"),
    "a stock latent to plot": (node("AnagramLossPlot", latent=empty()), "did not come from"),
    "another model's VAE": (decoded(sampler(), SDXL), "VAE that came with"),
    "maps without capture": (maps(ksampler()), "No attention was recorded"),
    "maps of a step too far": (maps(ksampler(model=captured(POCKET)), step=3), "no step 3"),
    "nothing to move": (node("AnagramApplyView", view=view("rotate_90")), "nothing to move"),
}
REFUSED_BY_THE_HOST = {
    "one prompt": (sampler(prompt_2=None), "Required input is missing.*prompt_2"),
    "a missing file": (sampler(SDXL.changed(ckpt_name="gone.safetensors")), "gone.safetensors"),
}


@pytest.mark.parametrize("case", REFUSED_BY_US)
def test_we_refuse(run, case):
    graph, message = REFUSED_BY_US[case]
    with pytest.raises(HostError, match=message):
        run(graph)


@pytest.mark.parametrize("case", REFUSED_BY_THE_HOST)
def test_the_host_refuses_by_our_schema(run, case):
    graph, message = REFUSED_BY_THE_HOST[case]
    with pytest.raises(HostError, match=message):
        run.queue(graph)


@pytest.mark.parametrize("graph", [view("sideways"), sampler(preset="sideways")])
def test_an_unknown_choice_is_refused_whether_or_not_the_host_checks_it(run, graph):
    with pytest.raises(HostError, match="sideways"):
        run(graph)


@pytest.mark.parametrize("socket", ["prompt_1", "negative"])
def test_a_prompt_from_another_model_s_clip_is_refused(run, socket):
    narrow = node("TestNarrowed", conditioning=stock_prompt("a duck", SDXL))
    with pytest.raises(HostError, match="CLIP that came with this model"):
        run(sampler(SDXL, **{socket: narrow}))
