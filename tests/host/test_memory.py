"""Short of memory, the sampler takes fewer pictures at once, then recomputes. The result stays."""

import pytest

from tests.host.graphs import SDXL, error, in_view, node, prompt

MODELS = {
    "streamed": node("TestStored", storage="one_buffer"),
    "FreeU": node("FreeU_V2", model=SDXL),
    "attn2_replace": node("TestPatch", model=SDXL, kind="attn2_replace"),
}


def cramped(room, model=SDXL):
    duck, rabbit = prompt("a duck", loader=SDXL), prompt("a rabbit", loader=SDXL)
    second = in_view(rabbit, "rotate_90")
    return node("TestCramped", model=model, first=duck, second=second, room=room)


@pytest.mark.parametrize(
    ("room", "lean", "batches"), [(2.5, False, [2, 1]), (0.6, True, [2, 1]), (0.1, True, [1, 1, 1])]
)
def test_it_fits_what_is_free(run, room, lean, batches):
    roomy, short = run(cramped(100.0), cramped(room))
    assert (roomy["lean"], roomy["batches"]) == (False, [3])
    assert (short["lean"], short["batches"]) == (lean, batches)
    assert error(short["latent"], roomy["latent"]) < 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_recomputing_is_right_for_streamed_weights_and_under_patches(run, name):
    roomy, short = run(cramped(100.0, MODELS[name]), cramped(0.1, MODELS[name]))
    assert short["lean"]
    assert error(short["latent"], roomy["latent"]) < 1e-4
