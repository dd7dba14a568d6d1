"""Through the host's UNet and our patches, the `published` preset is the recipe."""

import json

import pytest

from benchmarks.host import ROOT
from benchmarks.parity.fixtures import small_unet
from benchmarks.replay import replay_in_host
from tests.host.graphs import error

CASES = sorted((ROOT / "benchmarks" / "parity" / "cases").glob("*.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_every_step_equals_the_recipe_s(host, recipe_latents, path):
    found = replay_in_host(json.loads(path.read_bytes()), small_unet(), host)
    steps = zip(found, recipe_latents(path.stem), strict=True)
    assert max(error(*step) for step in steps) <= 1e-3
