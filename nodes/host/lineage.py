"""Which samplers a latent may have come from, and which of their pictures each row of it is.

Stock nodes split, join and repeat batches, and copy or drop a LATENT's other keys with no regard
for that. Only the samples stay true, so what is known of a picture is filed under them.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import torch
from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...anagram_core.models.card import REFINING
from .vae import still

Place = tuple[int, int]  # which batch, and which row of it

# Stock nodes that leave each part of a picture where it is.
_KEEP_PLACES = {
    *("LatentBatch", "BatchLatentsNode", "LatentFromBatch", "RepeatLatentBatch", "RebatchLatents"),
    *("LatentUpscale", "LatentUpscaleBy", "SetLatentNoiseMask", "LatentBatchSeedBehavior"),
    *("LatentBlend", "LatentInterpolate", "LatentMultiply", "LatentApplyOperation"),
    *("KSampler", "KSamplerAdvanced"),
}

# Entries last as long as the host caches the samples.
_MAKERS = WeakIdKeyDictionary()
_DENOISED = WeakIdKeyDictionary()
# A host may drop a sampler's output as soon as the next node has run, so one job's are held.
_LAST_JOB: dict[str, list[Tensor]] = {}


def note_maker(samples: Tensor) -> None:
    """The running node made these samples."""
    context = get_executing_context()
    _MAKERS[samples] = _signer()(context.node_id)
    if context.prompt_id not in _LAST_JOB:
        _LAST_JOB.clear()
    _LAST_JOB.setdefault(context.prompt_id, []).append(samples)


def denoised_output(model: Any, samples: Tensor, denoised: Tensor) -> Tensor:
    """What a custom sampler node gives beside `samples`, from its callback's last `denoised`."""
    if samples not in _DENOISED:
        _DENOISED[samples] = model.model.process_latent_out(denoised.to("cpu", copy=True))
    return _DENOISED[samples]


def upstream(table: WeakIdKeyDictionary) -> list[Tensor]:
    """Those of a table's samples that were made on the way to the running node.

    The host's cache also holds other workflows' samples, which may be equal to this one's.
    """
    return _made_by(_ancestors(lambda node: node["inputs"].values()), table)


def originals(table: WeakIdKeyDictionary) -> list[Tensor]:
    """The samples that the running node's latent is a resized or retouched copy of.

    Empty unless all are in the table, and the nodes between are known to move nothing.
    """
    graph, running = get_progress_state().dynprompt, get_executing_context().node_id

    def latents(node: dict[str, Any]) -> list[Any]:
        if node is not graph.get_node(running) and not _keeps_places(node):
            return []
        inputs = node["inputs"]
        return [inputs[name] for name in inputs if name.startswith(("samples", "latent"))]

    ends = [each for each in _ancestors(latents) if not _keeps_places(graph.get_node(each))]
    made = [_made_by([end], table) for end in ends]
    return [samples for each in made for samples in each] if all(made) else []


def _keeps_places(node: dict[str, Any]) -> bool:
    inputs = node["inputs"]
    denoise, first, steps = (inputs.get(key, 0) for key in ("denoise", "start_at_step", "steps"))
    if node["class_type"] not in _KEEP_PLACES or any(map(is_link, (denoise, first))):
        return False
    if "start_at_step" in inputs:
        return not is_link(steps) and steps - first <= REFINING * steps
    return denoise <= REFINING


def _ancestors(inputs_of: Callable[[dict[str, Any]], Iterable[Any]]) -> set[str]:
    graph, waiting = get_progress_state().dynprompt, [get_executing_context().node_id]
    found: set[str] = set()
    while waiting:
        links = filter(is_link, inputs_of(graph.get_node(waiting.pop())))
        new = {source for source, _ in links} - found
        found |= new
        waiting += new
    return found


def _made_by(nodes: Iterable[str], table: WeakIdKeyDictionary) -> list[Tensor]:
    makers = set(map(_signer(), nodes))
    return [samples for samples in list(table) if _MAKERS.get(samples) in makers]


def _signer() -> Callable[[str], str]:
    """Names a node by all that leads to it, as the host's cache does: its id may change."""
    graph = get_progress_state().dynprompt

    @cache
    def sign(node_id: str) -> str:
        node = graph.get_node(graph.get_real_node_id(node_id))
        inputs = [
            (name, (sign(value[0]), value[1]) if is_link(value) else value)
            for name, value in sorted(node["inputs"].items())
        ]
        return hashlib.sha256(repr((node["class_type"], inputs)).encode()).hexdigest()

    return sign


def copies(samples: Tensor, batches: Sequence[Tensor]) -> list[list[Place]]:
    """For each row of `samples`, the rows of `batches` that equal it."""

    def digest(row: Tensor) -> tuple[torch.Size, bytes]:
        return row.shape, hashlib.sha256(row.float().cpu().numpy().tobytes()).digest()

    places = defaultdict(list)
    for number, batch in enumerate(batches):
        for at, row in enumerate(still(batch)):
            places[digest(row)].append((number, at))
    return [places[digest(row)] for row in still(samples)]
