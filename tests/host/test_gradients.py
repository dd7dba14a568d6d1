"""Gradients are right however the host stores the weights, and whatever patches the model."""

import pytest
import torch

from benchmarks.host import HostError
from tests.host.graphs import (
    SDXL,
    captured,
    controlled,
    error,
    in_view,
    ksampler,
    node,
    optimizer,
    patched,
    prompt,
    sampler,
    with_lora,
)

DUCK = prompt("a duck", "duck", SDXL)
RABBIT = in_view(prompt("a rabbit", "rabbit", SDXL), "rotate_90")
SLOPE_TOLERANCE = 0.02


def gradients(model, first=DUCK, second=RABBIT, check=False, lean=False):
    options = {"check": check, "lean": lean, "kernel": "default"}
    return node("TestGradients", model=model, first=first, second=second, **options)


def stored(storage):
    return node("TestStored", storage=storage)


def difference(found, expected):
    return max(error(found[name], expected[name]) for name in ("latent", "null"))


def test_gradients_agree_with_finite_differences(run):
    plain = run(gradients(SDXL, check=True))
    assert plain["fast"]
    assert plain["slope_error"] < SLOPE_TOLERANCE


@pytest.mark.parametrize("kind", ["idle", "one_at_a_time", "kernel_without_backward"])
def test_the_route_for_patched_models_equals_the_fast_one(run, kind):
    fast, observed = run(gradients(SDXL), gradients(patched(kind)))
    assert not observed["fast"]
    assert difference(observed, fast) < 1e-3


def test_both_routes_give_the_same_picture(run):
    fast, observed = run(sampler(SDXL), sampler(SDXL, model=patched("idle")))
    assert error(observed, fast) < 1e-3


@pytest.mark.parametrize("storage", ["bf16", "fp8", "scaled_fp8", "one_buffer"])
def test_gradients_do_not_depend_on_how_weights_are_stored(run, storage):
    plain = run(gradients(stored("fp32")))
    assert difference(run(gradients(stored(storage))), plain) < 1e-3
    assert difference(run(gradients(patched("idle", stored(storage)))), plain) < 1e-3


@pytest.mark.parametrize(("storage", "tolerance"), [("all_fp16", 0.03), ("all_bf16", 0.2)])
def test_gradients_hold_in_half_precision(run, storage, tolerance):
    plain = run(gradients(stored("fp32")))
    for model in stored(storage), patched("idle", stored(storage)):
        assert 1e-4 < difference(run(gradients(model)), plain) < tolerance


def test_a_buffer_made_in_inference_mode_serves_a_run_with_no_optimizer(run):
    plain, streamed = (
        sampler(SDXL, model=stored(storage), preset="average", optimizer=None)
        for storage in ("fp32", "one_buffer")
    )
    assert error(*run(streamed, plain)) < 1e-3


def test_a_lora_changes_the_picture(run):
    assert error(*run(sampler(SDXL, model=with_lora(SDXL)), sampler(SDXL))) > 0.01


def test_gradients_follow_a_lora_whether_merged_or_applied_in_each_call(run):
    merged = run(gradients(with_lora(SDXL), check=True))
    assert merged["fast"]
    assert merged["slope_error"] < SLOPE_TOLERANCE
    assert difference(merged, run(gradients(SDXL))) > 0.1
    for share in 0.0, 0.5:
        partly = node("TestLowVram", model=with_lora(SDXL), share=share)
        assert difference(run(gradients(partly)), merged) < 1e-3


def test_a_lora_hooked_to_one_prompt_applies_but_is_refused_under_optimization(run):
    hooks = node("CreateHookLora", lora_name=with_lora(SDXL).inputs["lora_name"])
    hooked = node("ConditioningSetProperties", cond_NEW=DUCK, hooks=hooks)
    off = sampler(SDXL, prompt_1=DUCK, optimizer=optimizer(iterations=0))
    assert error(*run(off.changed(prompt_1=hooked), off)) > 0.01
    with pytest.raises(HostError, match="Hooks on a conditioning"):
        run(sampler(SDXL, prompt_1=hooked))


PATCHES = {
    "FreeU": node("FreeU_V2", model=SDXL),
    "PAG": node("PerturbedAttentionGuidance", model=SDXL),
    "RescaleCFG": node("RescaleCFG", model=SDXL, multiplier=1.0),
    "attn2_patch": patched("attn2_patch"),
    "attn2_replace": patched("attn2_replace"),
    "function_wrapper": patched("function_wrapper"),
}


@pytest.mark.parametrize("patch", PATCHES)
def test_gradients_follow_a_patch(run, patch):
    found, plain = run(gradients(PATCHES[patch], check=True), gradients(SDXL))
    assert difference(found, plain) > 2 * SLOPE_TOLERANCE
    assert found["slope_error"] < SLOPE_TOLERANCE


@pytest.mark.parametrize("patch", ["FreeU", "PAG", "attn2_replace"])
def test_patches_and_stored_weights_go_together(run, patch):
    streamed, plain = (PATCHES[patch].changed(model=stored(s)) for s in ("one_buffer", "fp32"))
    assert difference(*run(gradients(streamed), gradients(plain))) < 1e-3


@pytest.mark.parametrize("patch", ["FreeU", "PAG"])
def test_patches_and_half_precision_go_together(run, patch):
    half, plain = (PATCHES[patch].changed(model=stored(s)) for s in ("all_fp16", "fp32"))
    assert difference(*run(gradients(half), gradients(plain))) < 0.05


@pytest.mark.parametrize("kind", ["attn2_patch", "attn2_replace"])
def test_another_pack_s_patch_holds_before_or_after_our_capture(run, kind):
    models = patched(kind), captured(patched(kind)), patched(kind, captured(SDXL))
    for make in sampler, ksampler:
        alone, *others = run(*(make(SDXL, model=model) for model in models))
        assert all(torch.equal(other, alone) for other in others)
        assert not torch.equal(alone, run(make(SDXL)))


def test_gradients_follow_a_control_net_on_one_view(run):
    hinted = controlled(RABBIT)
    found, plain = run(gradients(SDXL, second=hinted, check=True), gradients(SDXL))
    assert difference(found, plain) > 2 * SLOPE_TOLERANCE
    assert found["slope_error"] < SLOPE_TOLERANCE
    assert error(found["null"][0], plain["null"][0]) < 1e-3
    assert error(*run(sampler(SDXL, prompt_2=hinted), sampler(SDXL, prompt_2=RABBIT))) > 0.01


@pytest.mark.parametrize("kernel", ["basic", "split", "sub_quad", "pytorch", "no_backward"])
@pytest.mark.parametrize("second", [RABBIT, controlled(RABBIT)], ids=["plain", "ControlNet"])
def test_gradients_do_not_depend_on_the_attention_option(run, kernel, second):
    usual = gradients(SDXL, second=second)
    assert difference(*run(usual.changed(kernel=kernel), usual)) < 1e-3
