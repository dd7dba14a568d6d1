"""Runs in the host's queue, and keeps later jobs waiting."""

import time
from pathlib import Path


def until(file):
    while not Path(file).exists():
        time.sleep(0.02)
