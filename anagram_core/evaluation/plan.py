"""What an evaluation compares: methods, each a setting of the one sampler, and their trials.

What is on disk is done, so any run resumes.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import AnagramError
from ..io.files import write_json
from ..io.images import opened
from ..models.card import AUTO, ModelCard
from ..models.sources import fingerprint
from ..settings import BEST_OF, PRESETS, Settings
from ..views import View
from .pairs import Pair

# The last release that changed what the same settings paint. Ratings name a trial by its key.
_PAINTS_AS = "0.1.0"
_GUIDANCES = (1, 2, 4)  # tried for averaging, on a model whose best is not known
_ABLATIONS: dict[str, dict[str, Any]] = {
    "no_structure": {"structure_weight": 0.0},
    "no_semantic": {"semantic_weight": 0.0},
    "no_fusion": {"fusion": "mean"},
}
MEASURED = ("side_by_side", "structure_left", "diverged")  # as a picture is painted
_RECORDED = {"seconds", "rows", "hardware", "verdicts", *MEASURED}
_AVERAGES = {"average_4": 4, "average_30": 30}
OVERLAY = "overlay"  # a cheat, and so a row of every table
_SOLID_SEEDS = 2**33  # far from any trial's
NAMES = [OVERLAY, *_AVERAGES, "s2co", *_ABLATIONS, AUTO, *PRESETS]


@dataclass(frozen=True)
class Method:
    name: str
    settings: Settings
    best_of: int = 1
    chooses_keywords: bool = False  # as the paper does; the notebook takes every word
    overlays: bool = False


def parse_method(text: str, card: ModelCard) -> Method:
    """Read a name with optional changes, such as "average_4:cfg=2" or "auto:steps=8,best_of=4"."""
    name, _, rest = text.partition(":")
    pairs = (change.partition("=") for change in rest.split(",") if change)
    changes = {key.strip(): _value(value.strip()) for key, _, value in pairs}
    best_of = changes.pop("best_of", 1)
    BEST_OF.check("best_of", best_of)
    if name == OVERLAY and best_of > 1:
        raise AnagramError("An overlay is not picked. Leave out best_of.")
    settings = _settings("average" if name == OVERLAY else name, card).changed(**changes)
    return Method(text, settings, best_of, name == "paper", name == OVERLAY)


def default_methods(card: ModelCard) -> list[str]:
    """Averaging, S2CO with its ablations, and our own presets."""
    averages = [
        method
        for name in _AVERAGES
        for method in (
            [name] if "average" in card.tuned else [f"{name}:cfg={g}" for g in _GUIDANCES]
        )
    ]
    tuned = ["s2co"] * ("s2co" in card.tuned)
    return [*averages, "published", "paper", *tuned, *_ABLATIONS, "fast", "match"]


def _settings(name: str, card: ModelCard) -> Settings:
    if name not in NAMES:
        raise AnagramError(f"There is no method {name!r}. Use one of: {', '.join(NAMES)}.")
    if name in _AVERAGES:
        return card.settings("average").changed(steps=_AVERAGES[name], **card.tuned.get(name, {}))
    if name == "s2co" or name in _ABLATIONS:
        changes = card.tuned.get("s2co", {}) | _ABLATIONS.get(name, {})
        return PRESETS["published"].changed(**changes)
    return card.settings(name)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


class Solid(NamedTuple):
    """A picture of one subject, for the ghost test to be fitted on."""

    prompt: str
    seed: int
    path: Path


@dataclass(frozen=True)
class Plan:
    folder: Path
    model: str
    config: str | None
    size: tuple[int, int] | None
    methods: list[Method]
    pairs: list[Pair]
    views: list[View]
    seeds: list[int]
    picker: str  # the judge of methods that pick the best of several
    subjects: list[str]  # among which the reporting judge names each view
    plain: Settings  # of the solids
    ghost_samples: int
    wording: str = "{}"  # of the second view's prompt, for the model alone
    dtype: str | None = None  # if one was asked for

    @cached_property
    def identity(self) -> list[str]:
        weights = [*fingerprint(self.model), *fingerprint(self.config), *filter(None, [self.dtype])]
        return [_PAINTS_AS, self.model, *weights]

    @cached_property
    def picker_identity(self) -> list[str]:
        return [self.picker, *fingerprint(self.picker)]

    @cached_property
    def solids(self) -> list[Solid]:
        how, seeds = [self.identity, self.size, asdict(self.plain)], count(_SOLID_SEEDS)
        return [
            Solid(prompt, seed, self.folder / "solids" / f"{digest([*how, prompt, seed])}.png")
            for prompt, seed in islice(zip(cycle(self.subjects), seeds), self.ghost_samples)
        ]

    def trials(self, method: Method, view: View) -> list[Trial]:
        return [Trial(self, method, view, pair, seed) for pair in self.pairs for seed in self.seeds]

    def all_trials(self) -> list[Trial]:
        return [t for method in self.methods for v in self.views for t in self.trials(method, v)]


@dataclass(frozen=True)
class Trial:
    plan: Plan
    method: Method
    view: View
    pair: Pair
    seed: int

    @cached_property
    def key(self) -> str:
        """Names all that decides the picture, so a changed setting never meets an old result."""
        method, plan = self.method, self.plan
        picking = [method.best_of, plan.picker_identity] if method.best_of > 1 else None
        how: list[Any] = [plan.identity, plan.size, asdict(method.settings), picking]
        how += [OVERLAY] * method.overlays
        return digest([*how, self.view.name, self.prompts, self.keywords, self.seed])

    @property
    def prompts(self) -> Pair:
        return self.pair[0], self.plan.wording.replace("{}", self.pair[1])

    @property
    def keywords(self) -> list[str]:
        """Of each prompt: none, meaning all its words, or those that set it apart in its pair."""
        if not self.method.chooses_keywords:
            return ["", ""]
        first, second = (prompt.lower().replace(",", " ").split() for prompt in self.pair)
        common = {"a", "an", "the"} | (set(first) & set(second))
        return [",".join(word for word in words if word not in common) for words in (first, second)]

    @property
    def picture_path(self) -> Path:
        return self.plan.folder / "pictures" / f"{self.key}.png"

    @property
    def record_path(self) -> Path:
        return self.picture_path.with_suffix(".json")

    @property
    def painted(self) -> bool:
        try:
            record = self.read()
        except FileNotFoundError, ValueError:
            return False
        complete = isinstance(record, dict) and record.keys() >= _RECORDED
        return complete and is_whole(self.picture_path)

    def read(self) -> dict[str, Any]:
        return json.loads(self.record_path.read_bytes())

    def write(self, record: dict[str, Any]) -> None:
        write_json(self.record_path, record)


def is_whole(picture: Path) -> bool:
    """A power cut or a broken copy can leave a file short."""
    try:
        with opened(picture) as image:
            image.verify()
    except AnagramError:
        return False
    return True


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
