"""`anagram evaluate`."""

import argparse
import gc
from functools import cache
from pathlib import Path
from typing import Any

from ..api.request import check_plain, views_for
from ..errors import AnagramError
from ..evaluation.pairs import SHIPPED, read_list
from ..evaluation.plan import NAMES, OVERLAY, Plan, default_methods, parse_method
from ..evaluation.ratings import QUESTIONS, sum_up
from ..evaluation.summary import by_method, table
from ..models.card import ModelCard, check_judge
from ..models.devices import choose_device
from ..models.sources import JUDGE, locate, locate_judge
from ..s2co.rules import check_size
from ..settings import COUNT
from .arguments import add_model, load_chosen_model
lazy from ..evaluation.judging import ghost_tests, judge_missing
lazy from ..evaluation.painting import paint_missing
lazy from ..evaluation.report import write_results
lazy from ..scoring.judge import Judge

_COLUMNS = {
    "success": ".1%±",
    "named_right": ".1%",
    "ghost": ".1%",
    "a_min": ".3f±",
    "a_avg": ".3f",
    "concealment": ".3f",
    "side_by_side": ".2f",
    "structure_left": ".2f",
    "rows": ".0f",
    "seconds": ".3g",
}


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="compare methods, and write a report",
        description="Runs methods x pairs x views x seeds, and reports on those. Pictures and "
        "verdicts that the folder already holds are reused, so running it again resumes it.",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("--out", type=Path, default=Path("out/evaluation"), help="default: out/evaluation")
    add(
        "--methods",
        nargs="+",
        metavar="METHOD",
        help=f"of {', '.join(NAMES)}, with changes as in average_4:cfg=2,best_of=8 "
        "(default: averaging, S2CO, its ablations, fast and match)",
    )
    add("--pairs", help=f"a CSV or text file, or {', '.join(SHIPPED)} (default: the model's own)")
    add("--limit", type=int, metavar="N", help="use only the first N pairs")
    add(
        "--views",
        nargs="+",
        default=["flip_vertical", "rotate_90"],
        help="default: flip_vertical rotate_90",
    )
    add("--seeds", type=int, default=4, metavar="N", help="seeds 0 to N - 1 (default: 4)")
    add("--judge", default=JUDGE, help=f"the judge that reports (default: {JUDGE})")
    add("--picker", help="the judge that picks, for best_of (default: the model's own)")
    add("--caption", help="what the judge reads, with {} for the prompt (default: the model's own)")
    add("--wording", default="{}", help="the second prompt as the model gets it: 'blurry {}'")
    add(
        "--ghost-samples",
        type=int,
        default=120,
        metavar="N",
        help="pictures that the ghost test is fitted on (default: 120)",
    )
    add("--by-view", action="store_true", help="also print a table for each view")
    add("--batch", type=int, metavar="N", help="pictures at once (default: as many as fit)")
    add("--paint-only", action="store_true", help="leave the judging to a later run")
    add("--ratings", nargs="+", type=Path, metavar="FILE", help="only sum up exported ratings")
    add_model(parser)


def run(parsed: argparse.Namespace) -> None:
    if parsed.ratings:
        summary = sum_up(parsed.out / "results.json", parsed.ratings)
        print(table(summary, dict.fromkeys(QUESTIONS, ".1f±")))
        return
    card = ModelCard.read(locate(parsed.model))
    caption = parsed.caption or card.caption
    for name, text in ("caption", caption), ("wording", parsed.wording):
        if "{}" not in text:
            raise AnagramError(
                f"The {name} needs {{}} where the prompt goes: 'a painting of {{}}'."
            )
    plan = _plan(parsed, card)
    print(
        f"{len(plan.pairs)} pairs, from {' / '.join(plan.pairs[0])!r}. A success shows the right "
        f"subject among {len(plan.subjects)} in both views, and is no ghost (double exposure).\n"
    )
    _evaluate(plan, caption, parsed)


def _plan(parsed: argparse.Namespace, card: ModelCard) -> Plan:
    for name in ("seeds", "limit", "batch"):
        if getattr(parsed, name) is not None:
            COUNT.check(name, getattr(parsed, name))
    if not 4 <= parsed.ghost_samples <= 1000:
        raise AnagramError("--ghost-samples must be from 4 to 1000.")
    listed = read_list(source := parsed.pairs or card.pairs)
    if source not in SHIPPED:
        print(f"{source}:\n{listed}\n")
    pairs = list(listed.pairs)
    subjects = list(dict.fromkeys(prompt for pair in pairs for prompt in pair))
    for subject in subjects:
        check_plain(subject)
        card.check_subject(subject)
    views = list(dict.fromkeys(views_for(2, name)[1] for name in parsed.views))
    if parsed.size:
        check_size(parsed.size, views)
    names = dict.fromkeys([*(parsed.methods or default_methods(card)), OVERLAY])
    methods = [parse_method(name, card) for name in names]
    picker = parsed.picker or card.judge
    if any(method.best_of > 1 for method in methods):
        check_judge(picker, subjects)
    same_judge = locate_judge(picker) == locate_judge(parsed.judge)
    if same_judge and any(method.best_of > 1 for method in methods):
        raise AnagramError(
            f"{picker} would pick the pictures and then score its own picks. "
            "Give another model as --picker or as --judge."
        )
    seeds = list(range(parsed.seeds))
    used = pairs[: parsed.limit]
    return Plan(
        parsed.out,
        parsed.model,
        parsed.config,
        parsed.size,
        methods,
        used,
        views,
        seeds,
        picker,
        subjects,
        card.settings("average"),
        parsed.ghost_samples,
        parsed.wording,
        parsed.dtype,
    )


def _evaluate(plan: Plan, caption: str, parsed: argparse.Namespace) -> None:
    device = choose_device(parsed.device)
    model = cache(lambda: load_chosen_model(parsed, device))
    paint_missing(plan, model, cache(lambda: Judge(plan.picker, device)), parsed.batch)
    if parsed.paint_only:
        return
    model.cache_clear()  # leave the memory to the judge
    gc.collect()
    judge = cache(lambda: Judge(parsed.judge, device))
    tests = ghost_tests(plan, parsed.judge, judge)
    records = judge_missing(plan, parsed.judge, judge, caption, tests)
    print(table(write_results(plan, parsed.judge, caption, tests, records)["summary"], _COLUMNS))
    accuracies = ", ".join(f"{test.accuracy:.0%} for {view.label}" for view, test in tests.items())
    print(f"\nThe ghost test is right on its held-out examples: {accuracies}.")
    for view in plan.views * parsed.by_view:
        own = by_method([record for record in records if record["view"] == view.name], [*_COLUMNS])
        print(f"\n{view.label}\n{table(own, _COLUMNS)}")
    print(f"\nThe report is {plan.folder / 'report.html'}.")
