"""How a CPU's tensors get their memory from the system, and give it back."""

import ctypes
import os
import platform
from pathlib import Path

import torch

from .patching import swapped

HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"  # torch's switch


def prefer_huge_pages() -> None:
    """Let Linux map a large tensor in 2 MB at a time, which is five times as fast as 4 kB.

    torch reads its switch when it makes its first tensor, so after that this does nothing.
    """
    if HUGE_PAGES not in os.environ and Path("/sys/kernel/mm/transparent_hugepage").exists():
        with swapped([(os.environ, HUGE_PAGES, "1")]):
            torch.empty(1)


def trim_heap() -> None:
    """Give the system the freed memory that glibc would keep."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class HeapKeeper:
    """Called between blocks, it holds the process near the most memory that it has needed.

    On glibc's heap, autograd's small, lasting records settle between the freed tensors, and leave
    holes just too short to use again. A pass that keeps 1 GiB would take more than 4.
    """

    def __init__(self) -> None:
        self._needed = 0

    def __call__(self, due: int) -> None:
        """The next block will take about `due` bytes, so a small one leaves more to spare."""
        if _resident() + due > self._needed:  # below that, trimming would only cost page faults
            trim_heap()
            self._needed = max(self._needed, _resident() + due)


def _resident() -> int:
    import psutil

    return psutil.Process().memory_info().rss
