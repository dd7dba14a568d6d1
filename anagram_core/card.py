"""What a model folder says of itself, in an optional anagram.json."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from .errors import AnagramError
from .keywords import find_runs, words_of
from .settings import Settings, preset_named

AUTO = "auto"


@dataclass(frozen=True)
class ModelCard:
    preset: str = "published"
    subjects: dict[str, list[str]] = field(default_factory=dict)  # none: it draws anything
    styles: list[str] = field(default_factory=list)
    latent_rgb_factors: list[list[float]] | None = None
    latent_rgb_factors_bias: list[float] | None = None

    @staticmethod
    def read(model: Path | None) -> "ModelCard":
        if model is None or not (model / "anagram.json").is_file():
            return ModelCard()
        return ModelCard(**json.loads((model / "anagram.json").read_bytes()))

    def settings(self, preset: str) -> Settings:
        return preset_named(self.preset if preset == AUTO else preset)

    def check_subject(self, prompt: str) -> None:
        words = words_of(prompt)
        phrases = [phrase for known in self.subjects.values() for phrase in known]
        if phrases and not any(find_runs(words, words_of(phrase)) for phrase in phrases):
            raise AnagramError(
                f"This model knows no subject in {prompt!r}. It draws: {', '.join(self.subjects)}. "
                "For anything else, use SDXL-Turbo (stabilityai/sdxl-turbo)."
            )
