"""The one way from a job to its results, for the nodes and for Python alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..errors import AnagramError
from ..io.images import fitted
from ..settings import Settings
from ..views import View, check_fit
from .batching import in_batches
from .conditioning import OwnPicture, OwnPictures, selected
from .denoiser import VAE, Denoiser, GuidedModel
from .fusion import Fusion, PixelFusion
from .job import Job
from .noise import Noise, seeded_noise
from .result import Result
from .sampling import InitLatents, Progress, sample

NoiseSource = Callable[[Sequence[int], Sequence[int], torch.device], Noise]


def paint(
    job: Job,
    denoiser: Denoiser,
    vae: VAE | None,
    progress: Progress = lambda done, total, denoised: None,
    noise_source: NoiseSource = seeded_noise,
) -> Iterator[Result]:
    """Yield the job's results in order, a batch at a time. Batching does not change a picture."""
    device, settings, count = denoiser.device, job.settings, len(job.seeds)
    fusion = fusion_for(job.views, [each.weight for each in job.prompts], job.size, settings, vae)
    own = encode_own([each.picture for each in job.prompts], job.size, vae)
    # Copies, as autograd cannot save tensors that were made in inference mode.
    cond, uncond = (
        each.map(lambda tensor: tensor.to(device, torch.float32, copy=True))
        for each in job.conditioning()
    )
    sigmas = denoiser.sigmas(settings)

    def paint_batch(pictures: range) -> Result:
        def report(done: int, total: int, denoised: Tensor | None) -> None:
            progress(pictures.start * total + len(pictures) * done, count * total, denoised)

        model = GuidedModel(denoiser, cond.select(pictures), uncond.select(pictures), own)
        seeds = job.seeds[pictures.start : pictures.stop]
        noise = noise_source(seeds, (denoiser.latent_channels, *job.cells), device)
        init, kept = _encode_init(job, pictures, fusion, vae, device)
        result = sample(model, fusion, vae, settings, sigmas, noise, init, report)
        return replace(result, kept=kept, feather=job.init.feather) if job.init else result

    yield from in_batches(paint_batch, job, denoiser)


def fusion_for(
    views: Sequence[View],
    weights: Sequence[float],
    size: tuple[int, int],
    settings: Settings,
    vae: VAE | None,
) -> Fusion:
    """The fusion that suits the views, for a picture of this width and height."""
    check_fit(views, *size)
    # Even where a puzzle's pieces are whole latent cells, those decode badly among strangers.
    needs = [f"the view {view.label}" for view in views if not view.is_symmetry]
    needs += ["the route pixels"] * (settings.route == "pixels")
    common = tuple(views), tuple(weights), settings.fusion == "attention"
    if needs:
        _required(vae, needs[0])
        return PixelFusion(*common, settings.detail)
    return Fusion(*common)


def encode_own(
    pictures: Sequence[OwnPicture | None], size: tuple[int, int], vae: VAE | None
) -> OwnPictures:
    def encoded(own: OwnPicture) -> OwnPicture:
        latent = _required(vae, "your own picture").encode(fitted(own.content, size))
        return own._replace(content=latent)

    return OwnPictures(tuple(own and encoded(own) for own in pictures))


def _encode_init(
    job: Job, pictures: range, fusion: Fusion, vae: VAE | None, device: torch.device
) -> tuple[InitLatents | None, Tensor | None]:
    """What sampling starts from, and the pixels that are put back afterwards."""
    if job.init is None:
        return None, None
    content, mask, is_latent, original, _ = job.init.select(pictures)
    batch, kept = range(len(pictures)), None
    if is_latent:
        latents = fusion.from_latent(content.to(device), vae)
    else:
        given_size, content = (content.shape[-1], content.shape[-2]), fitted(content, job.size)
        if mask is not None:
            content, mask = (selected(t, batch).cpu() for t in (content, fitted(mask, job.size)))
            if original is not None:
                content = _sharpened(content, mask, original.cpu(), given_size, job.size)
            kept = torch.cat([content, mask], dim=1)
        latents = fusion.encode(content.to(device), _required(vae, "a starting picture"))
    if mask is not None:
        mask = fitted(mask, job.cells[::-1]).to(device)
    return InitLatents(selected(latents, batch, axis=1), mask), kept


def _sharpened(
    enlarged: Tensor, mask: Tensor, original: Tensor, small: tuple[int, int], size: tuple[int, int]
) -> Tensor:
    """Give what the mask keeps the detail that it lost in a small first pass."""
    sharp, blurred = fitted(original, size), fitted(fitted(original, small), size)
    return torch.where(mask > 0, enlarged + (1 - mask) * (sharp - blurred), sharp).clamp(0, 1)


def _required(vae: VAE | None, purpose: str) -> VAE:
    if vae is None:
        raise AnagramError(f"A VAE is needed for {purpose}. Connect the model's VAE to `vae`.")
    return vae
