"""These settings belong to a whole process, so each test has one of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from anagram_core.runtime import heap
from anagram_core.runtime.heap import HUGE_PAGES

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="is for Linux's glibc")

# torch starts a large tensor on a page if it uses huge ones, and else only by chance.
ON_PAGES = f"""
import os
from anagram_core import generate
import torch
tensors = [torch.empty(2**20) for _ in range(9)]
print(all(t.data_ptr() % 4096 == 0 for t in tensors), os.environ.get("{HUGE_PAGES}"))
"""
HOARDED = """
import psutil, torch
from anagram_core.runtime.heap import HeapKeeper
torch.ones(2**22)  # freeing it moves smaller tensors onto the heap
def hoarded(between):
    before = psutil.Process().memory_info().rss
    tensors = [torch.ones(2**20) for _ in range(41)]
    del tensors[:-1]
    between(0)
    return (psutil.Process().memory_info().rss - before) // 2**20
print(hoarded(HeapKeeper()), hoarded(lambda due: None))
"""


def printed(program, **variables):
    environment = {name: value for name, value in os.environ.items() if name != HUGE_PAGES}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=environment | variables, text=True).split()


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs them")
def test_huge_pages_are_used_unless_the_user_says_not_and_no_variable_is_left():
    assert printed(ON_PAGES) == ["True", "None"]
    assert printed(ON_PAGES, **{HUGE_PAGES: "0"}) == ["False", "0"]


def test_freed_tensors_go_back_to_the_system():
    returning, usual = map(int, printed(HOARDED))
    assert returning < 20 < 100 < usual


def test_the_heap_is_trimmed_only_if_the_next_block_would_set_a_new_peak(monkeypatch):
    trims, keep = [], heap.HeapKeeper()
    monkeypatch.setattr(heap, "trim_heap", lambda: trims.append(resident))
    monkeypatch.setattr(heap, "_resident", lambda: resident)
    for resident, due in (100, 50), (130, 10), (145, 10):  # noqa: B007
        keep(due)
    assert trims == [100, 145]
