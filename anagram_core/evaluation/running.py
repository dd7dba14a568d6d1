"""Painting and judging the trials that are not on disk yet."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import batched
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..io.files import make_folder
from ..io.images import read_pixels, save_image, to_image
from ..models.devices import device_name
from ..models.loading import Model
from ..models.patching import swapped
from ..models.sources import fingerprint
from ..models.unet import UNetDenoiser
from ..s2co.batching import plan_batches
from ..s2co.conditioning import Conditioning
from ..s2co.denoiser import Prediction
from ..s2co.job import Job, Prompt
from ..scoring.judge import Judge
from ..scoring.picking import best_pictures
from ..scoring.scores import Scores
from ..views import View
from .plan import MEASURED, Plan, Trial, digest

_JUDGED_AT_ONCE = 16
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
        pictures = [*each for each in batches]
    shared = {
        "seconds": (time.perf_counter() - started) / len(trials),
        "rows": sum(costs) / len(trials),
        "hardware": f"{device_name(model.device)}, batches of {len(trials)}",
        "verdicts": {},
    }
    for trial, picture in zip(trials, pictures, strict=True):
        save_image(to_image(picture.pixels), trial.picture_path)
        trial.write(shared | {measure: getattr(picture, measure) for measure in MEASURED})


def judge_missing(
    plan: Plan, name: str, judge: Callable[[], Judge], caption: str
) -> list[dict[str, Any]]:
    """Return a full record of every trial, with the verdict of the judge called `name`."""
    captions = [caption.replace("{}", subject) for subject in plan.subjects]
    question = digest([name, captions, *fingerprint(name)])

    def unjudged(trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if question not in trial.read()["verdicts"]]

    with tqdm(desc="judging", total=len(unjudged(plan.all_trials()))) as bar:
        for method in plan.methods:
            for view in plan.views:
                missing = unjudged(plan.trials(method, view))
                for trials in batched(missing, _JUDGED_AT_ONCE, strict=False):
                    _judge(trials, judge(), captions, question)
                    bar.update(len(trials))
    return [_full_record(trial, question) for trial in plan.all_trials()]


def _judge(trials: Sequence[Trial], judge: Judge, captions: list[str], question: str) -> None:
    subjects = trials[0].plan.subjects
    pictures = torch.stack([read_pixels(trial.picture_path) for trial in trials]) / 255
    similarities = judge.similarity(pictures, (View(), trials[0].view), captions)
    for trial, similarity in zip(trials, similarities, strict=True):
        scores = Scores.of(similarity[:, [subjects.index(prompt) for prompt in trial.pair]])
        named = [subjects[index] for index in similarity.argmax(1)]
        record = trial.read()
        verdict = {"named": named, "success": tuple(named) == trial.pair}
        record["verdicts"][question] = asdict(scores) | verdict
        trial.write(record)


def _full_record(trial: Trial, question: str) -> dict[str, Any]:
    record = trial.read()
    verdict = record.pop("verdicts")[question]
    what = {"method": trial.method.name, "view": trial.view.name, "seed": trial.seed}
    return {"picture": trial.key, "prompts": list(trial.pair), **what, **record, **verdict}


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
