import json
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from anagram_core import load_model
from benchmarks.parity import fixtures, recipe

CASES = Path(fixtures.__file__).parent / "cases"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def pocket():
    return load_model("pocket", "cpu")


@pytest.fixture(scope="session")
def recipe_latents():
    """The plain recipe's latent after each step of a parity case, by the case's name."""

    @cache
    def latents(name):
        case = json.loads((CASES / f"{name}.json").read_bytes())
        inputs = fixtures.case_inputs(case.pop("name"))
        return recipe.sample(fixtures.small_unet(), **inputs, s=recipe.Settings(**case))["latent"]

    return latents
