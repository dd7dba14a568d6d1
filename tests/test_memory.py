from types import SimpleNamespace

import pytest
import torch

from anagram_core import generate, load_model
from anagram_core.models.memory import bytes_per_cell
from anagram_core.s2co.batching import CHECKPOINTED, plan_batches
from anagram_core.s2co.job import Job, Prompt
from anagram_core.settings import PRESETS
from anagram_core.views import View

PAIR = ["a duck", "a rabbit"]
GENTLE = {"iterations": 3, "null_rate": 1e-3, "latent_rate": 1e-3, "size": (64, 64)}
pytestmark = pytest.mark.filterwarnings("ignore:The optimization diverged")


def on_a_machine_with(free, monkeypatch, model, preset):
    """Make a picture, and count the bytes of activations that a pass keeps for its gradient."""
    monkeypatch.setattr(model.denoiser, "free_memory", lambda: free)
    weights = {weight.untyped_storage().data_ptr() for weight in model.denoiser.unet.parameters()}
    kept, most = {}, [0]

    def keep(tensor):
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return tensor

    def release(tensor):
        most.append(sum(kept.values()))
        kept.clear()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, release):
        (anagram,) = generate(PAIR, model=model, preset=preset, **GENTLE)
    return anagram.pixels.int(), max(most)


@pytest.mark.parametrize("preset", ["published", "paper"])
def test_short_of_memory_it_keeps_far_less_and_makes_the_same_picture(pocket, monkeypatch, preset):
    roomy, all_kept = on_a_machine_with(2**40, monkeypatch, pocket, preset)
    short, some_kept = on_a_machine_with(0, monkeypatch, pocket, preset)
    assert (roomy - short).abs().max() <= 1
    assert some_kept < CHECKPOINTED * all_kept
    assert all_kept < 4 * 64 * bytes_per_cell(pocket.denoiser.unet, torch.float32)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("preset", ["auto", "published", "paper"])
@pytest.mark.parametrize("free", [0, 2**40])
def test_replayed_cuda_graphs_follow_new_prompts_and_seeds(monkeypatch, preset, free):
    model = load_model("pocket", "cuda")
    monkeypatch.setattr(model.denoiser, "free_memory", lambda: free)
    options = {"model": model, "preset": preset, **GENTLE}
    for _ in range(2):
        generate(["a cat", "a red key"], seed=1, **options)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    (replayed,) = generate(PAIR, **options)
    assert replays
    monkeypatch.setattr("anagram_core.models.unet._RECORDED_CELLS", 0)
    (plain,) = generate(PAIR, **options)
    assert (replayed.pixels.float() - plain.pixels).abs().mean() < 2


def batches_within(limit, model, monkeypatch, **options):
    """Paint where only the batches that `limit` allows fit. Also return those that were tried."""
    tried, prepare = [], model.denoiser.prepare
    monkeypatch.setattr(
        model.denoiser, "prepare", lambda batch: prepare(batch) or tried.append(batch)
    )

    def run_out(*_):
        if not limit(tried[-1]):
            torch.empty(2**60, dtype=torch.uint8)

    with model.denoiser.unet.mid_block.register_forward_hook(run_out):
        anagrams = generate(PAIR, model=model, **options)
    pixels = torch.stack([each.pixels for each in anagrams]).int()
    return pixels, [(batch.shape[1], batch.gradient_checkpointing) for batch in tried]


def test_out_of_memory_it_halves_the_batch_and_then_recomputes(pocket, monkeypatch):
    options = GENTLE | {"preset": "published", "count": 4}
    expected, tried = batches_within(lambda batch: True, pocket, monkeypatch, **options)
    assert tried == [(4, False)]
    found, tried = batches_within(
        lambda batch: batch.gradient_checkpointing, pocket, monkeypatch, **options
    )
    assert tried == [(4, False), (2, False), (1, False), *[(1, True)] * 4]
    assert (found - expected).abs().max() <= 1


def test_when_nothing_fits_the_error_is_passed_on(pocket, monkeypatch):
    with pytest.raises(RuntimeError, match="allocate memory"):
        batches_within(lambda batch: False, pocket, monkeypatch, preset="published")


def test_a_pick_is_the_same_however_its_tries_are_batched(pocket, monkeypatch):
    options = {"preset": "average", "count": 2, "best_of": 3, "size": 64}
    expected, _ = batches_within(lambda batch: True, pocket, monkeypatch, **options)
    found, tried = batches_within(lambda batch: batch.shape[1] < 3, pocket, monkeypatch, **options)
    assert tried == [(6, False), (3, False), *[(1, False)] * 6]
    assert (found - expected).abs().max() <= 1


@pytest.mark.parametrize(
    ("device", "gib", "preset", "planned"),
    [
        ("cuda", 70, "published", (11, False)),
        ("cuda", 17, "published", (2, False)),
        ("cuda", 2, "published", (1, True)),
        ("cuda", 17, "average", (28, False)),
        ("cpu", 70, "average", (1, False)),
    ],
)
def test_a_gpu_gets_batches_as_large_as_fit(pocket, device, gib, preset, planned):
    prompts = [
        Prompt(View.parse(view), pocket.encode("a cat")) for view in ("identity", "rotate_90")
    ]
    denoiser = SimpleNamespace(
        device=torch.device(device),
        free_memory=lambda: gib * 2**30,
        bytes_per_cell=6 * 2**30 // (4 * 64 * 64),  # about SDXL's, in fp16
        splits_batches=True,
    )
    assert plan_batches(Job(prompts, PRESETS[preset], (512, 512), range(50)), denoiser) == planned
