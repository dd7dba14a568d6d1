"""`anagram generate` runs on an SDXL, whether that is a folder or a single file.

A damaged model, or a file of another kind, is refused by name.
"""

import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from anagram_core import AnagramError, load_model
from anagram_core.cli import main
from anagram_core.io.images import read_pixels
from anagram_core.models.sources import POCKET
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


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        (["vocab.json", "merges.txt"], "tokenizer_2 has no vocabulary"),
        (["tokenizer_config.json"], "tokenizer_2 lacks the right tokenizer_config.json"),
    ],
)
def test_a_tokenizer_without_its_files_is_refused(files, tmp_path, lost, message):
    folder = shutil.copytree(files[1], tmp_path / "model", copy_function=os.link)
    for name in lost:
        (folder / "tokenizer_2" / name).unlink()
    with pytest.raises(AnagramError, match=message):
        load_model(folder, "cpu")


@pytest.mark.parametrize("part", ["text_encoder", "unet", "vae"])
@pytest.mark.parametrize("renamed", [slice(1), slice(None)], ids=["one", "all"])
def test_a_part_whose_tensors_have_other_names_is_refused(tmp_path, part, renamed):
    folder = shutil.copytree(POCKET, tmp_path / "model")
    (file,) = (folder / part).glob("*.safetensors")
    tensors = load_file(POCKET / part / file.name)
    for name in sorted(tensors)[renamed]:
        tensors[f"other.{name}"] = tensors.pop(name)
    save_file(tensors, file)
    with pytest.raises(AnagramError, match=rf"Its {part} lacks \d+ of its tensors"):
        load_model(folder, "cpu")


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("model.diffusion_model.out.2.bias", "lacks some of its tensors"),
        ("conditioner.embedders.1.model.ln_final.bias", "text_encoder_2 lacks 1 of its tensors"),
        ("first_stage_model.", "It has no VAE"),
    ],
)
def test_a_checkpoint_that_is_short_of_tensors_is_refused(files, tmp_path, lost, message):
    kept = {name: each for name, each in load_file(files[0]).items() if not name.startswith(lost)}
    save_file(kept, tmp_path / "short.safetensors")
    with pytest.raises(AnagramError, match=message):
        load_model(tmp_path / "short.safetensors", "cpu", config=files[1])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("lora_unet_down_blocks_0_attentions_0_proj_in.lora_down.weight", "a LoRA"),
        ("transformer.single_transformer_blocks.0.attn.to_k.lora_A.weight", "a LoRA"),
        ("decoder.conv_in.weight", "a VAE"),
        ("double_blocks.0.img_attn.qkv.weight", "a Flux model"),
        ("model.diffusion_model.joint_blocks.0.x_block.attn.qkv.weight", "an SD3 model"),
        ("control_model.input_blocks.0.0.weight", "a ControlNet"),
        ("down_blocks.0.resnets.0.conv1.weight", "a UNet alone"),
        ("text_model.final_layer_norm.weight", "a text encoder"),
        ("emb_params", "a text embedding"),
        ("body.0.weight", "no UNet and no VAE and no text encoder"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, name, kind):
    save_file({name: torch.zeros(1)}, tmp_path / "file.safetensors")
    with pytest.raises(
        AnagramError, match=rf"file\.safetensors cannot be used\. It (is|has) {kind}"
    ):
        load_model(tmp_path / "file.safetensors", "cpu")


def test_a_pipeline_of_another_kind_is_named_before_its_weights_are_looked_for(tmp_path):
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": "FluxPipeline"}))
    with pytest.raises(AnagramError, match="It is a FluxPipeline"):
        load_model(tmp_path, "cpu")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("scheduler/scheduler_config.json", "{}", "gives no noise schedule"),
        ("tokenizer/tokenizer.json", "", r"tokenizer\.json is damaged"),
        ("tokenizer/tokenizer.json", None, "tokenizer has no vocabulary"),
    ],
)
def test_a_damaged_configuration_is_named(tmp_path, file, content, message):
    path = shutil.copytree(POCKET, tmp_path / "model") / file
    path.unlink()
    if content is not None:
        path.write_text(content)
    with pytest.raises(AnagramError, match=message):
        load_model(tmp_path / "model", "cpu")


def test_a_text_encoder_that_gives_no_numbers_is_named():
    model = load_model("pocket", "cpu")
    next(model.pipeline.text_encoder.parameters()).data.fill_(torch.nan)
    with pytest.raises(AnagramError, match="text encoder of pocket gives no numbers"):
        model.encode("a duck")
