"""An evaluation's results as JSON, and as one HTML page that needs no other file."""

import base64
import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from ..api.recipes import without_folders
from ..api.records import Record, versions
from ..io.files import whole, write_json
from ..io.images import read_pixels, to_image
from ..scoring.scores import TEMPERATURE
from ..views import View
from .ghosts import GhostTest
from .pairs import ASSETS
from .plan import Plan, Trial
from .ratings import QUESTIONS
from .summary import MEASURES, by_method

RESULTS_FORMAT = 2  # in 1, a success was any picture that was named right
_THUMBNAIL = 384


def write_results(
    plan: Plan, judge: str, caption: str, tests: dict[View, GhostTest], records: list[Record]
) -> dict[str, Any]:
    picker = without_folders(plan.picker)
    results = {
        "format": RESULTS_FORMAT,
        "model": without_folders(plan.model),
        "judge": without_folders(judge),
        "caption": caption,
        "temperature": TEMPERATURE,
        "subjects": plan.subjects,
        "ghost_test_accuracy": {view.name: test.accuracy for view, test in tests.items()},
        "versions": versions(),
        "methods": {
            method.name: asdict(method.settings)
            | {"best_of": method.best_of, "picker": picker if method.best_of > 1 else None}
            for method in plan.methods
        },
        "summary": by_method(records, [*MEASURES, "seconds", "rows"]),
        "pictures": records,
    }
    write_json(plan.folder / "results.json", results)
    page = results | {
        "model": Path(plan.model).name,  # the page gets passed around, and a path names its owner
        "judge": Path(judge).name,
        "methods": [method.name for method in plan.methods],
        "questions": QUESTIONS,
        "views": {view.name: asdict(view.steps[0]) for view in plan.views if view.is_symmetry},
        "images": {trial.key: _images(trial) for trial in plan.all_trials()},
    }
    with whole(plan.folder / "report.html") as draft:
        draft.write_text(_page(page))
    return results


def _page(data: dict[str, Any]) -> str:
    names = "report.css", "report.js", "rating.js"
    parts = {f"/* {name} */": (ASSETS / name).read_text() for name in names}
    # With no "<" left in it, no prompt can end the script element. It goes in last, unscanned.
    parts["/* data */"] = json.dumps(data).replace("<", "\\u003c")
    page = (ASSETS / "report.html").read_text()
    for marker, part in parts.items():
        page = page.replace(marker, part, 1)
    return page


def _images(trial: Trial) -> list[str]:
    """The picture, and its second view unless the page can turn it there."""
    pixels = read_pixels(trial.picture_path)
    seen = [] if trial.view.is_symmetry else [trial.view(pixels)]
    return [_data_url(each) for each in (pixels, *seen)]


def _data_url(pixels: Tensor) -> str:
    encoded, image = io.BytesIO(), to_image(pixels)
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(encoded, "WEBP", quality=90, method=1)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
