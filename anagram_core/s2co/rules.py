"""The rules among settings, views and sizes. They need no model, so a refusal is quick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import AnagramError
from ..options import options_of
from ..settings import SIDE, Optimizer, Settings
from ..views import PIXELS_PER_CELL, View, check_fit

USUAL_DENOISE = 0.6
UNFINISHED = {"contrast": 1.0, "brightness": 0.0}  # a user's picture has its contrast already


def settings_for(
    preset: Settings,
    changes: dict[str, Any],
    views: Sequence[View],
    *,
    optimizer: Optimizer | None = None,
    has_init: bool = False,
    has_mask: bool = False,
    has_negative: bool = False,
    has_picture: bool = False,
    upscales: bool = False,
) -> Settings:
    """The preset with a user's changes. What would have no effect is refused."""
    if has_init or has_picture:
        preset = preset.changed(**UNFINISHED)
    if has_init and not has_mask and preset.denoise == 1:
        preset = preset.changed(denoise=USUAL_DENOISE)
    settings = replace(preset, optimizer=optimizer or preset.optimizer).changed(**changes)
    _refuse_idle(settings, changes, views, upscales)
    if settings.denoise < 1 and not has_init:
        raise AnagramError("denoise below 1 needs a starting picture. Give one with --start.")
    if has_negative and not _guides(settings):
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


def _refuse_idle(
    settings: Settings, changes: dict[str, Any], views: Sequence[View], upscales: bool
) -> None:
    # With a 0, these turn a part off, which is no mistake where it is off already.
    switches = "iterations", "optimized_steps", "guided_steps"
    asked = {name for name, value in changes.items() if value or name not in switches}
    on_pixels = upscales or settings.route == "pixels" or not all(v.is_symmetry for v in views)
    for names, has_effect, reason in (
        (
            dict(options_of(Optimizer)),
            settings.optimizes,
            "this preset does not optimize here. Set iterations and optimized_steps above 0, or "
            "use the preset published or fast",
        ),
        (("guided_steps", "null"), _guides(settings), "no step is guided. Set cfg above 1"),
        (("detail",), on_pixels, "flips and turns are blended as latents. Set route to pixels"),
    ):
        if (idle := asked.intersection(names)) and not has_effect:
            raise AnagramError(f"{min(idle)} would do nothing, as {reason}.")


def _guides(settings: Settings) -> bool:
    return settings.cfg > 1 and settings.guided_steps > 0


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
        **UNFINISHED,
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
