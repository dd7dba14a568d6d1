"""Changing a shared module for the length of a `with` block, and no longer."""

from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any

Change = tuple[MutableMapping[str, Any], str, Any]

_ABSENT = object()


@contextmanager
def swapped(changes: Sequence[Change]) -> Iterator[None]:
    """Set each (mapping, key, value), then put back what was there, whatever happens."""
    before = [(mapping, key, mapping.get(key, _ABSENT)) for mapping, key, _ in changes]
    try:
        for mapping, key, value in changes:
            mapping[key] = value
        yield
    finally:
        for mapping, key, value in before:
            if value is _ABSENT:
                mapping.pop(key, None)
            else:
                mapping[key] = value
