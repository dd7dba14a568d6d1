import json
from pathlib import Path

import pytest

from benchmarks.parity import fixtures
from benchmarks.replay import replay

CASES = sorted((Path(fixtures.__file__).parent / "cases").glob("*.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_published_gives_the_recipes_numbers(path, recipe_latents):
    expected = recipe_latents(path.stem).flatten(1)
    found = replay(json.loads(path.read_bytes()), fixtures.small_unet()).flatten(1)
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 1e-3
