"""Quantized weights and dynamic VRAM give the gradients of the same weights in plain layers."""

import pytest
import torch

from tests.host.conftest import stocked_host
from tests.host.graphs import (
    SDXL,
    Runner,
    empty,
    error,
    ksampler,
    node,
    optimizer,
    patched,
    sampler,
    uncached,
    with_lora,
)
from tests.host.test_gradients import SLOPE_TOLERANCE, difference, gradients

# The host's name for a format, then any variant of it.
FORMATS = [
    "float8_e4m3fn",
    "float8_e5m2",
    "mxfp8",
    "nvfp4",
    "nvfp4-awq",
    "int8_tensorwise",
    "int8_tensorwise-convrot",
    "convrot_w4a4",
    "asym_w4a8_int8",
]
QUANTIZED = ["scaled_fp8", *FORMATS]
TOLERANCE = 1e-3


@pytest.fixture(scope="module")
def run():
    """As on a card that multiplies in fp8, for which the host rounds each layer's input."""
    with stocked_host("--supports-fp8-compute", "--disable-pinned-memory") as host:
        yield Runner(host)


def loaded(run, storage, weight_dtype="default"):
    if storage in FORMATS and storage.partition("-")[0] not in run(node("TestQuantizedFormats")):
        pytest.skip(f"this ComfyUI cannot load {storage}")
    name = run(node("TestUnetFile", storage=storage))
    return node("UNETLoader", unet_name=name, weight_dtype=weight_dtype)


def dequantized(model):
    return node("TestDequantized", model=model)


def assert_same_gradients(run, model, plain):
    """Also with gradient checkpointing, on both routes."""
    expected = run(gradients(plain))
    for routed, lean in (model, False), (model, True), (patched("idle", model), True):
        assert difference(run(gradients(routed, lean=lean)), expected) < TOLERANCE


def assert_same_picture(run, model, plain):
    optimized = sampler(SDXL, model=plain)
    found, expected, unoptimized = run(
        optimized.changed(model=model),
        optimized,
        optimized.changed(optimizer=optimizer(iterations=0)),
    )
    assert error(found, expected) < 0.05 * error(unoptimized, expected)


def test_every_format_of_the_host_is_tested(run):
    assert set(run(node("TestQuantizedFormats"))) <= set(FORMATS)


@pytest.mark.parametrize("storage", QUANTIZED)
def test_a_quantized_unet_is_optimized_as_its_dequantized_weights_are(run, storage):
    model = loaded(run, storage)
    assert error(*run(*(ksampler(SDXL, model=m) for m in (model, loaded(run, "fp32"))))) > 1e-3
    assert_same_gradients(run, model, dequantized(model))
    assert_same_picture(run, model, dequantized(model))


@pytest.mark.parametrize("storage", QUANTIZED)
def test_gradients_follow_a_lora_on_a_quantized_unet(run, storage):
    model = loaded(run, storage)
    assert difference(run(gradients(with_lora(model))), run(gradients(model))) > 0.1
    assert_same_gradients(run, with_lora(model), dequantized(with_lora(model)))


@pytest.mark.parametrize("storage", ["fp32", "scaled_fp8"])
def test_the_loader_s_fast_fp8_option_has_gradients(run, storage):
    model = loaded(run, storage, "fp8_e4m3fn_fast")
    assert_same_gradients(run, model, dequantized(model))


def test_a_quantized_unet_multiplies_in_low_precision_again_after_a_run(run):
    model = loaded(run, "float8_e4m3fn")
    before = run(ksampler(SDXL, model=model, latent_image=uncached(empty())))
    run(sampler(SDXL, model=model, latent=uncached(empty())))
    assert torch.equal(run(ksampler(SDXL, model=model, latent_image=uncached(empty()))), before)
    assert error(run(ksampler(SDXL, model=dequantized(model))), before) > TOLERANCE


def dynamic(run, storage):
    if not run(node("TestImported", module="comfy_aimdo")):
        pytest.skip("this ComfyUI has no dynamic VRAM")
    return node("TestDynamicVram", unet_name=loaded(run, storage).inputs["unet_name"])


@pytest.mark.parametrize("storage", ["fp32", "scaled_fp8", "nvfp4-awq", "asym_w4a8_int8"])
def test_dynamic_vram_may_evict_a_weight_between_a_pass_and_its_gradient(run, storage):
    model = dynamic(run, storage)
    plain = dequantized(model)  # not the file's, as dynamic VRAM quantizes small layers anew
    assert_same_gradients(run, model, plain)
    assert_same_picture(run, model, plain)
    assert run(node("TestEvictions", model=model, after=gradients(model))) > 0


def test_gradients_follow_a_lora_that_dynamic_vram_applies_as_it_fetches(run):
    assert_same_gradients(run, with_lora(dynamic(run, "fp32")), with_lora(loaded(run, "fp32")))


def test_they_do_so_on_quantized_weights(run):
    """Only resident weights are quantized again with the LoRA, so no plain model equals this."""
    model = dynamic(run, "scaled_fp8")
    found = run(gradients(with_lora(model), check=True))
    assert found["slope_error"] < SLOPE_TOLERANCE
    assert difference(found, run(gradients(model))) > 0.1
