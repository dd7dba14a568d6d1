"""What users stored with a release opens whole. Add to tests/saved, but never change its files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from anagram_core.api.records import as_png_text
from anagram_core.cli import main

SAVED = Path(__file__).parent / "saved"
PICTURES = sorted(SAVED.glob("*/pictures/*"))
EVALUATIONS = sorted(SAVED.glob("*/evaluation"))
METHODS = "--methods average match:drafts=2 --limit 2 --seeds 1 --views flip_vertical"
METHODS += " --ghost-samples 4"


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
    assert main(["evaluate", "--out", str(out), "--ratings", str(folder / "ratings.json")]) == 0
    assert main(["evaluate", "--out", str(out), *METHODS.split(), "--judge", "pocket"]) == 0
    now, before = read(out / "results.json"), read(folder / "results.json")
    for new, old in zip(now["pictures"], before["pictures"], strict=False):
        old["named_right"] = old.pop("success")
        assert all(new[key] == pytest.approx(old[key], abs=1e-4) for key in old)
        assert new["seconds"] == old["seconds"]  # so it was not painted again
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


def remade(folder, tmp_path, *options, **changes):
    """From a saved picture's record, with these changes to it."""
    record = read(SAVED / "0.1.0/pictures" / folder / "run.json") | changes
    Image.new("RGB", (8, 8)).save(tmp_path / "old.png", pnginfo=as_png_text(record))
    out = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
    assert main(["generate", f"--from={tmp_path / 'old.png'}", f"--out={out}", *options]) == 0
    return read(out / "run.json"), np.asarray(Image.open(out / "anagram.png"))


def test_a_recorded_prompt_may_hold_markup(tmp_path):
    prompts = ["a (duck:1.3)", "a rabbit <lora:ink:1>"]
    record, _ = remade("readme", tmp_path, "--drafts=1", prompts=prompts, negative="(cat:2)")
    assert record["prompts"] == prompts


def test_a_record_of_format_1_keeps_its_white_ground(tmp_path):
    logo = Image.new("RGBA", (64, 64))
    logo.paste("white", (16, 16, 48, 48))
    logo.save(tmp_path / "logo.png")
    options = f"--start={tmp_path / 'logo.png'}", "--denoise=0.05", "--drafts=1"
    (old, on_white), (_, on_black) = (remade("start", tmp_path, *options, format=n) for n in (1, 2))
    assert old["format"] == 1  # so that the copy, too, can be remade
    assert on_black[4:12].mean() < 100 < on_white[4:12].mean()


def test_upscaling_an_old_masked_picture_anew_keeps_it_sharp(tmp_path):
    start, mask = (SAVED / "0.1.0/inputs" / name for name in ("own.png", "mask.png"))
    sharp = Image.open(start).resize((192, 192), Image.Resampling.NEAREST)
    sharp.save(tmp_path / "sharp.png")
    options = f"--start={tmp_path / 'sharp.png'}", f"--mask={mask}", "--upscale=1.5"
    _, picture = remade("mask-upscale", tmp_path, *options)
    kept = np.asarray(Image.open(mask).filter(ImageFilter.MaxFilter(7)).resize((192, 192))) == 0
    assert kept.any()
    assert np.array_equal(picture[kept], np.asarray(sharp)[kept])
