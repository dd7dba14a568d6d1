"""One real, headless ComfyUI for all the tests in this folder."""

from pathlib import Path

import pytest

from anagram_core import load_model
from benchmarks.host import NO_HOST, find_host, running_host
from benchmarks.random_sdxl import write_random_sdxl
from tests.host.graphs import Runner

PACK = Path(__file__).parent / "pack"
# The larger cache keeps the models loaded from one test to the next.
FLAGS = ("--cpu", "--preview-method", "latent2rgb", "--cache-lru", "300")


@pytest.fixture(scope="session")
def host():
    if find_host() is None:
        pytest.skip(NO_HOST)
    with running_host(FLAGS, [PACK]) as host:
        checkpoint = host.base / "models" / "checkpoints" / "small.safetensors"
        write_random_sdxl(checkpoint, host.base / "small_sdxl", small=True)
        yield host


@pytest.fixture(scope="session")
def run(host):
    return Runner(host)


@pytest.fixture(scope="session")
def sdxl(host):
    """The host's small SDXL on diffusers."""
    return load_model(str(host.base / "small_sdxl"), "cpu")
