"""A job's finished pictures, each of which may be a judge's pick of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import torch
from torch import Tensor

from ..io.images import to_bytes
from ..s2co.denoiser import VAE, Denoiser
from ..s2co.job import Job
from ..s2co.pipeline import paint
from ..s2co.result import Result
from ..s2co.sampling import Progress
from ..views import View
from .judge import Judge
from .scores import Scores, side_by_side


@dataclass(frozen=True)
class Picture:
    pixels: Tensor  # (3, height, width) bytes
    seed: int
    side_by_side: float
    structure_left: float
    diverged: bool
    scores: Scores | None = None  # these two are from the judge, if there is one
    merit: float = 0.0


def best_pictures(
    job: Job,
    denoiser: Denoiser,
    vae: VAE,
    best_of: int = 1,
    judge: Judge | None = None,
    prompts: Sequence[Sequence[str]] = (),
    progress: Progress = lambda done, total, denoised: None,
) -> Iterator[list[Picture]]:
    """For each seed, the best picture of the seeds from seed * best_of on, as batches finish.

    The judge reads `prompts`, which the job's pictures cycle through. Each has one for every view.
    """
    tries = job.select([at for at in range(len(job.seeds)) for _ in range(best_of)])
    tries.seeds = [seed * best_of + offset for seed in job.seeds for offset in range(best_of)]
    done, best = 0, None
    for result in paint(tries, denoiser, vae, progress):
        picked = []
        pictures = _pictures(result, vae, tries.seeds[done : done + len(result.diverged)])
        if judge:
            numbers = range(done, done + len(pictures))
            texts = [prompts[at // best_of % len(prompts)] for at in numbers]
            pictures = _judged(pictures, judge, job.views, texts)
        for picture in pictures:
            best = picture if best is None or picture.merit > best.merit else best
            done += 1
            if done % best_of == 0:
                picked.append(best)
                best = None
        if picked:
            yield picked


def _pictures(result: Result, vae: VAE, seeds: Sequence[int]) -> list[Picture]:
    attention = result.attention
    assert attention is not None
    measures = side_by_side(attention), result.structure_left, result.diverged
    columns = to_bytes(result.pictures(vae)), seeds, *(each.tolist() for each in measures)
    return [Picture(*row) for row in zip(*columns, strict=True)]


def _judged(
    pictures: list[Picture], judge: Judge, views: Sequence[View], prompts: list[Sequence[str]]
) -> list[Picture]:
    judged: list[Picture] = []
    for texts, alike in groupby(prompts):
        group = pictures[len(judged) :][: len(list(alike))]
        verdicts = judge.score(torch.stack([each.pixels for each in group]) / 255, views, texts)
        pairs = zip(group, verdicts, strict=True)
        judged += [replace(each, scores=scores, merit=merit) for each, (scores, merit) in pairs]
    return judged
