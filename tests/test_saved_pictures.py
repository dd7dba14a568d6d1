"""Pictures that `anagram generate` saved in earlier versions go on working."""

import json
from pathlib import Path

import pytest

from anagram_core.cli import main

FOLDERS = sorted((Path(__file__).parent / "saved").glob("*/generated"))


def holds(now, before):
    if isinstance(before, dict):
        return all(holds(now[key], before[key]) for key in before)
    return now == before


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)
def test_a_saved_picture_is_made_again_animated_and_printed(folder, tmp_path):
    picture = str(folder / "anagram.png")
    assert main(["generate", "--from", picture, "--out", str(tmp_path)]) == 0
    now, before = (json.loads((each / "run.json").read_bytes()) for each in (tmp_path, folder))
    for key in ("prompts", "views", "keywords", "width", "height", "seed", "settings"):
        assert holds(now[key], before[key]), key
    assert main(["animate", picture, "--size", "64", "--out", str(tmp_path / "reveal.gif")]) == 0
    assert main(["print", picture, "--out", str(tmp_path / "print.pdf")]) == 0
