"""The sampler's hold on a model's weights: taken for its passes, and given back for the VAE's."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch

from ...anagram_core.models.patching import Change, swapped
from ...anagram_core.s2co.batching import release_failed_pass
from .aliases import alias
from .autograd import differentiable
from .foreign import is_stock
from .memory import compute_dtype, free_beside, is_dynamic
from .pinning import Weights, pinned
from .recordings import Recordings


class WeightHold:
    """Pins a plain model's weights if they fit. Otherwise each layer goes on fetching its own."""

    def __init__(self, guider: Any) -> None:
        self._guider, self._stack = guider, ExitStack()
        self.recordings: Recordings | None = guider.recordings
        self._taken = False
        self._pinned: Weights | None = None
        self._changes: list[Change] = []

    def take(self) -> bool:
        """Make ready for a pass, and tell whether the weights are pinned."""
        guider = self._guider
        if not self._taken:
            self._pinned, self._taken = self._pin(), True
            if not self._pinned and self.recordings:
                self.recordings.recorder.forget()
            if not self._pinned and guider.job.settings.optimizes:
                models = [guider.inner_model, *(each.model for each in guider.loaded_models)]
                self._stack.enter_context(differentiable(models, not guider.plain))
        return bool(self._pinned)

    def release(self) -> None:
        """Let the host move the weights."""
        self._stack.close()
        self._taken, self._pinned, self._changes = False, None, []

    def in_place(self) -> AbstractContextManager[None]:
        """Have the layers use the pinned weights as their own. A replay has no need of this."""
        if self._pinned and not self._changes:
            for layer, pair in self._pinned.items():
                self._changes.append((vars(layer), "comfy_cast_weights", False))
                named = zip(("weight", "bias"), pair, strict=True)
                self._changes += [
                    (layer._parameters, k, alias(w)) for k, w in named if w is not None
                ]
        return swapped(self._changes)

    def _pin(self) -> Weights | None:
        guider, model = self._guider, self._guider.model_patcher
        on_a_card = model.load_device.type == "cuda" or is_dynamic(model)
        if not (guider.plain and on_a_card and compute_dtype(model) == model.model_dtype()):
            return None
        layers = list(model.model.diffusion_model.modules())
        held = self.recordings.recorder.held if self.recordings else 0
        if free_beside(model) + held < guider.least_memory or not is_stock(layers):
            return None
        like = torch.empty(0, dtype=model.model_dtype(), device=model.load_device)
        weights = self._stack.enter_context(pinned(layers, like))
        return weights and self.recordings.bind(layers, weights) if self.recordings else weights


@contextmanager
def holding_weights(guider: Any) -> Iterator[WeightHold]:
    """The queue runs every node in inference mode, which a job with gradients has to leave."""
    hold = WeightHold(guider)
    with torch.inference_mode(not guider.job.settings.optimizes):
        try:
            yield hold
        except BaseException as error:
            release_failed_pass(error)
            raise
        finally:
            hold.release()
            if hold.recordings:
                hold.recordings.hand_over()
