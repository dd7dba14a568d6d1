"""The training code's own arithmetic and rules, and that the shipped model is what it builds."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

from anagram_core import Judge, View
from anagram_core.evaluation.pairs import read_pairs
from training import networks
from training.autoencoder import standardize_latents
from training.candidates import odds_of_pairs
from training.captions import Captioner, empty_tokens, plain_traits
from training.export import write_judge
from training.icon_rules import is_usable_set, subject_of
from training.judge import score_subjects, train_judge
from training.optimizer import FlatOptimizer
from training.pictures import Drawings, turn
from training.runtime import Run
from training.vocabulary import (
    PHRASES,
    STYLES,
    SUBJECTS,
    UNKNOWN,
    WORD_IDS,
    build_tokenizer,
    plain_prompt,
)

POCKET = Path(__file__).parent.parent / "anagram_core" / "pocket"
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("icon", "subject"),
    [
        ("fluent:animal-cat-16-regular", "cat"),
        ("noto:red-apple", "apple"),
        ("lucide:apple", "apple"),
        ("mdi:apple", None),
        ("mdi:bell-off", None),
        ("mdi:file-tree", None),
        ("noto:hot-dog", None),
        ("icon-park:light-house", None),
    ],
)
def test_icons_are_matched_by_name_and_logos_are_not(icon, subject):
    assert subject_of(*icon.split(":")) == subject


@pytest.mark.parametrize(
    ("licence", "category", "usable"),
    [
        ("CC-BY-4.0", "Emoji", True),
        ("CC-BY-SA-4.0", "Emoji", False),
        ("CC-BY-NC-4.0", "Emoji", False),
        ("GPL-3.0", "Emoji", False),
        ("MIT", "Logos", False),
    ],
)
def test_only_permissive_sets_without_brands_are_used(licence, category, usable):
    assert is_usable_set("some", {"license": {"spdx": licence}, "category": category}) == usable


def test_pictures_skip_held_out_drawings_and_never_mirror_letters(tmp_path):
    planes = np.zeros((3, 4, 32, 32), np.uint8)
    planes[:, 3, 8:24, 2:12] = 255
    cat, held_out, letter = (SUBJECTS.index(name) for name in ("cat", "dog", "letter L"))
    columns = {"subjects": [cat, held_out, letter], "kinds": [1, 1, 1], "weights": [0.5, 0, 0.5]}
    np.savez(tmp_path / "drawings.npz", planes=planes, **columns)

    pictures = Drawings(tmp_path / "drawings.npz", CPU).sample(64)

    subjects = pictures.traits[:, 0]
    left, right = (half.sum((1, 2, 3)) for half in pictures.coverage.chunk(2, dim=-1))
    assert set(subjects.tolist()) == {cat, letter}
    assert (left > right)[subjects == letter].all()
    assert 0.2 < (left > right)[subjects == cat].float().mean() < 0.8


def test_the_eight_views_differ():
    image = torch.arange(9).view(3, 3)
    views = [turn(image, view) for view in range(8)]
    assert len({tuple(each.flatten().tolist()) for each in views}) == 8


def test_captions_name_their_subject_as_the_tokenizer_would():
    tokenizer, subjects = build_tokenizer(), torch.arange(len(SUBJECTS)).repeat(4)
    tokens, is_name = Captioner(CPU).write(plain_traits(subjects))
    for row, mask, subject in zip(tokens, is_name, subjects, strict=True):
        assert tokenizer.decode(row[mask]) in PHRASES[SUBJECTS[subject]]
        text = tokenizer.decode(row[1:]).replace("<end>", "").replace(UNKNOWN, "zebra")
        assert tokenizer(text.upper(), padding="max_length").input_ids == row.tolist()
    assert empty_tokens(tokens)[0].tolist() == tokenizer("", padding="max_length").input_ids


def test_the_judge_never_learns_from_the_pairs_that_are_reported_on():
    prompts = [plain_prompt(subject) for subject in SUBJECTS]

    def odds(name):
        pairs = [[prompts.index(prompt) for prompt in pair] for pair in read_pairs(name)]
        return torch.stack([odds_of_pairs()[a, b] + odds_of_pairs()[b, a] for a, b in pairs])

    assert not odds("pocket-test").any()
    assert not odds("pocket-confirm").any()
    assert odds("pocket-tune").all()


def test_the_judge_stage_runs_on_the_shipped_model(pocket, tmp_path):
    def label(pictures):
        return pictures.mean((1, 2, 3)).outer(torch.linspace(0, 0.1, len(SUBJECTS)))

    write_judge(tmp_path, train_judge(Run(tmp_path, CPU, seconds=0, shrink=96), pocket, label))
    similarity = Judge(tmp_path).similarity(torch.rand(2, 3, 32, 32), [View()], ["a duck"])
    assert similarity[0] != similarity[1]


def test_the_optimizer_fits_matrices_of_unequal_shapes():
    network = torch.nn.Sequential(torch.nn.Linear(32, 48), torch.nn.Linear(48, 40))
    inputs = torch.randn(256, 32)
    targets = inputs @ torch.randn(32, 40) / 6 + 0.5
    optimizer = FlatOptimizer(network.named_parameters())
    for step in range(150):
        optimizer.rate.fill_(0.03 * (1 - step / 150))
        optimizer.step((network(inputs) - targets).square().mean())
    optimizer.load(optimizer.average)
    assert (network(inputs) - targets).square().mean() < 0.01


@torch.no_grad()
def test_standardizing_latents_leaves_the_round_trip_alone():
    vae, pixels = networks.build_vae(), torch.randn(4, 3, 32, 32)
    latents = networks.encode_pictures(vae, pixels)
    before = networks.decode_latents(vae, latents)
    standardize_latents(vae, latents)
    latents = vae.encode(pixels).latent_dist.sample()
    assert torch.allclose(latents.std((0, 2, 3)), torch.ones(8), atol=1e-3)
    assert torch.allclose(vae.decode(latents).sample, before, atol=1e-3)


@torch.no_grad()
def test_the_judge_is_trained_through_the_function_that_transformers_computes():
    judge = AutoModel.from_pretrained(POCKET / "judge").float()
    tokens = build_tokenizer()(
        ["a duck", "the letter Q"], padding="max_length", return_tensors="pt"
    )
    pixels = torch.rand(3, 3, networks.JUDGE_SIZE, networks.JUDGE_SIZE)
    expected = judge(pixel_values=pixels, **tokens).logits_per_image
    assert torch.allclose(
        score_subjects(judge, pixels, tokens.input_ids)[:, :2], expected, atol=0.05
    )


def test_the_shipped_model_matches_the_training_code_and_its_size_limit():
    about = json.loads((POCKET / "anagram.json").read_text(encoding="utf-8"))
    assert (about["subjects"], about["styles"]) == (PHRASES, STYLES)
    for part in ("tokenizer", "judge"):
        assert AutoTokenizer.from_pretrained(POCKET / part).get_vocab() == WORD_IDS
    weights = load_file(POCKET / "unet" / "diffusion_pytorch_model.safetensors")
    networks.build_unet().load_state_dict(weights)
    assert sum(path.stat().st_size for path in POCKET.rglob("*.safetensors")) < 19.5e6
