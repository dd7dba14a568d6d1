"""Distils a large judge into the tiny CLIP that picks among the pocket model's anagrams."""

import math
import random
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from anagram_core.models.loading import Model
from training.candidates import paint_candidates
from training.captions import Captioner, plain_traits
from training.networks import JUDGE_SIZE, build_judge, encode_tokens, run_clip_layers
from training.optimizer import FlatOptimizer
from training.runtime import Replayed, Run, rate_at
from training.vocabulary import END, SUBJECTS, WORD_IDS

LABELLER = "google/siglip2-base-patch16-224"
LOGIT_SCALE = 20.0
_LABELLERS_SCALE = 100.0
_SHIFT = 2

Labeller = Callable[[Tensor], Tensor]
"""From pictures in 0..1 to their cosines with each subject."""


def label_pictures(run: Run, model: Model, labeller: Labeller) -> tuple[Tensor, Tensor]:
    """Small pictures and the labeller's logits for them, as many as half the budget gives."""
    pictures, logits = [], []
    for _ in run.steps(until=0.5):
        painted = paint_candidates(run, model)
        cosines = labeller(painted).to(run.device)
        small = functional.interpolate(painted, JUDGE_SIZE, mode="bicubic", antialias=True)
        pictures.append((small.clamp(0, 1) * 2 - 1).half())
        logits.append(_LABELLERS_SCALE * (cosines - cosines.mean(1, keepdim=True)))
    return torch.cat(pictures), torch.cat(logits)


def score_subjects(judge: Any, pixels: Tensor, tokens: Tensor) -> Tensor:
    """Logits of each picture for each caption."""
    vision = judge.vision_model
    patches = vision.embeddings.patch_embedding(pixels).flatten(2).mT
    start = vision.embeddings.class_embedding.expand(len(pixels), 1, -1)
    hidden = torch.cat([start, patches], dim=1) + vision.embeddings.position_embedding.weight
    hidden = run_clip_layers(vision.encoder.layers, vision.pre_layrnorm(hidden), causal=False)
    seen = judge.visual_projection(vision.post_layernorm(hidden[:, 0]))

    first_end = (tokens == WORD_IDS[END]).cumsum(1) == 1
    read = judge.text_projection((encode_tokens(judge, tokens) * first_end[..., None]).sum(1))
    cosines = functional.cosine_similarity(seen.float()[:, None], read.float()[None], dim=-1)
    return LOGIT_SCALE * cosines


def train_judge(run: Run, model: Model, labeller: Labeller) -> Any:
    pixels, labels = label_pictures(run, model, labeller)
    run.say(f"judge has {len(pixels)} labelled pictures")
    judge, captioner = build_judge().to(run.device), Captioner(run.device)
    judge.logit_scale.data.fill_(math.log(LOGIT_SCALE))
    optimizer = FlatOptimizer(judge.named_parameters(), decay=0.1)

    @Replayed
    def learn(pixels: Tensor, labels: Tensor, tokens: Tensor) -> Tensor:
        with run.autocast():
            logits = score_subjects(judge, pixels, tokens)
        # The first term decides between the leading subjects; the second makes cosines comparable.
        loss = functional.cross_entropy(logits, labels.softmax(1))
        loss = loss + functional.mse_loss(logits, labels) / 2
        optimizer.step(loss)
        return loss.detach()

    subjects = torch.arange(len(SUBJECTS), device=run.device).repeat(64)
    captions: list[Tensor] = []
    for step, progress in run.steps():
        captions = captions or list(captioner.write(plain_traits(subjects))[0].split(len(SUBJECTS)))
        chosen = torch.randint(len(pixels), (run.sized(512),), device=run.device)
        optimizer.rate.fill_(rate_at(step, progress, 3e-3))
        loss = learn(_varied(pixels[chosen].float()), labels[chosen], captions.pop())
        if step % 1000 == 0:
            run.say(f"judge step {step}: loss {loss:.4f}")
    run.say(f"judge done after {step + 1} steps")
    optimizer.load(optimizer.average)
    return judge


def _varied(pixels: Tensor) -> Tensor:
    """A small shift keeps the labels true, and the pool from being memorized."""
    top, left = (random.randint(0, 2 * _SHIFT) for _ in range(2))
    padded = functional.pad(pixels, (_SHIFT,) * 4, mode="replicate")
    return padded[..., top : top + JUDGE_SIZE, left : left + JUDGE_SIZE]
