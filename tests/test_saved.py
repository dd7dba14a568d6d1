"""What users stored with a release opens whole. Add to tests/saved, but never change its files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anagram_core.cli import main

SAVED = Path(__file__).parent / "saved"
PICTURES = sorted(SAVED.glob("*/pictures/*"))
EVALUATIONS = sorted(SAVED.glob("*/evaluation"))
METHODS = "--methods average match:drafts=2 --limit 2 --seeds 1 --views flip_vertical"


def read(path):
    return json.loads(path.read_bytes())


def holds(now, before):
    if isinstance(before, dict):
        return all(holds(now[key], before[key]) for key in before)
    return now == before


@pytest.mark.parametrize("folder", PICTURES, ids=lambda folder: folder.name)
def test_a_picture_comes_out_again_from_its_record(folder, tmp_path):
    before, inputs = read(folder / "run.json"), folder.parents[1] / "inputs"
    own = [f"--{key}={inputs / before[key]}" for key in ("picture", "start", "mask") if before[key]]
    command = ["generate", "--from", str(folder / "anagram.png"), "--out", str(tmp_path)]
    assert main([*command, *own, "--device", "cpu"]) == 0
    now = read(tmp_path / "run.json")
    for key in ("prompts", "views", "keywords", "width", "height", "picked_seed", "settings"):
        assert holds(now[key], before[key]), key
    old, new = (np.asarray(Image.open(each / "anagram.png"), int) for each in (folder, tmp_path))
    assert np.abs(new - old).max() <= 2  # CPUs round differently


@pytest.mark.parametrize("folder", PICTURES, ids=lambda folder: folder.name)
def test_a_picture_is_animated_and_printed(folder, tmp_path):
    small = ["--size", "64", "--fps", "5"]
    assert main(["animate", str(folder), *small, "--out", str(tmp_path / "reveal.gif")]) == 0
    assert main(["print", str(folder), "--out", str(tmp_path / "print.pdf")]) == 0
    with Image.open(tmp_path / "reveal.gif") as reveal:
        assert reveal.n_frames > 2
    assert (tmp_path / "print.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("folder", EVALUATIONS, ids=lambda folder: folder.parent.name)
def test_an_evaluation_resumes_and_its_ratings_still_count(folder, tmp_path, capsys):
    out = shutil.copytree(folder, tmp_path / "evaluation")
    assert main(["evaluate", "--out", str(out), *METHODS.split(), "--judge", "pocket"]) == 0
    now, before = read(out / "results.json"), read(folder / "results.json")
    assert now["pictures"] == before["pictures"]  # their seconds too, so none was painted again
    capsys.readouterr()
    assert main(["evaluate", "--out", str(out), "--ratings", str(folder / "ratings.json")]) == 0
    marks = read(folder / "ratings.json")["ratings"]
    averaged = [each["picture"] for each in before["pictures"] if each["method"] == "average"]
    harmony = np.mean([marks[picture]["harmony"] for picture in averaged])
    assert f"| average | 2 | {harmony:.1f} " in capsys.readouterr().out


def test_another_preset_keeps_the_recorded_denoise(tmp_path, capsys):
    picture, start = SAVED / "0.1.0/pictures/start/anagram.png", SAVED / "0.1.0/inputs/own.png"
    command = ["generate", f"--from={picture}", f"--start={start}", f"--out={tmp_path}"]
    assert main([*command, "--preset", "average"]) == 0
    settings = read(tmp_path / "run.json")["settings"]
    assert (settings["denoise"], settings["drafts"], settings["contrast"]) == (1, 1, 1)
    assert main([*command, "a cat", "a dog", "a key"]) == 2
    assert "has 2 views" in capsys.readouterr().err
