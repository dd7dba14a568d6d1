"""Painting and judging the trials that are not on disk yet."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import torch
from tqdm import tqdm

from ..backends.model import Model
from ..files import make_folder
from ..judge import Judge
from ..method.text import Text
from ..painting import Brief, paint, pictures_a_batch
from ..results import read_pixels, save_image, to_image
from ..runtime.devices import device_name
from ..scores import Scores
from ..sources import fingerprint
from ..views import View
from .cost import counting_rows
from .trials import Plan, Trial, digest

_JUDGED_AT_ONCE = 16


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
                    at_once = batch or pictures_a_batch(model(), plan.size)
                    trials, missing = missing[:at_once], missing[at_once:]
                    _paint(trials, model(), picker() if method.best_of > 1 else None)
                    bar.update(len(trials))


def _paint(trials: Sequence[Trial], model: Model, picker: Judge | None) -> None:
    plan, method, view = trials[0].plan, trials[0].method, trials[0].view
    encoded = [list(map(model.encode, trial.prompts, trial.keywords)) for trial in trials]
    texts = [Text.join(prompts, axis=1) for prompts in zip(*encoded, strict=True)]
    brief = Brief([t.pair for t in trials], (View(), view), texts, method.settings, plan.size)
    started = time.perf_counter()
    with counting_rows(model.denoiser) as costs:
        paintings = paint(model, brief, [t.seed for t in trials], method.best_of, picker)
    shared = {
        "seconds": (time.perf_counter() - started) / len(trials),
        "rows": sum(costs) / len(trials),
        "hardware": f"{device_name(model.device)}, batches of {len(trials)}",
        "verdicts": {},
    }
    for trial, painting in zip(trials, paintings, strict=True):
        save_image(to_image(painting.pixels), trial.picture_path)
        own = ("side_by_side", "structure_left", "diverged")
        trial.write(shared | {measure: getattr(painting, measure) for measure in own})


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
                for first in range(0, len(missing), _JUDGED_AT_ONCE):
                    trials = missing[first : first + _JUDGED_AT_ONCE]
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
