"""One real, headless ComfyUI for all the tests that need no launch flags of their own."""

from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from anagram_core import load_model
from benchmarks.host import NO_HOST, find_host, running_host
from benchmarks.random_sdxl import write_random_sdxl
from tests.host.graphs import Runner

PACK = Path(__file__).parent / "pack"
# The larger cache keeps the models loaded from one test to the next.
FLAGS = ("--cpu", "--preview-method", "latent2rgb", "--cache-lru", "300")


@contextmanager
def stocked_host(*flags):
    """With the small SDXL and a LoRA for it, and further launch flags."""
    if find_host() is None:
        pytest.skip(NO_HOST)
    with running_host([*FLAGS, *flags], [PACK]) as host:
        checkpoint = host.base / "models" / "checkpoints" / "small.safetensors"
        write_random_sdxl(checkpoint, host.base / "small_sdxl", small=True)
        _write_lora(checkpoint, host.base / "models" / "loras" / "random.safetensors")
        yield host


def _write_lora(checkpoint, path):
    """A random one, for every attention layer."""
    generator, lora = torch.Generator().manual_seed(0), {}
    for name, weight in load_file(checkpoint).items():
        if name.startswith("model.") and ".attn" in name and weight.ndim == 2:
            key = "lora_unet_" + "_".join(name.split(".")[2:-1])
            rows, columns = weight.shape
            lora[f"{key}.lora_up.weight"] = 0.2 * torch.randn(rows, 2, generator=generator)
            lora[f"{key}.lora_down.weight"] = 0.2 * torch.randn(2, columns, generator=generator)
    path.parent.mkdir(exist_ok=True)
    save_file(lora, path)


@pytest.fixture(scope="session")
def host():
    with stocked_host() as host:
        yield host


@pytest.fixture(scope="session")
def run(host):
    return Runner(host)


@pytest.fixture(scope="session")
def sdxl(host):
    """The host's small SDXL on diffusers."""
    return load_model(str(host.base / "small_sdxl"), "cpu")
