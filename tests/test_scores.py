import json
import math
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load, save_file

from anagram_core import AnagramError, Judge, View, generate
from anagram_core.cli import main
from anagram_core.io.images import read_pixels
from anagram_core.models.sources import POCKET
from anagram_core.scoring.scores import Scores, side_by_side


def test_the_three_scores_by_their_definitions():
    scores = Scores.of(torch.tensor([[0.30, 0.29], [0.25, 0.28]]))

    def share(margin):
        return 1 / (1 + math.exp(-margin / 0.01))

    assert (scores.a_min, scores.a_avg) == pytest.approx((0.28, 0.29))
    by_row, by_column = share(0.01) + share(0.03), share(0.05) + share(-0.01)
    assert scores.concealment == pytest.approx((by_row + by_column) / 4, abs=1e-5)


def test_side_by_side_is_one_for_separate_subjects_and_zero_for_one_place():
    left, right = torch.tensor([0.9, 0.1]), torch.tensor([0.2, 0.4])
    maps = torch.stack([torch.stack([left, left]), torch.stack([right, left / 2])])
    assert side_by_side(maps.view(2, 2, 1, 1, 2)).tolist() == pytest.approx([1, 0], abs=1e-6)


def test_the_judge_sees_the_exact_view():
    judge, turn = Judge("pocket"), View.parse("rotate_90")
    picture = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    upright, turned = judge.similarity(picture, [View(), turn], ["a cat"]).flatten()
    torch.testing.assert_close(turned, judge.similarity(turn(picture), [View()], ["a cat"]).sum())
    assert abs(turned - upright) > 1e-4


def test_score_reads_the_run_record_or_takes_prompts(pocket, tmp_path, capsys):
    (anagram,) = generate(["a cat", "a key"], "rotate_90", model=pocket, preset="average")
    anagram.save(tmp_path)
    anagram.picture.save(tmp_path / "copy.png")

    def score(*arguments):
        assert main(["score", *map(str, arguments), "--judge", "pocket", "--json"]) == 0
        return json.loads(capsys.readouterr().out)[0]

    recorded = score(tmp_path)
    assert recorded["side_by_side"] == anagram.record["side_by_side"]
    told = score(tmp_path / "copy.png", "a cat", "a key", "--view", "rotate_90")
    assert told["a_min"] == recorded["a_min"]
    assert score(tmp_path / "copy.png", "a cat", "a key")["a_avg"] != recorded["a_avg"]


def test_a_model_that_is_not_a_judge_is_refused(pocket):
    with pytest.raises(AnagramError, match="Give a CLIP or SigLIP model"):
        Judge(f"{pocket.pipeline.name_or_path}/text_encoder")


def test_pictures_are_read_as_a_viewer_shows_them(tmp_path):
    grey = np.arange(0, 240, 20, dtype=np.uint8).reshape(3, 4)
    exif = Image.Exif()
    exif[0x0112] = 6  # stored turned anticlockwise
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([grey * 0, 255 - grey])).save(tmp_path / "ink.png")
    Image.fromarray(grey).convert("CMYK").save(tmp_path / "print.tif")
    for path in tmp_path.iterdir():
        assert np.array_equal(read_pixels(path), [grey] * 3), path.name


def test_a_judge_short_of_a_tensor_is_refused(tmp_path):
    folder = shutil.copytree(POCKET / "judge", tmp_path / "judge")
    weights = load((folder / "model.safetensors").read_bytes())
    del weights["visual_projection.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(AnagramError, match=r"lacks tensors, such as visual_projection"):
        Judge(folder)
