"""From prompts to finished pixels on a diffusers model: encode, sample, decode."""

from collections.abc import Sequence

from torch import Tensor

from .backends.model import Model
from .decode import decode, finished
from .noise import seeded_noise, trailing_sigmas
from .results import to_bytes
from .sampler import Progress, Samples, sample
from .settings import Settings
from .text import Prompts, Text
from .views import View


def prompts_for(
    model: Model,
    views: Sequence[View],
    texts: Sequence[Text],
    settings: Settings,
    negative: str | None = None,
) -> Prompts:
    if negative is None and settings.null == "empty_prompt":
        negative = ""
    null = None if negative is None else model.embed(negative)
    return Prompts.assemble(views, texts, null, settings).to(model.device)


def paint(
    model: Model,
    prompts: Prompts,
    seeds: Sequence[int],
    size: tuple[int, int],
    settings: Settings,
    progress: Progress | None = None,
) -> tuple[Tensor, Samples]:
    """One picture for each seed, as (batch, 3, height, width) bytes."""
    shape = model.latent_channels, size[1] // model.scale, size[0] // model.scale
    sigmas = trailing_sigmas(model.denoiser.training_sigmas, settings.steps)
    noise = seeded_noise(seeds, shape, model.device)
    samples = sample(model.denoiser, prompts, sigmas, noise, settings, progress)
    pictures = decode(model.decode, samples.latents[-1], prompts.views)
    return to_bytes(finished(pictures, settings.contrast, settings.brightness)), samples
