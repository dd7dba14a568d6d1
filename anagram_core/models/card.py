"""What a model folder says of itself, in optional files.

Training writes anagram.json; anagram-defaults.json holds what evaluation found to work best.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import AnagramError
from ..s2co.keywords import find_runs, words_of
from ..settings import Settings, preset_named
from .sources import JUDGE, POCKET, locate_judge

AUTO = "auto"


@dataclass(frozen=True)
class ModelCard:
    preset: str = "published"
    judge: str = JUDGE  # picks the best of several
    # Changes that suit this model, by the name of a preset or of an evaluation's method.
    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For evaluations: the pairs, and what the judge reads.
    pairs: str = "cifar10"
    caption: str = "{}"
    subjects: dict[str, list[str]] = field(default_factory=dict)  # none: it draws anything
    styles: list[str] = field(default_factory=list)
    latent_rgb_factors: list[list[float]] | None = None
    latent_rgb_factors_bias: list[float] | None = None

    @staticmethod
    def read(model: Path | None) -> "ModelCard":
        fields: dict[str, Any] = {}
        for name in ("anagram.json", "anagram-defaults.json"):
            if model and (model / name).is_file():
                fields |= json.loads((model / name).read_bytes())
        return ModelCard(**fields)

    def settings(self, preset: str) -> Settings:
        name = self.preset if preset == AUTO else preset
        return preset_named(name).changed(**self.tuned.get(name, {}))

    def knows(self, prompt: str) -> bool:
        words = words_of(prompt)
        phrases = [phrase for known in self.subjects.values() for phrase in known]
        return not phrases or any(find_runs(words, words_of(phrase)) for phrase in phrases)

    def check_subject(self, prompt: str) -> None:
        if not self.knows(prompt):
            raise AnagramError(
                f"This model knows no subject in {prompt!r}. It draws: {', '.join(self.subjects)}. "
                f"Its styles are: {', '.join(self.styles)}. "
                "For others, use the sdxl_turbo template, or --model stabilityai/sdxl-turbo."
            )


@cache  # asked for each picture that is scored
def judge_card(name: str) -> ModelCard:
    """The pocket judge shares its model's vocabulary. Other judges know anything."""
    return ModelCard.read(POCKET if name == "pocket" else None)


def check_judge(name: str, prompts: Sequence[str]) -> None:
    locate_judge(name)
    card = judge_card(name)
    if unknown := [prompt for prompt in prompts if not card.knows(prompt)]:
        raise AnagramError(
            f"The judge {name} knows no subject in {unknown[0]!r}. Use one such as {JUDGE}."
        )
