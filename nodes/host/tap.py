"""Reading keyword maps from the host's UNet, however the host splits and orders its batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.patcher_extension import WrappersMP
from torch import Tensor, nn

from ...anagram_core.method.attention import average_layers
from ...anagram_core.method.recomputing import recomputing
from ...anagram_core.method.shared_start import sharing_start
from ...anagram_core.method.text import Text
from ...anagram_core.runtime.heap import HeapKeeper


def is_unet(network: nn.Module) -> bool:
    # torch.compile wraps the network in a module of its own.
    return any(isinstance(part, UNetModel) for part in (network, *network.children()))


def on_one_device(model_options: dict[str, Any]) -> dict[str, Any]:
    """The host's threads for further GPUs run copies of the model, out of a tap's reach."""
    return {key: value for key, value in model_options.items() if key != "multigpu_clones"}


class Tap:
    """Each chunk of a batch is known by its conditioning's uuid."""

    WRAPS = WrappersMP.DIFFUSION_MODEL

    def __init__(
        self,
        reader: Any,
        recomputed: Sequence[nn.Module] = (),
        guard: Any = nullcontext,
        shared: Sequence[nn.Module] = (),
    ) -> None:
        """`recomputed` blocks run again in the backward pass, inside a new `guard()`.

        `shared` blocks run once for all chunks while those are alike. No patch may tell them apart.
        """
        self.reader, self.recomputed, self.guard = reader, list(recomputed), guard
        self.shared, self._heap = shared, HeapKeeper()
        self.texts: dict[Any, Text] = {}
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
        if not any(uuid in self.texts for uuid in uuids):
            return executor(*arguments, **kwargs)
        texts = [self.texts.get(uuid) for uuid in uuids]

        @contextmanager
        def as_it_ran() -> Iterator[None]:
            with self.reader.reading(texts), self.guard():
                yield

        with (
            self.reader.reading(texts) as shares,
            recomputing(self.recomputed, self._heap, as_it_ran),
            sharing_start(self.shared, x, len(texts)),
        ):
            output = executor(*arguments, **kwargs)
        for uuid, layers in zip(uuids, shares, strict=True):
            # A patch such as PAG runs the prompt a second time, spoiled on purpose.
            if layers and uuid not in self.maps:
                self.maps[uuid] = average_layers(layers, (x.shape[-2], x.shape[-1]))
        return output
