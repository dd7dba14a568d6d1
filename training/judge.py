"""Trains the tiny CLIP that picks among anagrams, in two stages.

First it learns the subjects from a cheap labeller's opinion of very many pictures. That leaves it
pleased with any double exposure, so it then learns from a large judge which subject wins in one.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from anagram_core.backends.model import Model
from training.candidates import paint_candidates
from training.captions import Captioner, plain_traits
from training.labeller import NOTHING, Labeller, labelled_examples
from training.networks import JUDGE_SIZE, build_judge, encode_tokens, run_clip_layers
from training.optimizer import FlatOptimizer
from training.pictures import Drawings
from training.runtime import Replayed, Run, rate_at
from training.vocabulary import END, THINGS, WORD_IDS

MENTOR = "google/siglip2-base-patch16-224"
LOGIT_SCALE = 20.0
_MENTORS_SCALE = 100.0
# "Nothing" competes at a fixed cosine, so that a cosine means the same for every picture.
_NOTHING_COSINE = 0.3

Examples = list[tuple[Tensor, Tensor]]  # batches of small pictures in -1..1, with their labels


def train_judge(run: Run, model: Model, dino_name: str) -> Any:
    drawings = Drawings(run.work / "drawings.npz", run.device)
    labeller = Labeller(dino_name, run.device)
    labeller.fit(run, drawings)
    examples: Examples = []
    for _ in run.steps(until=0.5):
        drawn, truth = labelled_examples(drawings, run.sized(1024))
        pixels = torch.cat([drawn, paint_candidates(run, model) * 2 - 1])
        labels = labeller(pixels)
        labels[: len(truth)].lerp_(truth, 0.5)
        examples.append((_small(pixels), labels))

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        with_nothing = functional.pad(logits, (0, 1), value=LOGIT_SCALE * _NOTHING_COSINE)
        return functional.cross_entropy(with_nothing, labels)

    judge = build_judge().to(run.device)
    judge.logit_scale.data.fill_(math.log(LOGIT_SCALE))
    return _fit(run, judge, examples, loss, rate=3e-3)


def tune_judge(run: Run, model: Model, judge: Any, mentor: Callable[[Tensor], Tensor]) -> Any:
    """`mentor` gives the cosines of pictures in 0..1 with each subject."""
    examples: Examples = []
    for _ in run.steps(until=0.8):
        painted = paint_candidates(run, model)
        logits = _MENTORS_SCALE * mentor(painted).to(run.device)
        examples.append((_small(painted * 2 - 1), logits - logits.mean(1, keepdim=True)))

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        # The first term decides between the leading subjects; the second keeps cosines comparable.
        leading = functional.cross_entropy(logits, labels.softmax(1))
        return leading + functional.mse_loss(logits, labels) / 2

    return _fit(run, judge.requires_grad_(), examples, loss, rate=1.5e-3)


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


def _fit(
    run: Run, judge: Any, examples: Examples, loss: Callable[[Tensor, Tensor], Tensor], rate: float
) -> Any:
    pixels, labels = (torch.cat(column) for column in zip(*examples, strict=True))
    run.say(f"judge has {len(pixels)} labelled pictures")
    optimizer, captioner = FlatOptimizer(judge.named_parameters(), decay=0.1), Captioner(run.device)

    @Replayed
    def learn(pixels: Tensor, labels: Tensor, tokens: Tensor) -> Tensor:
        with run.autocast():
            logits = score_subjects(judge, pixels, tokens)
        optimizer.step(value := loss(logits, labels))
        return value.detach()

    subjects = torch.arange(NOTHING, device=run.device).repeat(64)
    captions: list[Tensor] = []
    for step, progress in run.steps():
        captions = captions or list(captioner.write(plain_traits(subjects))[0].split(NOTHING))
        chosen = torch.randint(len(pixels), (run.sized(512),), device=run.device)
        optimizer.rate.fill_(rate_at(step, progress, rate))
        batch = _varied(pixels[chosen].float(), labels[chosen].argmax(1) < len(THINGS))
        value = learn(batch, labels[chosen], captions.pop())
        if step % 1000 == 0:
            run.say(f"judge step {step}: loss {value:.4f}")
    run.say(f"judge done after {step + 1} steps")
    optimizer.load(optimizer.average)
    return judge


def _small(pixels: Tensor) -> Tensor:
    resized = functional.interpolate(pixels, JUDGE_SIZE, mode="bicubic", antialias=True)
    return resized.clamp(-1, 1).half()


def _varied(pixels: Tensor, may_mirror: Tensor) -> Tensor:
    """Small changes keep the labels true, and the pool from being memorized."""
    count = len(pixels)
    moves = torch.eye(2, 3) * (1 + 0.06 * torch.randn(count, 1, 1))
    moves = (moves + 0.025 * torch.randn(count, 2, 3)).to(pixels.device)
    mirrored = may_mirror & (torch.rand(count, device=pixels.device) < 0.5)
    moves[:, :, 0] *= torch.where(mirrored, -1, 1)[:, None]
    grid = functional.affine_grid(moves, list(pixels.shape), align_corners=False)
    varied = functional.grid_sample(pixels, grid, "bicubic", "border", align_corners=False)
    varied[::3] = varied[::3, torch.randperm(3)]
    return varied.clamp(-1, 1)
