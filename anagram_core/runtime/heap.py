"""How a CPU's tensors get their memory from the system, and give it back."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from .patching import swapped

HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"  # torch's switch
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_SMALL, _LARGE, _SPARE = 2**20, 2**24, 2**26


def prefer_huge_pages() -> None:
    """Let Linux map a large tensor in 2 MB at a time, which is five times as fast as 4 kB.

    torch reads its switch when it makes its first tensor, so after that this does nothing.
    """
    if HUGE_PAGES not in os.environ and Path("/sys/kernel/mm/transparent_hugepage").exists():
        with swapped([(os.environ, HUGE_PAGES, "1")]):
            torch.empty(1)


@contextmanager
def returning_memory() -> Iterator[None]:
    """Have each large tensor's memory go back to the system as soon as it is freed.

    On glibc's heap, autograd's small, lasting records settle between the freed tensors, and leave
    holes just too short to use again. A pass that keeps 1.4 GiB would take more than 4.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _SMALL)
    libc.malloc_trim(0)
    try:
        yield
    finally:
        # The backward pass makes no such records, so it is spared most of the page faults.
        libc.mallopt(_MMAP_THRESHOLD, _LARGE)
        libc.mallopt(_TRIM_THRESHOLD, _SPARE)
