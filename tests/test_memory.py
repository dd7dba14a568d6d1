import pytest
import torch

from anagram_core import generate, load_model
from anagram_core.backends import unet as backend
from anagram_core.method.memory import LEAN_SHARE, bytes_a_cell

PAIR = ["a duck", "a rabbit"]
GENTLE = {"iterations": 3, "null_rate": 1e-3, "latent_rate": 1e-3, "size": (64, 64)}
pytestmark = pytest.mark.filterwarnings("ignore:The optimization diverged")


def on_a_machine_with(free, monkeypatch, model, preset):
    """Make a picture, and count the bytes of activations that a pass keeps for its gradient."""
    monkeypatch.setattr(backend, "free_bytes", lambda device: free)
    monkeypatch.setattr(model.denoiser, "_planned", None)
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
    lean, some_kept = on_a_machine_with(0, monkeypatch, pocket, preset)
    assert (roomy - lean).abs().max() <= 1
    assert some_kept < LEAN_SHARE * all_kept
    assert all_kept < 4 * 64 * bytes_a_cell(pocket.denoiser.unet, torch.float32)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("preset", ["auto", "published", "paper"])
@pytest.mark.parametrize("free", [0, 2**40])
def test_replayed_cuda_graphs_follow_new_prompts_and_seeds(monkeypatch, preset, free):
    model = load_model("pocket", "cuda")
    monkeypatch.setattr(backend, "free_bytes", lambda device: free)
    options = {"model": model, "preset": preset, **GENTLE}
    for _ in range(2):
        generate(["a cat", "a red key"], seed=1, **options)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    (replayed,) = generate(PAIR, **options)
    assert replays
    monkeypatch.setattr(backend, "_RECORDED_CELLS", 0)
    (plain,) = generate(PAIR, **options)
    assert (replayed.pixels.float() - plain.pixels).abs().mean() < 2


def test_out_of_memory_it_tries_again_on_the_lean_way(pocket, monkeypatch):
    expected, _ = on_a_machine_with(2**40, monkeypatch, pocket, "published")

    def run_out(*_):
        if torch.is_grad_enabled() and not pocket.denoiser.lean:
            torch.empty(2**60, dtype=torch.uint8)

    with pocket.denoiser.unet.mid_block.register_forward_hook(run_out):
        retried, _ = on_a_machine_with(2**40, monkeypatch, pocket, "published")
    assert pocket.denoiser.lean
    assert (retried - expected).abs().max() <= 1
