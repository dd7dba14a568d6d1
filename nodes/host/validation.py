"""Refusing a graph's bad values as it is queued, before any model loads.

The host's own checks let through NaN, and a plain value where a link belongs.
"""

from typing import Any

from comfy_api.latest import io

from ...anagram_core.errors import AnagramError
from ...anagram_core.options import Option

_EXAMPLES = {"INT": 0, "FLOAT": 0.0}


def validated(node: type[io.ComfyNode]) -> type[io.ComfyNode]:
    node.validate_inputs = classmethod(_validate)
    return node


def _validate(node: type[io.ComfyNode], **values: Any) -> bool | str:
    """The host leaves every check to a function that takes all inputs. Linked ones are None."""
    try:
        for socket in node.define_schema().inputs:
            if values.get(socket.id) is not None:
                _check(socket, values[socket.id])
    except AnagramError as error:
        return str(error)
    return True


def _check(socket: Any, value: Any) -> None:
    kind = socket.get_io_type()
    if kind in _EXAMPLES:
        Option(_EXAMPLES[kind], "", socket.min, socket.max).check(socket.id, value)
    elif kind == "COMBO":
        Option("", "", choices=tuple(socket.options)).check(socket.id, value)
    elif kind not in ("STRING", "BOOLEAN"):
        raise AnagramError(f"{socket.id} must be a link to a {kind} output, not {value!r}.")
