"""What our nodes have said of a prompt, kept through Conditioning (Combine) and (Concat)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...anagram_core.errors import AnagramError
from ...anagram_core.views import View
from ..sockets import PROMPT, HostConditioning


class Part(NamedTuple):
    """One of the prompts that were concatenated."""

    start: int  # its first token
    options: dict[str, Any]


class Embedding(Tensor):
    """Concat keeps nothing of its second input but the tensor, so the tensor holds its options.

    Every operation but joining tokens gives a plain tensor, so no model ever sees one of these.
    """

    parts: Sequence[Part] = ()

    @staticmethod
    def of(tokens: Tensor, parts: Sequence[Part]) -> "Embedding":
        embedding = tokens.as_subclass(Embedding)
        embedding.parts = parts
        return embedding

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = Tensor.__torch_function__(func, (), args, kwargs)
        if func is not torch.cat or result.shape[1] == args[0][0].shape[1]:
            return result
        parts, offset = [], 0
        for tensor in args[0]:
            parts += [Part(offset + start, options) for start, options in _stored(tensor)]
            offset += tensor.shape[1]
        return Embedding.of(result, parts)

    def __deepcopy__(self, _memo: Any) -> "Embedding":
        return Embedding.of(self.clone(), self.parts)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saved, it must load without this pack."""
        return self.as_subclass(Tensor).__reduce_ex__(protocol)


def parts_of(embedding: Tensor, options: dict[str, Any]) -> list[Part]:
    return [Part(0, options), *_stored(embedding)[1:]]


def with_values(conditioning: HostConditioning, values: dict[str, Any]) -> HostConditioning:
    def changed(embedding: Tensor, options: dict[str, Any]) -> list[Any]:
        parts = [Part(start, own | values) for start, own in parts_of(embedding, options)]
        return [Embedding.of(embedding, parts), options | values]

    return [changed(*entry) for entry in conditioning]


def option_of(conditioning: HostConditioning, key: str, default: Any = None) -> Any:
    """Its VIEW, WEIGHT, PICTURE or own NEGATIVE, on whichever part that was set."""
    values = values_of(conditioning, key)
    distinct = {each if isinstance(each, View | float | int) else id(each) for each in values}
    if len(distinct) > 1:
        what = key.removeprefix("anagram_")
        raise AnagramError(
            f"Prompts with different {what}s were combined into one conditioning. Put one Anagram "
            f"Set {what.title()} after the node that joins them, or connect each view's prompt to "
            "a socket of its own on the Anagram Sampler or Guider."
        )
    return values[0] if values else default


def text_of(conditioning: HostConditioning) -> str:
    """What was typed, or "" where the encoder did not say."""
    return ", ".join(dict.fromkeys(values_of(conditioning, PROMPT)))


def values_of(conditioning: HostConditioning, key: str) -> list[Any]:
    return [options[key] for options in _all_options(conditioning) if key in options]


def _all_options(conditioning: HostConditioning) -> Iterator[dict[str, Any]]:
    for entry in conditioning:
        yield from (options for _, options in parts_of(*entry))


def _stored(embedding: Tensor) -> Sequence[Part]:
    return getattr(embedding, "parts", None) or [Part(0, {})]
