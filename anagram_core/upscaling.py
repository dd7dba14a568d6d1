"""Making an anagram larger. Refining one view alone would paint the others out."""

from .options import Option
from .settings import Settings

SCALE = Option(2.0, "How many times wider and higher the picture becomes.", 1, 8)
DENOISE = Option(0.3, "How much is painted anew. More gives detail, less keeps the views.", 0.01, 1)


def refining(settings: Settings, denoise: float) -> Settings:
    """The settings of a second pass over all views, from those of the first.

    The layout is settled, so nothing is drafted or optimized. So little noise could not hide the
    weave of a turned latent, so the views meet in pixels.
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
    ).unfinished
