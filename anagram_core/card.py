"""What a model folder says of itself, in optional files.

Training writes anagram.json; anagram-defaults.json holds what evaluation found to work best.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import AnagramError
from .keywords import find_runs, words_of
from .settings import Settings, preset_named
from .sources import JUDGE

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
        for path in sorted(model.glob("anagram*.json")) if model else []:
            fields |= json.loads(path.read_bytes())
        return ModelCard(**fields)

    def settings(self, preset: str) -> Settings:
        name = self.preset if preset == AUTO else preset
        return preset_named(name).changed(**self.tuned.get(name, {}))

    def check_subject(self, prompt: str) -> None:
        words = words_of(prompt)
        phrases = [phrase for known in self.subjects.values() for phrase in known]
        if phrases and not any(find_runs(words, words_of(phrase)) for phrase in phrases):
            raise AnagramError(
                f"This model knows no subject in {prompt!r}. It draws: {', '.join(self.subjects)}. "
                "For anything else, use SDXL-Turbo (stabilityai/sdxl-turbo)."
            )
