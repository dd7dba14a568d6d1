"""What a sampler tells the nodes after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...anagram_core.errors import AnagramError
from ...anagram_core.s2co.denoiser import VAE
from ...anagram_core.s2co.result import Result
from ...anagram_core.views import View
from ..sockets import PROMPT, HostConditioning
from .conditioning import option_of
from .vae import still

RUN = "anagram_run"  # the LATENT's key
# A stock sampler passes on nothing but a tensor, so what its run found is filed under that. An
# entry lives exactly as long as the host caches the tensor, and no other run can overwrite it.
RUNS = WeakIdKeyDictionary()
MAPS = WeakIdKeyDictionary()  # keyword maps: (steps, prompts, batch, 1, grid...)


@dataclass(frozen=True)
class Run:
    result: Result  # its last step, on the CPU, and in the scale of a LATENT's samples
    samples: Tensor  # the LATENT's, as the sampler gave them
    conditionings: Sequence[HostConditioning]  # with their negatives, for a second pass

    @staticmethod
    def of(
        model: Any, result: Result, samples: Tensor, conditionings: Sequence[HostConditioning]
    ) -> "Run":
        latents = result.latents[-1:]
        rows = latents.flatten(0, 2)
        stored = model.model.process_latent_out(rows.unsqueeze(2) if samples.ndim == 5 else rows)
        maps = None if result.maps is None else result.maps[-1:].to("cpu", copy=True)
        latents = still(stored).unflatten(0, latents.shape[:3]).to("cpu", torch.float32, copy=True)
        # A Run may be filed under `samples`, and must not keep that alive.
        return Run(replace(result, latents=latents, maps=maps), samples.clone(), conditionings)

    @property
    def views(self) -> tuple[View, ...]:
        return self.result.fusion.views

    @property
    def prompts(self) -> list[str]:
        """Each view's, or "" where the stock encoder was used."""
        return [option_of(conditioning, PROMPT, "") for conditioning in self.conditionings]

    def pictures(self, samples: Tensor, vae: VAE, finish: bool = True) -> Tensor:
        """Decode a LATENT's samples, which other nodes may have changed since the run."""
        result, samples = self.result, still(samples)
        if not torch.equal(samples.to(self.samples), still(self.samples)):
            latents = result.fusion.from_latent(samples, vae)[None]
            result = replace(result, latents=latents, maps=None, kept=None)
        return result.pictures(vae, finish)

    def select(self, pictures: list[int]) -> "Run":
        return replace(self, result=self.result.select(pictures), samples=self.samples[pictures])

    def after(self, move: View) -> "Run":
        """The run of a latent that has been moved, with views that still show their subjects."""
        result, views = self.result, tuple(move.inverse.then(view) for view in self.views)
        kept = None if result.kept is None else move.carry(result.kept)
        result = replace(result, fusion=replace(result.fusion, views=views), kept=kept)
        return replace(self, result=result, samples=move.carry(self.samples))


def found_run(latent: dict[str, Any]) -> Run | None:
    # A stock sampler copies an earlier run's key from its input, so the table comes first.
    return RUNS.get(latent["samples"]) or latent.get(RUN)


def run_of(latent: dict[str, Any]) -> Run:
    if (run := found_run(latent)) is None:
        raise AnagramError(
            "This latent did not come from the Anagram Sampler, or Anagram Apply View has blurred "
            "its cells, so its views are not known. "
            "Connect the Anagram Sampler's latent, or with the Anagram Guider the sampler's own "
            "`output`, or use the stock VAE Decode."
        )
    return run
