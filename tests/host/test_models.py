"""The full method on each family of UNet, and under each way of reading its prediction."""

import pytest

from tests.host.graphs import (
    SDXL,
    error,
    family,
    guided,
    guider,
    node,
    optimizer,
    prompt,
    sampler,
)
from tests.host.test_gradients import SLOPE_TOLERANCE, gradients


def sampled_as(sampling, zsnr=False):
    return node("ModelSamplingDiscrete", model=SDXL, sampling=sampling, zsnr=zsnr)


MODELS = {
    "SD 1.5": family("sd15"),
    "SD 2": family("sd2"),
    "SDXL": SDXL,
    "v": sampled_as("v_prediction"),
    "v, zero terminal SNR": sampled_as("v_prediction", zsnr=True),
    "LCM": sampled_as("lcm"),
    "x0": sampled_as("x0"),
}


@pytest.mark.parametrize("name", MODELS)
def test_gradients_agree_with_finite_differences(run, name):
    found = run(gradients(MODELS[name], check=True))
    assert found["fast"]
    assert found["slope_error"] < SLOPE_TOLERANCE


@pytest.mark.parametrize("name", MODELS)
def test_the_sampler_reads_the_model_as_the_stock_euler_does_and_optimizes_it(run, name):
    model, negative = MODELS[name], prompt("a cat", loader=SDXL)
    inputs = {"model": model, "negative": negative, "cfg": 2.0}
    plain = sampler(SDXL, preset="average", optimizer=None, stepping="euler", **inputs)
    stock = guided(guider(SDXL, **inputs), scheduler="simple")
    found, expected, optimized = run(plain, stock, plain.changed(optimizer=optimizer()))
    assert error(found, expected) < 1e-3
    assert 0 < error(optimized, found) < float("inf")


@pytest.mark.parametrize(
    ("model", "widgets", "timesteps"),
    [
        (SDXL, {"steps": 4}, [999, 749, 499, 249]),  # Turbo, Lightning, Hyper and DMD2
        (SDXL, {"steps": 1, "first_timestep": 800}, [800]),  # Hyper's one step
        (SDXL, {"steps": 1, "first_timestep": 399}, [399]),  # DMD2's
        (MODELS["LCM"], {"steps": 4}, [999, 759, 499, 239]),  # it knows every twentieth
        (MODELS["LCM"], {"steps": 4, "preset": "match", "drafts": 1}, [999, 759, 499]),
    ],
)
def test_distilled_models_are_asked_at_the_timesteps_they_were_trained_on(
    run, model, widgets, timesteps
):
    watched = node("TestWatched", model=model)
    latent = sampler(SDXL, model=watched, preset="average", optimizer=None).changed(**widgets)
    passes = run(node("TestPasses", model=watched, after=latent))
    assert list(dict.fromkeys(timestep for timestep, _ in passes)) == timesteps
