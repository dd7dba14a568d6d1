"""Painting the pictures of an evaluation that are not on disk yet."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..io.files import make_folder
from ..io.images import save_image, to_bytes, to_image
from ..models.devices import device_name
from ..models.loading import Model
from ..models.patching import swapped
from ..models.unet import UNetDenoiser
from ..s2co.batching import plan_batches
from ..s2co.conditioning import Conditioning
from ..s2co.denoiser import Prediction
from ..s2co.job import Job, Prompt
from ..s2co.pipeline import paint
from ..s2co.result import Result
from ..scoring.judge import Judge
from ..scoring.picking import Picture, best_pictures
from ..scoring.scores import side_by_side
from ..views import View
from .ghosts import overlaid
from .plan import MEASURED, Plan, Solid, Trial, is_whole

_SECOND_SEEDS = 2**32
_BACKWARD = 1.03  # on SDXL, the way back to the inputs costs this many forwards


def paint_missing(
    plan: Plan, model: Callable[[], Model], picker: Callable[[], Judge], batch: int | None
) -> None:
    """`model` and `picker` are called only if they are needed."""
    make_folder(plan.folder / "pictures")
    with tqdm(desc="painting", total=sum(not trial.painted for trial in plan.all_trials())) as bar:
        for method in plan.methods:
            for view in plan.views:
                missing = [trial for trial in plan.trials(method, view) if not trial.painted]
                while missing:
                    at_once, _ = plan_batches(_job(missing[:1], model(), batch), model().denoiser)
                    trials, missing = missing[:at_once], missing[at_once:]
                    _paint(trials, model(), picker() if method.best_of > 1 else None, batch)
                    bar.update(len(trials))
    make_folder(plan.folder / "solids")
    if solids := [solid for solid in plan.solids if not is_whole(solid.path)]:
        _paint_solids(solids, plan, model(), batch)


def _job(trials: Sequence[Trial], model: Model, batch: int | None) -> Job:
    plan, method, views = trials[0].plan, trials[0].method, (View(), trials[0].view)
    encoded = [
        list(map(model.encode, trial.prompts, trial.keywords, strict=True)) for trial in trials
    ]
    conds = [Conditioning.join(each, axis=1) for each in zip(*encoded, strict=True)]
    prompts, seeds = list(map(Prompt, views, conds, strict=True)), [t.seed for t in trials]
    empty = partial(model.embed, "")
    return Job(prompts, method.settings, model.size(plan.size), seeds, None, empty, batch)


def _paint(trials: Sequence[Trial], model: Model, picker: Judge | None, batch: int | None) -> None:
    job, best_of = _job(trials, model, batch), trials[0].method.best_of
    started = time.perf_counter()
    with _counting_rows(model.denoiser) as costs:
        pairs = [trial.pair for trial in trials]
        batches = best_pictures(job, model.denoiser, model.vae, best_of, picker, pairs)
        pictures = _overlays(job, model) if trials[0].method.overlays else [*b for b in batches]
    shared = {
        "seconds": (time.perf_counter() - started) / len(trials),
        "rows": sum(costs) / len(trials),
        "hardware": f"{device_name(model.device)}, batches of {len(trials)}",
        "verdicts": {},
    }
    for trial, picture in zip(trials, pictures, strict=True):
        save_image(to_image(picture.pixels), trial.picture_path)
        trial.write(shared | {measure: getattr(picture, measure) for measure in MEASURED})


def _overlays(job: Job, model: Model) -> list[Picture]:
    """The cheat: each subject is painted alone, from noise of its own."""
    view, alone = job.views[1], []
    for side, prompt in enumerate(job.prompts):
        seeds = [seed + side * _SECOND_SEEDS for seed in job.seeds]
        single = replace(job, prompts=[prompt._replace(view=View())], seeds=seeds)
        alone.append(Result.join(list(paint(single, model.denoiser, model.vae))))
    first, second = (result.pictures(model.vae) for result in alone)
    maps: list[Any] = [result.attention for result in alone]
    apart = side_by_side(torch.cat([maps[0], view.carry_back(maps[1])])).tolist()
    columns = to_bytes(overlaid(first, second, view)), job.seeds, apart
    return [Picture(*row, structure_left=1.0, diverged=False) for row in zip(*columns, strict=True)]


def _paint_solids(solids: Sequence[Solid], plan: Plan, model: Model, batch: int | None) -> None:
    cond = Conditioning.join([model.encode(solid.prompt, "") for solid in solids], axis=1)
    seeds, empty = [solid.seed for solid in solids], partial(model.embed, "")
    job = Job([Prompt(View(), cond)], plan.plain, model.size(plan.size), seeds, None, empty, batch)
    pictures = (each for part in best_pictures(job, model.denoiser, model.vae) for each in part)
    for solid, picture in zip(tqdm(solids, "painting for the ghost test"), pictures, strict=True):
        save_image(to_image(picture.pixels), solid.path)


@contextmanager
def _counting_rows(denoiser: UNetDenoiser) -> Iterator[list[float]]:
    """Yield a list that gains each pass's cost in row-forwards: one latent through the UNet."""
    costs: list[float] = []
    denoise = denoiser.denoise

    def counted(x: Tensor, sigma: float, *conds: Conditioning) -> list[Prediction]:
        rows = x.shape[0] * x.shape[1] * len(conds)
        costs.append(rows * (1 + _BACKWARD * torch.is_grad_enabled()))
        return denoise(x, sigma, *conds)

    with swapped([(vars(denoiser), "denoise", counted)]):
        yield costs
