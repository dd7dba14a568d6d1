"""Reading keyword maps from models in which text and picture share one attention."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from comfy.patcher_extension import WrappersMP
from torch import Tensor, nn

from ...anagram_core.method.attention import keyword_share
from ...anagram_core.method.text import Text

# The host's classes for SD3, Flux and Qwen-Image. Their tokens are the text's, then the picture's
# row by row, then those of any reference pictures.
_JOINT = ("OpenAISignatureMMDITWrapper", "Flux", "QwenImageTransformer2DModel")


def has_joint_attention(network: nn.Module) -> bool:
    return type(network).__name__ in _JOINT


class JointTap:
    """Like `Tap`. The softmax runs over the text alone, as a cross-attention's does."""

    WRAPS = WrappersMP.APPLY_MODEL  # SD3 runs no DIFFUSION_MODEL wrappers

    def __init__(self, network: Any) -> None:
        self.patch: int = network.patch_size
        self.texts: dict[Any, Text] = {}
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
        shares: dict[Any, list[Tensor]] = defaultdict(list)

        def observe(
            query: Tensor, key: Tensor, _: Tensor, heads: int, *__: Any, **___: Any
        ) -> None:
            if query.shape[-2] < end:  # SD3.5 has layers for the picture alone
                return
            parts = _merged_heads(query[..., tokens:end, :]), _merged_heads(key[..., :tokens, :])
            for uuid, *chunk in zip(uuids, *(p.chunk(len(uuids)) for p in parts), strict=True):
                if uuid in self.texts:
                    shares[uuid].append(_keyword_share(self.texts[uuid], heads, *chunk))

        def attention(kernel: Callable[..., Tensor], *args: Any, **named: Any) -> Tensor:
            observe(*args, **named)
            return earlier(kernel, *args, **named) if earlier else kernel(*args, **named)

        options = options | {"optimized_attention_override": attention}
        output = executor(x, sigma, concatenated, context, control, options, **kwargs)
        for uuid, layers in shares.items():
            # A patch such as skip-layer guidance runs the prompt again, spoiled on purpose.
            self.maps.setdefault(uuid, torch.stack(layers).mean(0).view(-1, 1, height, width))
        return output


def _merged_heads(vectors: Tensor) -> Tensor:
    """(rows, tokens, width), of vectors that may come as (rows, heads, tokens, head width)."""
    return vectors.transpose(1, 2).flatten(2) if vectors.ndim == 4 else vectors


def _keyword_share(text: Text, heads: int, query: Tensor, key: Tensor) -> Tensor:
    assert text.keywords is not None
    flags = F.pad(text.keywords[0, :1], (key.shape[1] - text.tokens, 0))  # Flux 2 pads in front
    return keyword_share(query, key, flags, heads)
