"""Judging the trials that have no verdict yet."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import batched
from typing import Any

import torch
from tqdm import tqdm

from ..io.files import write_json
from ..io.images import read_pixels
from ..models.sources import fingerprint
from ..scoring.judge import Judge
from ..scoring.scores import Scores
from ..views import View
from .ghosts import GhostTest
from .plan import Plan, Trial, digest

_JUDGED_AT_ONCE = 16


def ghost_tests(plan: Plan, name: str, judge: Callable[[], Judge]) -> dict[View, GhostTest]:
    """For each view, from the judge called `name`. `judge` is called only if it is needed."""
    tests = {}
    for view in tqdm(plan.views, "fitting the ghost test"):
        key = digest([name, *fingerprint(name), view.name, [s.path.name for s in plan.solids]])
        path = plan.folder / "solids" / f"{key}.json"
        try:
            tests[view] = GhostTest(**json.loads(path.read_bytes()))
        except FileNotFoundError, TypeError, ValueError:
            solids = torch.stack([read_pixels(solid.path) for solid in plan.solids])
            tests[view] = GhostTest.fit(judge(), solids, view)
            write_json(path, asdict(tests[view]))
    return tests


def judge_missing(
    plan: Plan, name: str, judge: Callable[[], Judge], caption: str, tests: dict[View, GhostTest]
) -> list[dict[str, Any]]:
    """Return a full record of every trial, with the verdict of the judge called `name`."""
    captions = [caption.replace("{}", subject) for subject in plan.subjects]
    questions = {
        view: digest([name, captions, *fingerprint(name), test.weights])
        for view, test in tests.items()
    }

    def unjudged(trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if questions[trial.view] not in trial.read()["verdicts"]]

    with tqdm(desc="judging", total=len(unjudged(plan.all_trials()))) as bar:
        for method in plan.methods:
            for view in plan.views:
                missing = unjudged(plan.trials(method, view))
                for trials in batched(missing, _JUDGED_AT_ONCE, strict=False):
                    _judge(trials, judge(), captions, tests[view], questions[view])
                    bar.update(len(trials))
    return [_full_record(trial, questions[trial.view]) for trial in plan.all_trials()]


def _judge(
    trials: Sequence[Trial], judge: Judge, captions: list[str], test: GhostTest, question: str
) -> None:
    subjects = trials[0].plan.subjects
    pictures = torch.stack([read_pixels(trial.picture_path) for trial in trials]) / 255
    features = judge.see_views(pictures, (View(), trials[0].view))
    similarities = features @ torch.cat([judge.read(caption) for caption in captions]).T
    for trial, similarity, ghost in zip(trials, similarities, test(features).tolist(), strict=True):
        scores = Scores.of(similarity[:, [subjects.index(prompt) for prompt in trial.pair]])
        named = [subjects[index] for index in similarity.argmax(1)]
        right = tuple(named) == trial.pair
        verdict = {"named": named, "named_right": right, "ghost": ghost}
        record = trial.read()
        record["verdicts"][question] = asdict(scores) | verdict | {"success": right and not ghost}
        trial.write(record)


def _full_record(trial: Trial, question: str) -> dict[str, Any]:
    record = trial.read()
    verdict = record.pop("verdicts")[question]
    what = {"method": trial.method.name, "view": trial.view.name, "seed": trial.seed}
    return {"picture": trial.key, "prompts": list(trial.pair), **what, **record, **verdict}
