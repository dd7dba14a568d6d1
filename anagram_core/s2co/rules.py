"""The rules among settings, views and sizes. They need no model, so a refusal is quick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import AnagramError
from ..options import options_of
from ..settings import SIDE, Optimizer, Settings
from ..views import PIXELS_PER_CELL, View, check_fit

_USUAL_DENOISE = 0.6
_UNFINISHED = {"contrast": 1.0, "brightness": 0.0}
INIT_SETTINGS = ("denoise", *_UNFINISHED)  # a starting picture changes their defaults


def settings_for(
    preset: Settings,
    changes: dict[str, Any],
    views: Sequence[View],
    *,
    optimizer: Optimizer | None = None,
    has_init: bool = False,
    has_mask: bool = False,
    has_negative: bool = False,
) -> Settings:
    """The preset with a user's changes. What would have no effect is refused."""
    if has_init:  # a finished picture has its contrast already
        usual = _USUAL_DENOISE if preset.denoise == 1 and not has_mask else preset.denoise
        preset = preset.changed(denoise=usual, **_UNFINISHED)
    settings = replace(preset, optimizer=optimizer or preset.optimizer).changed(**changes)
    idle = (changes.keys() & dict(options_of(Optimizer))) - {"iterations", "optimized_steps"}
    if idle and not settings.optimizes:
        raise AnagramError(
            f"{min(idle)} would do nothing, as this preset does not optimize here. "
            "Set iterations too, or use the preset published or fast."
        )
    if settings.denoise < 1 and not has_init:
        raise AnagramError("denoise below 1 needs a starting picture. Give one with --start.")
    if has_negative and (settings.cfg == 1 or not settings.guided_steps):
        raise AnagramError(
            "A negative prompt works only through guidance. Set cfg above 1, on the Anagram "
            "Sampler or with --cfg."
        )
    suited = suited_to(settings, views)
    asked_for = optimizer or settings.optimizer != preset.optimizer
    if asked_for and settings.optimizes and not suited.optimizes:
        raise AnagramError(
            "The optimizer aligns the layouts of two views that only move the picture, which a "
            "negative or a hybrid does not. Leave the optimizer out: disconnect the Anagram "
            "Optimizer, or drop its options from the command."
        )
    return suited


def suited_to(settings: Settings, views: Sequence[View]) -> Settings:
    """The optimizer aligns layouts, so it is off unless two views should have the same one."""
    aligned = sum(view.only_moves for view in views)
    return settings if aligned > 1 else settings.changed(iterations=0)


def for_upscaling(settings: Settings, denoise: float) -> Settings:
    """The layout is settled, so nothing is drafted or optimized. So little noise could not hide
    the grid artifacts of a turned latent, so the views are fused on pixels.
    """
    return settings.changed(
        denoise=denoise,
        steps=max(2, settings.steps // 2),
        first_timestep=999,
        last_timestep=0,
        drafts=1,
        independence=0.0,
        iterations=0,
        route="pixels",
        **_UNFINISHED,
    )


def check_size(size: tuple[int, int], views: Sequence[View]) -> None:
    for name, side in zip(("width", "height"), size, strict=True):
        SIDE.check(name, side)
        if side % PIXELS_PER_CELL:
            raise AnagramError(f"The {name} must be a multiple of {PIXELS_PER_CELL}, not {side}.")
    check_fit(views, *size)


def upscaled_size(size: tuple[int, int], scale: float, views: Sequence[View]) -> tuple[int, int]:
    width, height = (round(side * scale / PIXELS_PER_CELL) * PIXELS_PER_CELL for side in size)
    try:
        check_size((width, height), views)
    except AnagramError as error:
        raise AnagramError(f"Choose another scale than {scale:g}. {error}") from error
    return width, height
