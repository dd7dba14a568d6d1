"""`anagram generate` runs on an SDXL, whether that is a folder or a single file."""

import json

import pytest
import torch

from anagram_core import load_model
from anagram_core.cli import main
from anagram_core.io.images import read_pixels
from benchmarks.random_sdxl import write_random_sdxl

COMMAND = ["generate", "a duck", "a rabbit", "--view", "rotate_90", "--device", "cpu"]
QUICKLY = ["--size", "64", "--steps", "2", "--iterations", "1", "--optimized-steps", "1"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    base = tmp_path_factory.mktemp("sdxl")
    write_random_sdxl(base / "small.safetensors", base / "folder", small=True)
    return str(base / "small.safetensors"), str(base / "folder")


@pytest.fixture(scope="module")
def models(files):
    checkpoint, folder = files
    return load_model(checkpoint, "cpu", config=folder), load_model(folder, "cpu")


def test_a_single_file_and_a_folder_give_the_same_picture(files, tmp_path):
    checkpoint, folder = files
    sources = {"file": [checkpoint, "--config", folder], "folder": [folder]}
    for name, source in sources.items():
        assert main([*COMMAND, *QUICKLY, "--out", str(tmp_path / name), "--model", *source]) == 0
    from_file, from_folder = (read_pixels(tmp_path / name / "anagram.png") for name in sources)
    assert from_file.shape == (3, 64, 64)
    assert from_file.float().std() > 10
    assert torch.equal(from_file, from_folder)
    assert json.loads((tmp_path / "file" / "run.json").read_bytes())["model"] == "small.safetensors"


@pytest.mark.parametrize("prompt", ["a duck, swimming!", ""])
def test_prompts_are_encoded_as_diffusers_encodes_them(models, prompt):
    embedding, _, pooled, _ = models[1].pipeline.encode_prompt(prompt)
    for model in models:
        text = model.embed(prompt)
        torch.testing.assert_close(text.embedding[0], embedding)
        torch.testing.assert_close(text.pooled[0], pooled)
