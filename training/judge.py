"""Trains the tiny CLIP that picks among anagrams, on the labeller's opinion of many pictures."""

import math
import random
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from training.captions import Captioner, plain_traits
from training.diffusion import Schedule
from training.labeller import NOTHING, Labeller, labelled_examples
from training.networks import (
    JUDGE_SIZE,
    LATENT_CHANNELS,
    LATENT_SIZE,
    build_judge,
    build_text_encoder,
    build_unet,
    build_vae,
    decode_latents,
    encode_tokens,
    load_frozen,
    run_clip_layers,
    save_weights,
)
from training.optimizer import FlatOptimizer
from training.pictures import Drawings, turn
from training.runtime import Replayed, Run, rate_at
from training.vocabulary import END, WORD_IDS

LOGIT_SCALE = 20.0
# "Nothing" competes at a fixed cosine, so that a cosine means the same for every picture.
NOTHING_COSINE = 0.3


class AnagramMaker:
    """Anagrams of random pairs by averaging, good and bad, from the teacher and the student."""

    def __init__(self, run: Run) -> None:
        def load(network: Any, name: str) -> Any:
            return load_frozen(network, run.work / f"{name}.safetensors", run.device)

        self.run, self.schedule, self.captioner = run, Schedule(run.device), Captioner(run.device)
        self.vae = load(build_vae(), "vae")
        self.text_encoder = load(build_text_encoder(), "text_encoder")
        self.teacher, self.student = load(build_unet(), "teacher"), load(build_unet(), "student")

    def make(self, drawings: Drawings, count: int) -> Tensor:
        """Both views of `count` anagrams. In a tenth of them the second view has no say."""
        device, view = self.run.device, random.choice([2, 2, 3, 3, 4, 5, 6, 7])
        unet, steps = random.choice([(self.student, 4), (self.student, 4), (self.teacher, 6)])
        chosen = torch.multinomial(drawings.weights, 2 * count, replacement=True)
        tokens, _ = self.captioner.write(plain_traits(drawings.subjects[chosen]))
        context = encode_tokens(self.text_encoder, tokens)
        context[-(count // 10 + 1) :] = 0
        context = torch.cat([torch.zeros_like(context), context])
        guidance = 1 + 2.5 * torch.rand(count, 1, 1, 1, device=device).repeat(2, 1, 1, 1)

        def predict(rows: Tensor, times: Tensor) -> Tensor:
            both = unet(rows.repeat(2, 1, 1, 1), times.repeat(2), context).sample.float()
            without_text, with_text = both.chunk(2)
            return without_text.lerp(with_text, guidance)

        noise = torch.randn(count, LATENT_CHANNELS, LATENT_SIZE, LATENT_SIZE, device=device)
        with self.run.autocast():
            latents = self.schedule.sample(predict, noise, steps, view)
            pixels = decode_latents(self.vae, latents).clamp(-1, 1)
        return torch.cat([pixels, turn(pixels, view)])


def label_pictures(
    run: Run, drawings: Drawings, labeller: Labeller, until: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """Small pictures with soft labels: drawings and anagrams in equal numbers."""
    maker = AnagramMaker(run)
    for _ in run.steps(until):
        drawn, truth = labelled_examples(drawings, run.sized(1024))
        pixels = torch.cat([drawn, maker.make(drawings, run.sized(512))])
        labels = labeller(pixels)
        labels[: len(truth)].lerp_(truth, 0.5)
        small = functional.interpolate(pixels, JUDGE_SIZE, mode="bilinear", antialias=True)
        yield small.half(), labels


def score_subjects(judge: Any, pixels: Tensor, tokens: Tensor) -> Tensor:
    """Logits of each picture for each caption, and last for nothing."""
    vision = judge.vision_model
    patches = vision.embeddings.patch_embedding(pixels).flatten(2).mT
    start = vision.embeddings.class_embedding.expand(len(pixels), 1, -1)
    hidden = torch.cat([start, patches], dim=1) + vision.embeddings.position_embedding.weight
    hidden = run_clip_layers(vision.encoder.layers, vision.pre_layrnorm(hidden), causal=False)
    seen = judge.visual_projection(vision.post_layernorm(hidden[:, 0]))

    first_end = (tokens == WORD_IDS[END]).cumsum(1) == 1
    read = judge.text_projection((encode_tokens(judge, tokens) * first_end[..., None]).sum(1))
    cosines = functional.cosine_similarity(seen.float()[:, None], read.float()[None], dim=-1)
    return LOGIT_SCALE * functional.pad(cosines, (0, 1), value=NOTHING_COSINE)


def train_judge(run: Run, dino_name: str) -> None:
    drawings, captioner = Drawings(run.work / "drawings.npz", run.device), Captioner(run.device)
    labeller = Labeller(dino_name, run.device)
    labeller.fit(run, drawings)
    save_weights(labeller.head, run.work / "labeller.safetensors")
    labelled = label_pictures(run, drawings, labeller, until=0.5)
    pixels, labels = (torch.cat(column) for column in zip(*labelled, strict=True))
    run.say(f"judge has {len(pixels)} labelled pictures")

    judge = build_judge().to(run.device)
    judge.logit_scale.data.fill_(math.log(LOGIT_SCALE))
    optimizer = FlatOptimizer(judge.named_parameters(), decay=0.1)

    @Replayed
    def learn(pixels: Tensor, labels: Tensor, tokens: Tensor) -> Tensor:
        with run.autocast():
            logits = score_subjects(judge, pixels, tokens)
        loss = functional.cross_entropy(logits, labels)
        optimizer.step(loss)
        return loss.detach()

    subjects = torch.arange(NOTHING, device=run.device).repeat(64)
    captions: list[Tensor] = []
    for step, progress in run.steps():
        captions = captions or list(captioner.write(plain_traits(subjects))[0].split(NOTHING))
        chosen = torch.randint(len(pixels), (run.sized(512),), device=run.device)
        # Shifts and swapped colours keep the labels true, and the pool from being memorized.
        top, left = random.randint(0, 6), random.randint(0, 6)
        batch = functional.pad(pixels[chosen].float(), (3, 3, 3, 3), mode="replicate")
        batch = batch[..., top : top + JUDGE_SIZE, left : left + JUDGE_SIZE]
        batch[::3] = batch[::3].roll(random.randint(1, 2), 1)
        optimizer.rate.fill_(rate_at(step, progress, 3e-3))
        loss = learn(batch, labels[chosen], captions.pop())
        if step % 1000 == 0:
            run.say(f"judge step {step}: loss {loss:.4f}")
    optimizer.load(optimizer.average)
    save_weights(judge, run.work / "judge.safetensors")

    held_out = (drawings.weights == 0).nonzero()[:: run.shrink, 0]
    real = drawings.on_white(held_out)
    small = functional.interpolate(real, JUDGE_SIZE, mode="bilinear", antialias=True)
    tokens = captioner.write(plain_traits(subjects[:NOTHING]))[0]
    scores = {"labeller": labeller(real), "judge": score_subjects(judge, small, tokens)}
    for name, score in scores.items():
        right = (score[:, :NOTHING].argmax(1) == drawings.subjects[held_out]).float().mean()
        run.say(f"{name} names {right:.1%} of held-out drawings")
    run.say(f"judge done after {step + 1} steps")
