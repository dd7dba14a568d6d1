"""Short of memory, the sampler takes fewer pictures at once, then recomputes. The result stays."""

import pytest

from tests.host.graphs import (
    POCKET,
    SDXL,
    error,
    guided,
    guider,
    in_view,
    node,
    patched,
    prompt,
    sampler,
)

MODELS = {
    "streamed": node("TestStored", storage="one_buffer"),
    "FreeU": node("FreeU_V2", model=SDXL),
    "attn2_replace": node("TestPatch", model=SDXL, kind="attn2_replace"),
}


def cramped(room, model=SDXL, worth=3):
    duck, rabbit = prompt("a duck", loader=SDXL), prompt("a rabbit", loader=SDXL)
    second = in_view(rabbit, "rotate_90")
    return node("TestCramped", model=model, first=duck, second=second, room=room, worth=worth)


@pytest.mark.parametrize(
    ("room", "lean", "batches"), [(2.5, False, [2, 1]), (0.6, True, [2, 1]), (0.1, True, [1, 1, 1])]
)
def test_it_fits_what_is_free(run, room, lean, batches):
    roomy, short = run(cramped(100.0), cramped(room))
    assert (roomy["lean"], roomy["batches"]) == (False, [3])
    assert (short["lean"], short["batches"]) == (lean, batches)
    assert error(short["latent"], roomy["latent"]) < 1e-4


def test_a_cpu_takes_large_pictures_a_few_at_a_time(run):
    whole, parted = run(cramped(100.0), cramped(100.0, worth=2))
    assert (parted["lean"], parted["batches"]) == (False, [2, 1])
    assert error(parted["latent"], whole["latent"]) < 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_recomputing_is_right_for_streamed_weights_and_under_patches(run, name):
    roomy, short = run(cramped(100.0, MODELS[name]), cramped(0.1, MODELS[name]))
    assert short["lean"]
    assert error(short["latent"], roomy["latent"]) < 1e-4


def test_running_out_of_memory_is_retried_with_the_same_result(run):
    assert error(*run(sampler(model=patched("exhausting_once", POCKET)), sampler())) < 1e-3


@pytest.mark.parametrize("make", [sampler, lambda **inputs: guided(guider(**inputs))])
def test_a_vae_that_displaces_the_model_in_mid_run_changes_nothing(run, make):
    # Unloading takes a model's patches off its weights, so merged weights would show it.
    merged = node("ModelMergeAdd", model1=POCKET, model2=POCKET)
    merged = node("ModelMergeSimple", model1=POCKET, model2=merged, ratio=0.95)
    inputs = {"model": merged, "route": "pixels"}
    roomy, unmerged = run(make(vae=POCKET[2], **inputs), make(vae=POCKET[2], route="pixels"))
    short = run(make(vae=node("TestDisplacing", vae=POCKET[2]), **inputs))
    assert error(short, roomy) < 1e-5 < 0.01 < error(unmerged, roomy)
