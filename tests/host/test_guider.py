"""The Anagram Guider under Sampler Custom Advanced."""

import pytest
import torch

from benchmarks.host import HostError
from tests.host.graphs import (
    POCKET,
    SDXL,
    captured,
    controlled,
    decoded,
    empty,
    error,
    family,
    from_batch,
    guided,
    guider,
    in_view,
    maps,
    node,
    prompt,
    sampler,
    stock_prompt,
    view,
)

DUCK, RABBIT, NOTHING = prompt("a duck"), prompt("a rabbit"), stock_prompt("")
FLIPPED = in_view(RABBIT, "flip_vertical")
# Each kind of state and noise that the stock samplers have.
SAMPLERS = ["euler", "euler_ancestral", "heun", "dpmpp_2m_sde", "uni_pc", "lcm", "euler_cfg_pp"]
FLOW = ["sd3", "sd35", "flux", "flux2", "qwen_image", "wan"]


def stock_guider(model, positive, negative):
    return node("CFGGuider", model=model, positive=positive, negative=negative, cfg=2.0)


def moved(latent, kind):
    return node("AnagramApplyView", view=view(kind), latent=latent)[1]


def vae_of(name):
    return node("TestFamilyVae", family=name)


@pytest.mark.parametrize("name", SAMPLERS)
def test_one_upright_view_gives_the_stock_guider_s_picture(run, name):
    guiders = guider(prompt_2=None), stock_guider(POCKET, DUCK, NOTHING)
    assert torch.equal(*run(*(guided(each, sampler_name=name, steps=3) for each in guiders)))


@pytest.mark.parametrize("name", ["sd15", *FLOW])
def test_it_does_so_on_each_family(run, name):
    duck, nothing = prompt("a duck", loader=SDXL), stock_prompt("", SDXL)
    fusion = "mean" if name == "wan" else "attention"
    ours = guider(SDXL, model=family(name), prompt_2=None, fusion=fusion)
    found, stock = run(guided(ours), guided(stock_guider(family(name), duck, nothing)))
    assert found.isfinite().all()
    assert torch.equal(found, stock)


def test_it_does_so_under_patches_a_control_net_and_a_mask(run):
    model = node("PerturbedAttentionGuidance", model=node("RescaleCFG", model=SDXL))
    negative = stock_prompt("blurry", SDXL)
    hinted = controlled(prompt("a duck", loader=SDXL)).changed(negative=negative)
    half = node("SolidMask", value=0.5, width=64, height=64)
    start = node("SetLatentNoiseMask", samples=sampler(SDXL), mask=half)
    ours = guider(SDXL, model=model, prompt_1=hinted, prompt_2=None, negative=negative)
    stock = stock_guider(model, hinted, hinted[1])
    assert torch.equal(*run(*(guided(each, start, denoise=0.6) for each in (ours, stock))))


@pytest.mark.parametrize("kind", ["flip_vertical", "negate", "hybrid_distance"])
def test_under_euler_it_gives_the_anagram_sampler_s_picture(run, kind):
    inputs = {"prompt_2": in_view(RABBIT, kind), "vae": POCKET[2], "negative": NOTHING, "cfg": 2.0}
    stepped = sampler(preset="average", optimizer=None, stepping="euler", **inputs)
    fused = guided(guider(detail=0.0, **inputs), scheduler="simple")
    found, expected = run(decoded(fused), decoded(stepped))
    assert error(found, expected) < 1e-3


@pytest.mark.parametrize("name", ["euler_ancestral", "dpmpp_2m_sde", "lcm", "euler_cfg_pp"])
def test_through_pixels_the_views_share_the_noise_that_a_sampler_adds(run, name):
    watched = node("TestWatched", model=POCKET)
    latent = guided(guider(model=watched, route="pixels", vae=POCKET[2]), None, name, steps=3)
    passes = run(node("TestPasses", model=watched, after=latent))
    (_, upright), (_, flipped) = passes[2:4]  # the second step
    assert error(flipped.flip(-2), upright) < 0.5  # other noise would make it about 1


@pytest.mark.parametrize("name", ["euler", "euler_cfg_pp"])
def test_the_order_of_the_views_does_not_matter(run, name):
    guiders = guider(), guider(prompt_1=FLIPPED, prompt_2=DUCK)
    assert error(*run(*(guided(each, sampler_name=name) for each in guiders))) < 1e-4


def test_a_view_s_weight_negative_and_picture_take_part(run):
    def second(kind, **inputs):
        prompt_2 = node(kind, conditioning=FLIPPED, **inputs)
        return guided(guider(prompt_2=prompt_2, vae=POCKET[2]))

    plain, alone = run(guided(guider()), guided(guider(prompt_2=None)))
    assert error(run(second("AnagramSetWeight", weight=0.1)), alone) < 0.5 * error(plain, alone)
    assert torch.equal(run(second("AnagramSetNegative", negative=NOTHING)), plain)
    assert error(run(second("AnagramSetNegative", negative=stock_prompt("a cat"))), plain) > 0.01
    black = node("EmptyImage", width=64, height=64, color=0)
    held = second("AnagramSetPicture", image=black, strength=1.0)
    assert run(decoded(held)).mean() < run(decoded(guided(guider()))).mean() - 0.2


