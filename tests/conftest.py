import json
from functools import cache
from pathlib import Path

import pytest
import torch
from diffusers import UNet2DConditionModel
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


@pytest.fixture(scope="session")
def wide_parity():
    """A case, a UNet wide enough for the CPU's stand-in layers, and the recipe's latents."""
    widths = {"block_out_channels": (32, 64, 256), "attention_head_dim": (1, 2, 8)}

    def unet():
        torch.manual_seed(0)
        return UNet2DConditionModel(**fixtures.SMALL_SDXL | widths).eval().requires_grad_(False)

    case = {"view": "rotate_90", "tokens": [[1], [2]], "iterations": 1, "optimized_steps": 1}
    found = recipe.sample(unet(), **fixtures.case_inputs("wide"), s=recipe.Settings(**case))
    return case | {"name": "wide"}, unet(), found["latent"]
