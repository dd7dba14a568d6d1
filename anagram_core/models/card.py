"""What a model folder says of itself, in optional files.

Training writes anagram.json; anagram-defaults.json holds what evaluation found to work best.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

from ..errors import AnagramError
from ..s2co.keywords import find_runs, words_of
from ..settings import Settings, preset_named
from ..views import PIXELS_PER_CELL
from .sources import JUDGE, POCKET, locate_judge

AUTO = "auto"
_STRETCH = 1.5  # times its own side, beyond which a model scribbles
_ROUND = 32  # pixels; puzzles need sides that divide
REFINING = 0.5  # up to this denoise a picture keeps its layout, so any size will do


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
    side: int | None = None  # of the pictures that it is made for

    @staticmethod
    def read(model: Path | None) -> "ModelCard":
        if model is None:
            return ModelCard()
        kinds, said = {each.name: each.type for each in fields(ModelCard)}, {}
        for path in model / "anagram.json", model / "anagram-defaults.json":
            for name, value in _read(path).items():
                if name not in kinds or not _is_a(value, kinds[name]):
                    raise _damaged(path, f"Its entry {name!r} is unknown, or of the wrong kind")
                said[name] = value
        if said and isinstance(cells := _read(model / "unet/config.json").get("sample_size"), int):
            said.setdefault("side", cells * PIXELS_PER_CELL)
        return ModelCard(**said)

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
                "For others, use the anagram_sdxl_turbo template, or "
                "--model stabilityai/sdxl-turbo."
            )

    def drawable(self, size: tuple[int, int]) -> tuple[int, int]:
        """This size if the model can draw at it, and else its own in the same proportions."""
        if not self.side or max(size) <= _STRETCH * self.side:
            return size
        scale = min(self.side / min(size), _STRETCH * self.side / max(size))
        width, height = (max(round(side * scale / _ROUND), 1) * _ROUND for side in size)
        return width, height

    def check_size(self, size: tuple[int, int], denoise: float = 1) -> None:
        if denoise > REFINING and (own := self.drawable(size)) != size:
            raise AnagramError(
                f"This model would scribble at {size[0]}x{size[1]}. Paint at {own[0]}x{own[1]}, "
                "and enlarge that with Anagram Upscale or --upscale. A picture so large can only "
                f"be refined, with a denoise of up to {REFINING}."
            )


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise _damaged(path, str(error)) from error
    if not isinstance(content, dict):
        raise _damaged(path, "It holds no JSON object")
    return content


def _damaged(path: Path, fault: str) -> AnagramError:
    return AnagramError(f"{path} is damaged. {fault}. Correct it, or download the model again.")


def _is_a(value: Any, kind: Any) -> bool:
    """Whether a JSON value suits a field's annotation."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_is_a(item, parts[-1]) for item in items)
    if parts:
        return any(_is_a(value, part) for part in parts)
    return kind is Any or isinstance(value, int | float if kind is float else kind)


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
