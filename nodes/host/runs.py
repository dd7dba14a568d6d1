"""What a sampler tells the nodes after it, about each picture of a latent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...anagram_core.errors import AnagramError
from ...anagram_core.s2co.denoiser import VAE
from ...anagram_core.s2co.fusion import Fusion
from ...anagram_core.s2co.result import Result
from ...anagram_core.s2co.rules import UNFINISHED
from ...anagram_core.views import VIEWS, View
from ..sockets import HostConditioning
from .lineage import copies, note_maker, originals, upstream
from .parts import text_of
from .vae import still

# The LATENT's key, which keeps a run while the host caches any latent that was made from it.
# Stock nodes copy it to other pictures, so it is never taken on trust.
RUN = "anagram_run"
_RUNS = WeakIdKeyDictionary()  # by samples: a run for each stretch of the batch
MAPS = WeakIdKeyDictionary()  # keyword maps: (steps, prompts, batch, 1, grid...)
_MIXED = (
    "The pictures of this batch differ in their {}, and this node takes one kind at a time. "
    "Take each kind out with Latent From Batch."
)


@dataclass(frozen=True)
class Run:
    result: Result  # its last step, on the CPU, and in the scale of a LATENT's samples
    samples: Tensor  # the LATENT's
    conditionings: Sequence[HostConditioning]  # with their negatives, for a second pass
    edited: bool = False  # another node has changed the samples, so the result's latents are stale

    @staticmethod
    def of(
        model: Any, result: Result, samples: Tensor, conditionings: Sequence[HostConditioning]
    ) -> "Run":
        """A sampler's run, which is filed under the samples that it gives."""
        latents = result.latents[-1:]
        rows = latents.flatten(0, 2)
        stored = model.model.process_latent_out(rows.unsqueeze(2) if samples.ndim == 5 else rows)
        maps = None if result.maps is None else result.maps[-1:].to("cpu", copy=True)
        latents = still(stored).unflatten(0, latents.shape[:3]).to("cpu", torch.float32, copy=True)
        # A copy, or the entry would keep its own key alive.
        run = Run(replace(result, latents=latents, maps=maps), samples.clone(), conditionings)
        file_runs(samples, [run])
        return run

    @property
    def views(self) -> tuple[View, ...]:
        return self.result.fusion.views

    @property
    def prompts(self) -> list[str]:
        """Each view's, or "" where the stock encoder was used."""
        return list(map(text_of, self.conditionings))

    def pictures(self, samples: Tensor, vae: VAE, finish: bool = True) -> Tensor:
        """Decode the samples that this run was found for."""
        result = self.result
        if self.edited:  # there is no latent for each view to blend
            upright = Fusion((View(),), (1.0,))
            result = replace(result, fusion=upright, latents=still(samples)[None, None])
        return result.pictures(vae, finish)

    def select(self, pictures: list[int]) -> "Run":
        return replace(self, result=self.result.select(pictures), samples=self.samples[pictures])

    def after(self, move: View) -> "Run":
        """The run of a latent that has been moved, with views that still show their subjects."""
        result, views = self.result, tuple(move.inverse.then(view) for view in self.views)
        kept = None if result.kept is None else move.carry(result.kept)
        result = replace(result, fusion=replace(result.fusion, views=views), kept=kept)
        return replace(self, result=result, samples=move.carry(self.samples).clone())


def file_runs(samples: Tensor, runs: Sequence[Run]) -> None:
    """The running node made `samples` of these runs, in order. Of none, if their views are lost."""
    _RUNS[samples] = runs
    note_maker(samples)


def runs_of(latent: dict[str, Any]) -> Sequence[Run]:
    """A run for each stretch of the batch, in order."""
    if (runs := _RUNS.get(latent["samples"])) is None:
        return _traced(latent)
    if runs:
        return runs
    raise AnagramError(
        "Anagram Apply View has cut through this latent's cells, so its views are not known. "
        "Decode it first, and move the image."
    )


def found_runs(latent: dict[str, Any]) -> Sequence[Run]:
    """Empty unless every picture's views are known."""
    try:
        return runs_of(latent)
    except AnagramError:
        return []


def run_of(latent: dict[str, Any]) -> Run:
    """For a node that treats all pictures alike."""
    if (run := _joined(runs_of(latent))) is None:
        raise AnagramError(_MIXED.format("views, prompts or settings"))
    return run


