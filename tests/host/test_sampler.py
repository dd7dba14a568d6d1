"""The Anagram Sampler as a guest in the host's queue."""

import json
import time
from contextlib import closing

import pytest
import torch
import websocket

from benchmarks.host import HostError
from tests.host.graphs import (
    POCKET,
    SDXL,
    captured,
    decoded,
    empty,
    error,
    guided,
    guider,
    in_view,
    ksampler,
    node,
    optimizer,
    patched,
    prompt,
    sampler,
    uncached,
    view,
)

PREVIEW_JPEG = bytes([0, 0, 0, 1, 0, 0, 0, 1, 0xFF, 0xD8])


@pytest.fixture
def socket(host):
    address = f"ws://127.0.0.1:{host.port}/ws?clientId=test"
    with closing(websocket.create_connection(address, 60, http_no_proxy=["*"])) as socket:
        socket.recv()  # the greeting shows that the host knows us
        yield socket


def events(socket):
    """One job's events, as (kind, data)."""
    while True:
        message = socket.recv()
        event = {"type": "bytes", "data": message}
        event = event if isinstance(message, bytes) else json.loads(message)
        if event["type"] in ("execution_success", "execution_error", "execution_interrupted"):
            return
        yield event["type"], event["data"]


def cancel_while_optimizing(run, socket, loader):
    endless = sampler(loader, steps=100, optimizer=optimizer(iterations=100, optimized_steps=100))
    job = run.queue(endless, client="test")
    next(kind for kind, _ in events(socket) if kind == "progress")
    run.host.request("/interrupt", {})
    with pytest.raises(HostError, match="cancelled"):
        run.wait(job)


def test_progress_counts_every_pass_and_each_step_has_a_preview(run, socket):
    job = run.queue(sampler(model=patched("slow", POCKET), latent=uncached(empty())), client="test")
    seen = list(events(socket))
    run.wait(job)
    progress = [(data["value"], data["max"]) for kind, data in seen if kind == "progress"]
    assert progress == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert sum(kind == "bytes" and data.startswith(PREVIEW_JPEG) for kind, data in seen) == 2


def test_cancel_stops_an_optimization_promptly(run, socket):
    run(sampler())
    started = time.monotonic()
    cancel_while_optimizing(run, socket, POCKET)
    assert time.monotonic() - started < 10  # of ten thousand passes


FAULTS = {
    "failing_backward": "a fault in the backward pass",
    "exhausting_backward": "memory",
    "cancelling_backward": "cancelled",
}


@pytest.mark.parametrize("ending", ["success", "cancel", *FAULTS])
@pytest.mark.parametrize("loader", [POCKET, SDXL], ids=["pocket", "sdxl"])
def test_the_shared_model_is_left_as_it_was(run, socket, loader, ending):
    before = run(ksampler(loader, latent_image=uncached(empty())))
    if ending == "success":
        run(sampler(loader, model=captured(loader), latent=uncached(empty())))
    elif ending == "cancel":
        cancel_while_optimizing(run, socket, loader)
    else:
        with pytest.raises(HostError, match=FAULTS[ending]):
            run(sampler(loader, model=patched(ending, loader)))

    again = ksampler(loader, latent_image=uncached(empty()))
    job = run.queue(again, node("TestLeftovers", model=loader, after=again))
    after, leftovers = run.wait(job)
    assert loader.kind in run.cached_kinds(job)
    assert "KSampler" not in run.cached_kinds(job)
    assert torch.equal(after, before)
    assert not any(leftovers.values()), leftovers


def test_queueing_twice_gives_the_same_and_another_seed_does_not(run):
    first = run(sampler(latent=uncached(empty())))
    assert torch.equal(run(sampler(latent=uncached(empty()))), first)
    assert error(run(sampler(seed=2**64 - 1)), first) > 0.01


