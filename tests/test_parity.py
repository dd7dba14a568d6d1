import json
from pathlib import Path

import pytest

from anagram_core.backends import unet as backend
from anagram_core.runtime import products
from anagram_core.runtime.cpu_layers import cpu_layers
from benchmarks.parity import fixtures
from benchmarks.replay import replay

CASES = sorted((Path(fixtures.__file__).parent / "cases").glob("*.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_published_gives_the_recipes_numbers(path, recipe_latents):
    expected = recipe_latents(path.stem).flatten(1)
    found = replay(json.loads(path.read_bytes()), fixtures.small_unet()).flatten(1)
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 1e-3


@pytest.mark.parametrize("free", [0, 2**40])
def test_so_does_a_wide_unet_on_its_stand_in_layers(wide_parity, monkeypatch, free):
    case, unet, expected = wide_parity
    monkeypatch.setattr(backend, "free_bytes", lambda device: free)
    assert len({forward.func for *_, forward in cpu_layers(unet)}) == 4 + products.BY_ONEDNN
    assert (replay(case, unet) - expected).norm() / expected.norm() < 1e-4
