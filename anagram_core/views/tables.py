"""Keeping the tables that views work by, within a bound on their memory."""

from __future__ import annotations

__lazy_modules__ = ["torch"]

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any

import torch

_PIXELS_KEPT = 2**23  # 8 to 40 bytes each
_TABLES_A_RUN = 8  # four views, both ways: these are kept however large they are
_MOST_TABLES = 128

_tables: dict[tuple[Any, ...], tuple[Any, int]] = {}  # each with its pixels; the last used, last
_lock = Lock()  # the editor's test cards are drawn while the queue runs


def kept[T](make: Callable[..., T]) -> Callable[..., T]:
    """Cache a function whose first arguments are a width and a height."""

    @wraps(make)
    def recall(width: int, height: int, *rest: Any) -> T:
        key = make, width, height, *rest
        with _lock:
            if key not in _tables:
                _make_room(width * height)
                # A table made in inference mode could not serve a later pass with gradients.
                with torch.inference_mode(False):
                    _tables[key] = make(width, height, *rest), width * height
            _tables[key] = _tables.pop(key)
            return _tables[key][0]

    return recall


def _make_room(wanted: int) -> None:
    room = max(_PIXELS_KEPT, _TABLES_A_RUN * wanted) - wanted
    while len(_tables) >= _MOST_TABLES or sum(pixels for _, pixels in _tables.values()) > room:
        del _tables[next(iter(_tables))]