def test_a_changed_seed_encodes_and_loads_nothing(run, host):
    run(sampler(seed=70))
    logged = len(host.log)
    run.wait(job := run.queue(sampler(seed=71)))
    assert {POCKET.kind, "AnagramTextEncode"} <= run.cached_kinds(job)
    assert "AnagramSampler" not in run.cached_kinds(job)
    assert "Requested to load" in host.log[:logged]
    assert "Requested to load" not in host.log[logged:]


def test_no_node_changes_what_the_host_has_cached(run):
    blue = node("EmptyImage", width=64, height=64, color=0x4080C0)
    start = node("SetLatentNoiseMask", samples=sampler(), mask=node("SolidMask", value=0.5))
    inputs = {
        "model": captured(POCKET),
        "prompt_1": node("AnagramSetPicture", conditioning=prompt("a duck"), image=blue),
        "prompt_2": in_view(prompt("a rabbit"), "rotate"),
        "negative": prompt("a cat"),
    }

    def fingerprints():
        cached, now = [start, blue, *inputs.values()], uncached(empty())
        return run(*(node("TestFingerprint", value=each, after=now) for each in cached))

    before = fingerprints()
    results = [
        sampler(latent=start, vae=POCKET[2], denoise=0.5, **inputs),
        guided(guider(vae=POCKET[2], fusion="attention", **inputs), start, denoise=0.5),
        node("AnagramUpscale", model=inputs["model"], latent=start, vae=POCKET[2], scale=1.0),
        start,
    ]
    run(*map(decoded, results))
    assert fingerprints() == before


def test_a_picture_does_not_depend_on_its_place_in_a_batch(run):
    third = node("LatentFromBatch", samples=empty(batch=3), batch_index=2)
    batch, alone, picked = run(
        sampler(SDXL, latent=empty(batch=3)), sampler(SDXL, seed=2), sampler(SDXL, latent=third)
    )
    assert error(batch[2:], alone) < 1e-3
    assert torch.equal(picked, alone)


def test_the_optimizer_changes_the_picture(run):
    off = sampler(SDXL, optimizer=optimizer(iterations=0))
    assert error(*run(sampler(SDXL), off)) > 1e-3


def test_the_latent_is_an_ordinary_one(run):
    refined = ksampler(latent_image=sampler(), denoise=0.5)
    assert run(node("VAEDecode", samples=refined, vae=POCKET[2])).shape == (1, 64, 64, 3)


def test_a_vae_decodes_on_our_stand_in_layers_as_it_does_by_itself(run):
    large = empty(256, 256)  # with enough cells for our attention
    latent = sampler(SDXL, latent=large, steps=1, optimizer=optimizer(iterations=0))
    turned = node("AnagramApplyView", view=view("flip_vertical"), latent=latent)[1]
    stock = (node("VAEDecode", samples=each, vae=SDXL[2]) for each in (latent, turned))
    found, first, second = run(decoded(latent, SDXL, finish=False), *stock)
    assert 0 < error(found, (first + second.flip(1)) / 2) < 1e-4


def test_the_loss_plot_has_a_page_for_each_picture(run):
    latent = sampler(latent=empty(batch=2))
    plots = run(node("AnagramLossPlot", latent=latent))
    blank = run(node("AnagramLossPlot", latent=latent.changed(optimizer=optimizer(iterations=0))))
    assert len(plots) == 2
    assert not torch.equal(plots[0], plots[1])
    assert 0 <= plots.min() < plots.mean() < blank.mean() < plots.max() == 1


def test_a_diverging_optimization_is_reported(run):
    wild = optimizer(latent_rate=1000.0, structure_weight=1e9, percentile=50.0)
    job = run.queue(sampler(SDXL, optimizer=wild))
    assert run.wait(job)[0].isfinite().all()
    (warning,) = [text for output in run.host.wait(job).values() for text in output.get("text", [])]
    assert "diverged" in warning
    assert warning in run.host.log
