"""Gradients are right however the host stores the weights, and whatever patches the model."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks.host import HostError
from tests.host.graphs import SDXL, error, in_view, node, optimizer, prompt, sampler

DUCK = prompt("a duck", "duck", SDXL)
RABBIT = in_view(prompt("a rabbit", "rabbit", SDXL), "rotate_90")
SLOPE_TOLERANCE = 0.02


def gradients(model, first=DUCK, second=RABBIT, check=False):
    return node("TestGradients", model=model, first=first, second=second, check=check)


def patched(kind, model=SDXL):
    return node("TestPatch", model=model, kind=kind)


def stored(storage):
    return node("TestStored", storage=storage)


def difference(found, expected):
    return max(error(found[name], expected[name]) for name in ("latent", "null"))


@pytest.fixture(scope="module")
def with_lora(host):
    """Puts a LoRA for every attention layer on a model, through the stock loader."""
    generator, lora = torch.Generator().manual_seed(0), {}
    for name, weight in load_file(host.base / "models/checkpoints/small.safetensors").items():
        if name.startswith("model.") and ".attn" in name and weight.ndim == 2:
            key = "lora_unet_" + "_".join(name.split(".")[2:-1])
            rows, columns = weight.shape
            lora[f"{key}.lora_up.weight"] = 0.2 * torch.randn(rows, 2, generator=generator)
            lora[f"{key}.lora_down.weight"] = 0.2 * torch.randn(2, columns, generator=generator)
    (host.base / "models/loras").mkdir(exist_ok=True)
    save_file(lora, host.base / "models/loras/random.safetensors")
    return lambda model: node("LoraLoaderModelOnly", model=model, lora_name="random.safetensors")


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


def test_gradients_hold_in_half_precision(run):
    plain = run(gradients(stored("fp32")))
    for model in stored("all_fp16"), patched("idle", stored("all_fp16")):
        assert 1e-4 < difference(run(gradients(model)), plain) < 0.03


def test_a_buffer_made_in_inference_mode_serves_a_run_with_no_optimizer(run):
    plain, streamed = (
        sampler(SDXL, model=stored(storage), preset="average", optimizer=None)
        for storage in ("fp32", "one_buffer")
    )
    assert error(*run(streamed, plain)) < 1e-3


def test_a_lora_changes_the_picture(run, with_lora):
    assert error(*run(sampler(SDXL, model=with_lora(SDXL)), sampler(SDXL))) > 0.01


def test_gradients_follow_a_lora_whether_merged_or_applied_in_each_call(run, with_lora):
    merged = run(gradients(with_lora(SDXL), check=True))
    assert merged["fast"]
    assert merged["slope_error"] < SLOPE_TOLERANCE
    assert difference(merged, run(gradients(SDXL))) > 0.1
    assert difference(run(gradients(node("TestLowVram", model=with_lora(SDXL)))), merged) < 1e-3


def test_a_lora_hooked_to_one_prompt_applies_but_is_refused_under_optimization(run, with_lora):
    hooks = node("CreateHookLora", lora_name=with_lora(SDXL).inputs["lora_name"])
    hooked = node("ConditioningSetProperties", cond_NEW=DUCK, hooks=hooks)
    off = sampler(SDXL, prompt_1=DUCK, optimizer=optimizer(iterations=0))
    assert error(*run(off.changed(prompt_1=hooked), off)) > 0.01
    with pytest.raises(HostError, match="Hooks change the weights"):
        run(sampler(SDXL, prompt_1=hooked))


PATCHES = {
    "FreeU": node("FreeU_V2", model=SDXL),
    "PAG": node("PerturbedAttentionGuidance", model=SDXL),
    "RescaleCFG": node("RescaleCFG", model=SDXL, multiplier=1.0),
    "attn2_patch": patched("attn2_patch"),
    "attn2_replace": patched("attn2_replace"),
}


@pytest.mark.parametrize("patch", PATCHES)
def test_gradients_follow_a_patch(run, patch):
    found, plain = run(gradients(PATCHES[patch], check=True), gradients(SDXL))
    assert difference(found, plain) > 2 * SLOPE_TOLERANCE
    assert found["slope_error"] < SLOPE_TOLERANCE


def test_gradients_follow_a_control_net_on_one_view(run):
    controlled = node(
        "ControlNetApplyAdvanced",
        positive=RABBIT,
        negative=RABBIT,
        control_net=node("TestControlNet", model=SDXL),
        image=node("EmptyImage", width=64, height=64, color=0x4080C0),
        strength=0.8,
    )
    found, plain = run(gradients(SDXL, second=controlled, check=True), gradients(SDXL))
    assert difference(found, plain) > 2 * SLOPE_TOLERANCE
    assert found["slope_error"] < SLOPE_TOLERANCE
    assert error(found["null"][0], plain["null"][0]) < 1e-3
    assert error(*run(sampler(SDXL, prompt_2=controlled), sampler(SDXL, prompt_2=RABBIT))) > 0.01
