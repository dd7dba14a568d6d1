"""One picture of an evaluation, and its files. What is on disk is done, so any run resumes."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import __version__
from ..files import write_json
from ..sources import fingerprint
from ..views import View
from .methods import Method
from .pairs import Pair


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
    wording: str = "{}"  # of the second view's prompt, for the model alone

    @cached_property
    def identity(self) -> list[str]:
        return [__version__, self.model, *fingerprint(self.model), *fingerprint(self.config)]

    @cached_property
    def picker_identity(self) -> list[str]:
        return [self.picker, *fingerprint(self.picker)]

    def trials(self, method: Method, view: View) -> list["Trial"]:
        return [Trial(self, method, view, pair, seed) for pair in self.pairs for seed in self.seeds]

    def all_trials(self) -> list["Trial"]:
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
        how = [plan.identity, plan.size, asdict(method.settings), picking]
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
        return self.record_path.exists() and self.picture_path.exists()

    def read(self) -> dict[str, Any]:
        return json.loads(self.record_path.read_bytes())

    def write(self, record: dict[str, Any]) -> None:
        write_json(self.record_path, record)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