def views_and_prompts(latent: dict[str, Any]) -> tuple[tuple[View, ...], list[str]]:
    """For a node that shows all pictures alike, however they were painted."""
    first, *others = ((run.views, run.prompts) for run in runs_of(latent))
    if any(other != first for other in others):
        raise AnagramError(_MIXED.format("views or prompts"))
    return first


def finish_of(latent: dict[str, Any]) -> dict[str, float]:
    """The contrast and brightness that decoding would give it. Empty if it is not from a run."""
    finishes = [
        {name: getattr(run.result.settings, name) for name in UNFINISHED}
        for run in found_runs(latent)
    ]
    if any(other != finishes[0] for other in finishes):
        raise AnagramError(_MIXED.format("preset's contrast or brightness"))
    return finishes[0] if finishes else {}


def _traced(latent: dict[str, Any]) -> list[Run]:
    samples = latent["samples"]
    known = [run for earlier in upstream(_RUNS) for run in _RUNS[earlier]]
    if RUN in latent and not any(run is latent[RUN] for run in known):
        known.append(latent[RUN])
    # By row: which run it is from and how it was turned, and which of that run's pictures it is.
    sources: dict[int, tuple[tuple[int, View], int]] = {}
    for turn in (view for view in VIEWS.values() if view.is_symmetry):  # upright first
        if len(sources) < len(samples):
            equal = copies(turn.carry_back(still(samples)), [run.samples for run in known])
            for row, places in enumerate(equal):
                if places and row not in sources:
                    _check_one_kind([known[number] for number, _ in places], row)
                    sources[row] = (places[0][0], turn), places[0][1]
    runs = []
    for source, stretch in groupby(range(len(samples)), lambda row: sources.get(row, [None])[0]):
        rows = list(stretch)
        if source is None:
            runs.append(_edited(samples[rows], rows[0]))
        else:
            number, turn = source
            runs.append(known[number].select([sources[row][1] for row in rows]).after(turn))
    return runs


def _check_one_kind(runs: Sequence[Run], row: int) -> None:
    if not _alike(runs):
        raise AnagramError(
            f"Picture {row + 1} of this latent may be from either of two samplers, which differ in "
            "their views, prompts, settings or size. Connect one sampler's latent, or batch only "
            "latents of one size."
        )


def _edited(samples: Tensor, row: int) -> Run:
    """No row tells its run any more, so every run that it may be from has to agree."""
    filed = [_RUNS[earlier] for earlier in originals(_RUNS)]
    runs = [run for each in filed for run in each]
    if not (filed and all(filed) and all(_is_to_scale(samples, run.samples) for run in runs)):
        raise AnagramError(
            f"Picture {row + 1} of this latent did not come from the Anagram Sampler or Guider, or "
            "a node between may have cropped, moved or repainted it, so its views are not known. "
            "Connect the sampler's latent, or use the stock VAE Decode."
        )
    bare = [replace(run.result, maps=None, kept=None, losses={}) for run in runs]
    runs = [replace(run, result=each, edited=True) for run, each in zip(runs, bare, strict=True)]
    _check_one_kind(runs, row)
    return replace(runs[0].select([0] * len(samples)), samples=samples)


def _is_to_scale(one: Tensor, other: Tensor) -> bool:
    """But for rounding to whole cells."""
    (height, width), (rows, columns) = one.shape[-2:], other.shape[-2:]
    return 2 * abs(height * columns - width * rows) <= rows + columns


def _joined(runs: Sequence[Run]) -> Run | None:
    if not runs or not _alike(runs):
        return None
    result, samples = Result.join([run.result for run in runs]), [run.samples for run in runs]
    return replace(runs[0], result=result, samples=torch.cat(samples))


def _alike(runs: Sequence[Run]) -> bool:
    return all(_same(_recipe(runs[0]), _recipe(run)) for run in runs[1:])


def _recipe(run: Run) -> tuple[Any, ...]:
    """All that the pictures of one run have in common."""
    result = run.result
    parts = result.latents.shape[-2:], result.maps is None, result.kept is None, set(result.losses)
    return result.fusion, result.settings, run.conditionings, run.edited, parts


def _same(one: Any, other: Any) -> bool:
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, Tensor):
        return torch.equal(one, other)
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)
