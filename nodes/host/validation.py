"""Refusing a node's bad values before it does any work.

As a graph is queued, the host checks typed values against their limits. It lets through NaN, a
plain value where a link belongs, and all that comes by a link. A `validate_inputs` of our own
would replace those checks, and the host would report its one refusal against every input.
"""

from typing import Any

from comfy_api.latest import io

from ...anagram_core.errors import AnagramError
from ...anagram_core.options import Option

_EXAMPLES = {"INT": 0, "FLOAT": 0.0}


def validated(node: type[io.ComfyNode]) -> type[io.ComfyNode]:
    execute = node.execute.__func__

    def checked(cls: type[io.ComfyNode], *args: Any, **values: Any) -> io.NodeOutput:
        for socket in cls.define_schema().inputs:
            if socket.id in values and not (socket.optional and values[socket.id] is None):
                _check(socket, values[socket.id])
        return execute(cls, *args, **values)

    node.execute = classmethod(checked)
    return node


def _check(socket: Any, value: Any) -> None:
    kind = socket.get_io_type()
    if kind in _EXAMPLES:
        Option(_EXAMPLES[kind], "", socket.min, socket.max).check(socket.id, value)
    elif kind == "COMBO":
        Option("", "", choices=tuple(socket.options)).check(socket.id, value)
    elif kind not in ("STRING", "BOOLEAN") and _is_plain(value):
        raise AnagramError(f"{socket.id} must be a link to a {kind} output, not {value!r}.")


def _is_plain(value: Any) -> bool:
    """Whether it is JSON, as what an API graph holds in place of a link is."""
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    return isinstance(value, str | int | float | None)