def test_a_control_net_s_hint_is_in_its_view_s_frame(run):
    """A flipped view alone, turned upright, is the stock picture from the flipped start."""
    hint = node("VAEDecode", samples=sampler(), vae=POCKET[2])
    hinted = controlled(prompt("a duck", loader=SDXL), image=hint)
    start, still = sampler(SDXL), {"noise": node("DisableNoise")}
    ours = guider(SDXL, prompt_1=in_view(hinted, "flip_vertical"), prompt_2=None, cfg=1.0)
    stock = node("BasicGuider", model=SDXL, conditioning=hinted)
    found = guided(ours, start, denoise=0.5).changed(**still)
    expected = guided(stock, moved(start, "flip_vertical"), denoise=0.5).changed(**still)
    assert error(*run(moved(found, "flip_vertical"), expected)) < 1e-5


def test_an_area_of_one_view_does_not_reach_the_others(run):
    cat = node("ConditioningSetArea", conditioning=prompt("a cat"), width=64, height=64, x=8)
    both = node("ConditioningCombine", conditioning_1=cat, conditioning_2=FLIPPED)
    latent = guided(guider(model=captured(POCKET), prompt_2=both), empty(128, 128), steps=1)
    plain = latent.changed(guider=guider(model=captured(POCKET)))
    assert error(*run(maps(latent)[1], maps(plain)[1])) < 1e-4
    assert error(*run(latent, plain)) > 0.01


@pytest.mark.parametrize("route", ["auto", "pixels"])
def test_a_schedule_may_be_run_in_two_parts(run, route):
    whole = guided(guider(route=route, vae=POCKET[2]), steps=4)
    parts = node("SplitSigmas", sigmas=whole.inputs["sigmas"], step=2)
    rest = whole.changed(
        noise=node("DisableNoise"), sigmas=parts[1], latent_image=whole.changed(sigmas=parts[0])
    )
    assert error(*run(decoded(rest), decoded(whole))) < 1e-3


def test_one_picture_of_a_batch_may_go_on_to_the_second_part(run):
    whole = guided(guider(route="pixels", vae=POCKET[2]), empty(batch=2), steps=4)
    parts = node("SplitSigmas", sigmas=whole.inputs["sigmas"], step=2)
    half_done = from_batch(whole.changed(sigmas=parts[0]), 1)
    rest = whole.changed(noise=node("DisableNoise"), sigmas=parts[1], latent_image=half_done)
    alone, both = run(decoded(rest), decoded(whole))
    assert error(alone, both[1:]) < 1e-3


@pytest.mark.parametrize("kind", ["rotate_90", "jigsaw"])
def test_the_denoised_output_has_the_guider_s_views_and_maps(run, kind):
    turning = guider(model=captured(POCKET), prompt_2=in_view(RABBIT, kind), vae=POCKET[2])
    latent = guided(turning, sampler(), denoise=0.5)
    assert error(*run(decoded(latent[1])[1], decoded(latent)[1])) < 1e-4
    assert torch.equal(*run(maps(latent[1]), maps(latent)))


def test_half_way_the_denoised_output_is_the_picture_so_far(run):
    whole = guided(guider(route="pixels", vae=POCKET[2]), steps=4)
    half = whole.changed(sigmas=node("SplitSigmas", sigmas=whole.inputs["sigmas"], step=2))
    noisy, so_far, done = run(decoded(half), decoded(half[1]), decoded(whole))
    assert error(so_far, done) < 0.8 * error(noisy, done)


def test_flux_2_is_refused_without_the_vae_that_its_views_need(run):
    with pytest.raises(HostError, match="only as pixels"):
        run(guided(guider(SDXL, model=family("flux2"))))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sd3", "rotate_90"),
        ("flux", "rotate"),
        ("flux2", "flip_vertical"),
        ("qwen_image", "negate"),
        ("wan", "rotate_180"),
    ],
)
def test_flow_models_make_anagrams_that_the_other_nodes_read(run, name, kind):
    second = in_view(prompt("a rabbit", loader=SDXL), kind)
    fusion = "mean" if name == "wan" else "attention"
    ours = guider(SDXL, model=family(name), prompt_2=second, fusion=fusion, vae=vae_of(name))
    start = empty(32, 32, batch=2)
    if name == "flux2":  # its cells are 16 px, and older hosts do not rescale another model's
        start = node("EmptyFlux2LatentImage", **start.inputs)
    latent = guided(ours, start, "euler_ancestral")
    decode = node("AnagramDecode", latent=latent, vae=vae_of(name))
    samples, alone, pictures = run(
        latent, latent.changed(guider=ours.changed(prompt_2=None)), decode
    )
    assert samples.shape == alone.shape
    assert error(samples, alone) > 0.01
    assert pictures.shape == (2, 32, 32, 3)
    assert pictures.std() > 0
    assert run.shown(node("AnagramPreview", picture=decode, latent=latent))
    assert error(run(decode.changed(latent=from_batch(latent[1], 1))), pictures[1:]) < 1e-3


def test_attention_fusion_changes_the_picture_on_joint_attention(run):
    mean = guider(SDXL, model=family("flux"))
    assert error(*run(guided(mean.changed(fusion="attention")), guided(mean))) > 1e-3


@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
def test_a_patch_may_skip_passes(run, cache):
    caching = captured(node(cache, model=POCKET, reuse_threshold=3.0))
    found, plain = (guided(guider(model=m, fusion="attention"), steps=8) for m in (caching, POCKET))
    assert 0 < error(*run(found, plain)) < float("inf")
    assert run(maps(found)[1]).shape == (2, 64, 64)


def test_its_latent_can_be_scored_and_upscaled(run):
    latent = guided(guider(), steps=4)
    larger = node("AnagramUpscale", model=POCKET, latent=latent, vae=POCKET[2], scale=1.5)
    assert run(decoded(larger)).shape == (1, 96, 96, 3)
    judge = node("AnagramJudgeLoader")
    assert run.shown(node("AnagramScore", judge=judge, picture=decoded(latent), latent=latent))
