"""Pictures like those that the judge will be asked about, good and bad, from the real sampler."""

import random
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from anagram_core.evaluation.pairs import read_pairs
from anagram_core.models.loading import Model
from anagram_core.s2co.blending import with_contrast
from anagram_core.s2co.conditioning import Conditioning
from anagram_core.s2co.denoiser import GuidedModel
from anagram_core.s2co.fusion import Fusion
from anagram_core.s2co.sampling import sample
from anagram_core.settings import PRESETS, Settings
from anagram_core.views import View
from training.captions import Captioner, plain_traits
from training.networks import (
    LATENT_CHANNELS,
    LATENT_SIZE,
    PICTURE_SIZE,
    decode_latents,
    encode_tokens,
)
from training.runtime import Run
from training.vocabulary import SUBJECTS, THINGS, plain_prompt

_TURNS = ["flip_vertical", "rotate_90"] * 2 + ["rotate_180", "flip_diagonal"]


@torch.no_grad()
def paint_candidates(run: Run, model: Model) -> Tensor:
    """Every view of a batch of anagrams of random pairs, in 0..1. Some batches are plain icons."""
    count, settings = run.sized(768), _settings()
    views = (View(),) if random.random() < 0.1 else (View(), View.parse(random.choice(_TURNS)))
    cond = _random_cond(run, model, len(views), count)
    uncond = Conditioning(torch.zeros_like(cond.embedding[:, :1, :1]))
    shape = count, LATENT_CHANNELS, LATENT_SIZE, LATENT_SIZE

    def noise(draws: int) -> Tensor:
        return torch.randn(draws, *shape, device=run.device)

    fusion = Fusion(views, (1.0,) * len(views), by_attention=False)
    guided, sigmas = GuidedModel(model.denoiser, cond, uncond), model.denoiser.sigmas(settings)
    latents = sample(guided, fusion, None, settings, sigmas, noise).latent(None)
    with run.autocast():
        pictures = decode_latents(model.pipeline.vae, latents).clamp(-1, 1) / 2 + 0.5
    pictures = with_contrast(pictures, settings.contrast).clamp(0, 1)
    return torch.cat([_sometimes_filtered(view(pictures)) for view in views])


def _settings() -> Settings:
    if random.random() < 0.2:
        return PRESETS["average"].changed(cfg=random.uniform(1, 3))
    independence = random.choice([0.0, 0.4, 0.4, 0.4])
    return PRESETS["match"].changed(drafts=random.randint(1, 16), independence=independence)


def _random_cond(run: Run, model: Model, views: int, count: int) -> Conditioning:
    pairs = torch.multinomial(odds_of_pairs().flatten(), count, replacement=True)
    subjects = torch.cat([pairs // len(SUBJECTS), pairs % len(SUBJECTS)][:views]).to(run.device)
    tokens, is_name = Captioner(run.device).write(plain_traits(subjects))
    embedding = encode_tokens(model.pipeline.text_encoder, tokens)
    cond = Conditioning(embedding, None, is_name)
    return cond.map(lambda tensor: tensor.float().unflatten(0, (views, count)))


@cache
def odds_of_pairs() -> Tensor:
    """Things come up more often than letters, and the pairs that are reported on never do."""
    each = torch.tensor([6.0 if subject in THINGS else 1 for subject in SUBJECTS])
    odds, prompts = each.outer(each), [plain_prompt(subject) for subject in SUBJECTS]
    for pair in [*read_pairs("pocket-test"), *read_pairs("pocket-confirm")]:
        first, second = (prompts.index(prompt) for prompt in pair)
        odds[first, second] = odds[second, first] = 0
    return odds


def _sometimes_filtered(pictures: Tensor) -> Tensor:
    """Make a few grey, negative or blurred, as other kinds of view are."""
    grey, negative, blurred, *_ = pictures.chunk(24)
    grey.copy_(grey.mean(1, keepdim=True))
    negative.copy_(1 - negative)
    small = functional.adaptive_avg_pool2d(blurred, random.randint(12, 32))
    blurred.copy_(functional.interpolate(small, PICTURE_SIZE, mode="bicubic").clamp(0, 1))
    return pictures
