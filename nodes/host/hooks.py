"""Reading keyword maps from the host's models, however it splits and orders its batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.patcher_extension import WrappersMP
from torch import Tensor, nn

from ...anagram_core.models.memory import gradient_checkpointing
from ...anagram_core.s2co.attention import average_layers, keyword_attention
from ...anagram_core.s2co.conditioning import Conditioning

# The host's classes for SD3, Flux and Qwen-Image. Their tokens are the text's, then the picture's
# row by row, then those of any reference pictures.
_JOINT = ("OpenAISignatureMMDITWrapper", "Flux", "QwenImageTransformer2DModel")


def is_unet(network: nn.Module) -> bool:
    # torch.compile wraps the network in a module of its own.
    return any(isinstance(part, UNetModel) for part in (network, *network.children()))


def on_one_device(model_options: dict[str, Any]) -> dict[str, Any]:
    """The host's threads for further GPUs run copies of the model, out of a hook's reach."""
    return {key: value for key, value in model_options.items() if key != "multigpu_clones"}


class AttentionHook:
    """Each chunk of a batch is known by its conditioning's uuid."""

    WRAPS = WrappersMP.DIFFUSION_MODEL

    def __init__(self, reader: Any, guard: Any = nullcontext) -> None:
        self.reader, self.guard = reader, guard
        self.checkpointed: list[nn.Module] = []  # run again in the backward pass, under `guard()`
        self.conds: dict[Any, Conditioning] = {}
        self.maps: dict[Any, Tensor] = {}  # (rows, 1, grid height, grid width)

    def __call__(
        self,
        executor: Any,
        x: Tensor,
        timesteps: Tensor,
        context: Tensor,
        y: Tensor | None,
        control: Any,
        transformer_options: dict[str, Any],
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        arguments = x, timesteps, context, y, control, transformer_options, *args
        uuids = transformer_options.get("uuids", [])
        if not any(uuid in self.conds for uuid in uuids):
            return executor(*arguments, **kwargs)
        conds = [self.conds.get(uuid) for uuid in uuids]

        @contextmanager
        def as_it_ran() -> Iterator[None]:
            with self.reader.reading(conds), self.guard():
                yield

        with (
            self.reader.reading(conds) as maps,
            gradient_checkpointing(self.checkpointed, as_it_ran),
        ):
            output = executor(*arguments, **kwargs)
        for uuid, layers in zip(uuids, maps, strict=True):
            # A patch such as PAG runs the prompt a second time, spoiled on purpose.
            if layers and uuid not in self.maps:
                self.maps[uuid] = average_layers(layers, (x.shape[-2], x.shape[-1]))
        return output


def has_joint_attention(network: nn.Module) -> bool:
    return type(network).__name__ in _JOINT


class JointAttentionHook:
    """Like `AttentionHook`. The softmax runs over the text alone, as a cross-attention's does."""

    WRAPS = WrappersMP.APPLY_MODEL  # SD3 runs no DIFFUSION_MODEL wrappers

    def __init__(self, network: Any) -> None:
        self.patch: int = network.patch_size
        self.conds: dict[Any, Conditioning] = {}
        self.maps: dict[Any, Tensor] = {}  # (rows, 1, grid height, grid width)

    def __call__(
        self,
        executor: Any,
        x: Tensor,
        sigma: Tensor,
        concatenated: Tensor | None,
        context: Tensor,
        control: Any,
        options: dict[str, Any],
        **kwargs: Any,
    ) -> Tensor:
        uuids, tokens = options.get("uuids", []), context.shape[1]
        height, width = (-(-side // self.patch) for side in x.shape[-2:])
        end = tokens + height * width
        earlier = options.get("optimized_attention_override")
        maps: dict[Any, list[Tensor]] = defaultdict(list)

        def observe(
            query: Tensor, key: Tensor, _: Tensor, heads: int, *__: Any, **___: Any
        ) -> None:
            if query.shape[-2] < end:  # SD3.5 has layers for the picture alone
                return
            parts = _merged_heads(query[..., tokens:end, :]), _merged_heads(key[..., :tokens, :])
            for uuid, *chunk in zip(uuids, *(p.chunk(len(uuids)) for p in parts), strict=True):
                if uuid in self.conds:
                    maps[uuid].append(_keyword_attention(self.conds[uuid], heads, *chunk))

        def attention(kernel: Callable[..., Tensor], *args: Any, **named: Any) -> Tensor:
            observe(*args, **named)
            return earlier(kernel, *args, **named) if earlier else kernel(*args, **named)

        options = options | {"optimized_attention_override": attention}
        output = executor(x, sigma, concatenated, context, control, options, **kwargs)
        for uuid, layers in maps.items():
            # A patch such as skip-layer guidance runs the prompt again, spoiled on purpose.
            self.maps.setdefault(uuid, torch.stack(layers).mean(0).view(-1, 1, height, width))
        return output


def _merged_heads(vectors: Tensor) -> Tensor:
    """(rows, tokens, width), of vectors that may come as (rows, heads, tokens, head width)."""
    return vectors.transpose(1, 2).flatten(2) if vectors.ndim == 4 else vectors


def _keyword_attention(cond: Conditioning, heads: int, query: Tensor, key: Tensor) -> Tensor:
    assert cond.keywords is not None
    flags = F.pad(cond.keywords[0, :1], (key.shape[1] - cond.tokens, 0))  # Flux 2 pads in front
    return keyword_attention(query, key, flags, heads)
