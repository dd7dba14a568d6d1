"""A replayed CUDA graph gives the picture that the host's own, plain way of running gives."""

import json
import time
from itertools import pairwise

import pytest
import torch

from benchmarks.host import ROOT, HostError
from benchmarks.parity.fixtures import small_unet
from benchmarks.replay import replay_in_host
from tests.host.conftest import stocked_host
from tests.host.graphs import (
    SDXL,
    Runner,
    empty,
    error,
    in_view,
    ksampler,
    node,
    optimizer,
    patched,
    prompt,
    sampler,
    uncached,
    with_lora,
)

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
MEDDLING = ["hook", "forward", "method", "function", "padding"]
LAUNCHES = {
    "dynamic": ["--fp32-unet"],
    "resident": ["--fp32-unet", "--disable-dynamic-vram"],
    "native": ["--fp32-unet", "--disable-cuda-malloc"],
    "fp16": ["--fp16-unet"],
}
CASES = sorted((ROOT / "benchmarks" / "parity" / "cases").glob("*.json"))


class Card(Runner):
    def __init__(self, host, half):
        super().__init__(host)
        self.half = half

    @property
    def recorded(self):
        return self(probe("TestRecorded"))

    def check(self, model=SDXL, **inputs):
        """Paint, then paint with a patch that does nothing, under which nothing is replayed."""
        found, recorded = self(job(model, **inputs)), self.recorded
        expected = self(job(patched("idle", model), **inputs))
        assert error(found, expected) < (2e-2 if self.half else 1e-3)
        return found, recorded

    def warm_up(self, model=SDXL, **inputs):
        for _ in range(2):
            found = self(job(model, **inputs))
        assert self.recorded
        return found


def probe(kind, /, **inputs):
    return node(kind, again=uncached(empty()), **inputs)


def job(model=SDXL, iterations=4, **inputs):
    usual = {"latent": uncached(empty()), "optimizer": optimizer(iterations=iterations)}
    return sampler(SDXL, model=model, **usual | inputs)


@pytest.fixture(scope="module", params=LAUNCHES)
def card(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NVIDIA_TF32_OVERRIDE", "0")  # its rounding would be as large as the limit
        with stocked_host(*LAUNCHES[request.param], device="cuda") as host:
            yield Card(host, half=request.param == "fp16")


@needs_gpu
@pytest.mark.parametrize("change", ["nothing", "seed", "prompt", "size", "pixels", "no gradient"])
def test_the_next_job_may_differ(card, change):
    changes = {
        "seed": {"seed": 7},
        "prompt": {"prompt_1": prompt("a tall ship", "ship", SDXL)},
        "size": {"latent": uncached(empty(128, 64, 2))},
        "pixels": {"prompt_2": in_view(prompt("a cat", "", SDXL), "rotate"), "vae": SDXL[2]},
        "no gradient": {"iterations": 0},
    }
    before = card.warm_up()
    found, _ = card.check(**changes.get(change, {}))
    assert change in ("nothing", "size") or error(found, before) > 1e-3


@needs_gpu
def test_a_lora_is_added_changed_and_removed(card):
    models = [SDXL, with_lora(SDXL), with_lora(SDXL).changed(strength_model=0.4), SDXL]
    for first, second in pairwise(models):
        before = card.warm_up(first)
        found, recorded = card.check(second)
        assert recorded
        assert error(found, before) > 0.05


@needs_gpu
def test_unloading_frees_the_graphs(card):
    card.warm_up()
    card.host.request("/free", {"unload_models": True})
    card(probe("TestRecorded"))  # the host unloads between jobs
    assert card.recorded == 0
    card(job(node("AnagramPocketLoader")).changed(**sampler().inputs))  # takes the freed memory
    card.check()


@needs_gpu
def test_stock_sampling_in_between_is_unharmed(card):
    expected = card(ksampler(SDXL, latent_image=uncached(empty())))
    card.warm_up()
    assert error(card(ksampler(SDXL, latent_image=uncached(empty()))), expected) < 1e-3
    card.check()


@needs_gpu
def test_cancelling_a_replay(card):
    card.warm_up()
    long = card.queue(job(steps=30, optimizer=optimizer(iterations=100, optimized_steps=30)))
    time.sleep(1)
    card.host.request("/interrupt", {})
    with pytest.raises(HostError, match="cancelled"):
        card.wait(long)
    card.check()


@needs_gpu
def test_cancelling_a_recording(card):
    card(job(patched("idle")))
    card(probe("TestCancelWhileRecording"))
    with pytest.raises(HostError, match="cancelled"):
        card(job(iterations=12))
    card.warm_up()
    card.check()


@needs_gpu
@pytest.mark.parametrize("kind", MEDDLING)
def test_another_pack_changes_the_model(card, kind):
    before = card.warm_up()
    try:
        card(probe("TestMeddle", model=SDXL, kind=kind))
        found, _ = card.check()
        assert error(found, before) > 5e-3
    finally:
        card(probe("TestMeddle", model=SDXL, kind="nothing"))


@needs_gpu
def test_the_optimizer_never_waits_for_the_card(card):
    card.warm_up()
    card(probe("TestWaits"))
    card(job())
    waits = card(probe("TestWaits"))
    card(probe("TestMeddle", model=SDXL, kind="nothing"))
    assert waits == 0, card.host.log[-1000:]


@needs_gpu
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_every_step_equals_the_recipe_s(card, recipe_latents, path):
    found = replay_in_host(json.loads(path.read_bytes()), small_unet(), card.host)
    worst = max(error(*step) for step in zip(found, recipe_latents(path.stem), strict=True))
    print(f"parity error {worst:.2g}")
    assert worst <= (5e-2 if card.half else 1e-3)


@pytest.mark.parametrize("kind", MEDDLING)
def test_a_change_behind_the_host_s_back_is_noticed(run, kind):
    kinds = "nothing", kind, "nothing"
    before, during, after = (run(probe("TestMeddle", model=SDXL, kind=each)) for each in kinds)
    assert before["stock"]
    assert before == after != during
