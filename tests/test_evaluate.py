import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from anagram_core import View, generate
from anagram_core.cli import main
from anagram_core.evaluation.ghosts import GhostTest
from anagram_core.evaluation.plan import Trial, default_methods, parse_method
from anagram_core.evaluation.summary import interval
from anagram_core.io.images import read_pixels
from anagram_core.models.card import ModelCard
from anagram_core.models.sources import POCKET

HOSTILE = "a cat </script><b>/* report.js */"


@pytest.fixture
def evaluate(tmp_path):
    (tmp_path / "pairs.csv").write_text(f"a duck,a key\n{HOSTILE},a bell\n")
    common = ["evaluate", "--out", str(tmp_path), "--pairs", str(tmp_path / "pairs.csv")]
    common += ["--judge", "pocket", "--size", "32", "--views", "rotate_90", "--seeds", "2"]
    common += ["--ghost-samples", "4"]

    def run(*methods, more=()):
        assert main([*common, "--methods", *methods, *more]) == 0
        results = json.loads((tmp_path / "results.json").read_bytes())
        return results | {"pictures": [p for p in results["pictures"] if p["method"] in methods]}

    return run


def test_it_reports_each_method_with_its_counted_cost(evaluate, tmp_path, capsys):
    results = evaluate("average_4:cfg=2", "published")
    assert len(results["pictures"]) == 8
    assert results["summary"]["average_4:cfg=2"]["rows"]["mean"] == 16
    assert round(results["summary"]["published"]["rows"]["mean"]) == 89
    assert results["summary"]["overlay"]["count"] == 4
    printed = capsys.readouterr().out
    assert "line 1: 'a duck' / 'a key'" in printed
    assert "| published | 4 |" in printed
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("</script>") == 3
    assert page.count("data:image/webp") == 12
    assert "http" not in page.replace(page[page.index('id="data"') : page.index("</script>")], "")


def test_an_overlay_is_named_right_but_is_no_success(evaluate):
    larger = ["--size", "128", "--seeds", "4", "--ghost-samples", "24"]
    results = evaluate("overlay", "average", more=larger)
    overlay, average = (results["summary"][name] for name in ("overlay", "average"))
    assert overlay["success"]["mean"] == 0 < overlay["named_right"]["mean"]
    assert average["ghost"]["mean"] < overlay["ghost"]["mean"] == 1
    assert results["ghost_test_accuracy"]["rotate_90"] > 0.8
    for picture in results["pictures"]:
        assert picture["named_right"] == (picture["named"] == picture["prompts"])
        assert picture["success"] == (picture["named_right"] and not picture["ghost"])


def test_the_ghost_test_owns_up_when_the_judge_tells_nothing():
    generator = torch.Generator().manual_seed(0)
    blind = SimpleNamespace(see_views=lambda *_: torch.randn(2, 2, 256, generator=generator))
    solids = torch.randint(256, (60, 3, 16, 16), dtype=torch.uint8, generator=generator)
    assert GhostTest.fit(blind, solids, View.parse("rotate_90")).accuracy < 0.65


def test_any_view_can_be_evaluated_with_a_wording_of_its_own(evaluate, tmp_path, capsys):
    views = ["--views", "rotate_90", "negate", "--by-view"]
    plain = evaluate("average", more=views)["pictures"]
    worded = evaluate("average", more=[*views, "--wording", "{} on a dark background"])["pictures"]
    assert "negate\n| method" in capsys.readouterr().out
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/webp") == 2 * (4 + 2 * 4)
    assert worded[-1]["prompts"] == plain[-1]["prompts"]
    assert worded[-1]["a_min"] != plain[-1]["a_min"]


def test_its_pictures_are_those_that_generate_makes(evaluate, tmp_path, pocket):
    record = evaluate("average")["pictures"][-1]
    (anagram,) = generate(
        record["prompts"], "rotate_90", model=pocket, preset="average", size=(32, 32), seed=1
    )
    stored = read_pixels(tmp_path / "pictures" / f"{record['picture']}.png")
    assert (stored.int() - anagram.pixels).abs().max() <= 1


def test_it_resumes_and_repaints_only_what_is_missing_or_changed(evaluate, tmp_path):
    first = evaluate("average")["pictures"]
    (tmp_path / "pictures" / f"{first[0]['picture']}.json").unlink()  # as a kill would leave it
    again = evaluate("average", "average:steps=2")["pictures"]
    assert again[1:4] == first[1:]
    assert again[0]["seconds"] != first[0]["seconds"]
    assert len({record["picture"] for record in again}) == 8


def test_damaged_trials_are_painted_again(evaluate, tmp_path):
    first = evaluate("average", "average:steps=2")["pictures"]
    files = [tmp_path / "pictures" / record["picture"] for record in first]
    for file, content in zip(files, [b"", b'{"seconds": 0.', b"{}", b"null"], strict=False):
        file.with_suffix(".json").write_bytes(content)
    for file, length in (files[4], 0), (files[5], 200):
        picture = file.with_suffix(".png")
        picture.write_bytes(picture.read_bytes()[:length])
    again = evaluate("average", "average:steps=2")["pictures"]
    assert [new == old for new, old in zip(again, first, strict=True)] == [False] * 6 + [True] * 2
    assert [r["a_min"] for r in again] == pytest.approx([r["a_min"] for r in first], abs=0.01)


def test_results_name_no_folder_of_the_users(evaluate, tmp_path):
    model = shutil.copytree(POCKET, tmp_path / "mine")
    picker = shutil.copytree(model / "judge", tmp_path / "picky")
    paths = [f"--model={model}", f"--judge={model / 'judge'}", f"--picker={picker}"]
    results = evaluate("average:best_of=2", more=paths)
    assert (results["model"], results["judge"]) == ("mine", "judge")
    assert results["methods"]["average:best_of=2"]["picker"] == "picky"
    for path in [tmp_path / "results.json", tmp_path / "report.html", *tmp_path.glob("pictures/*")]:
        assert tmp_path.name.encode() not in path.read_bytes()


def test_other_weights_under_the_same_name_are_painted_anew(evaluate, tmp_path):
    model = shutil.copytree(POCKET, tmp_path / "model")
    before = evaluate("average", more=["--model", str(model)])["pictures"]
    (path,) = (model / "vae").glob("*.safetensors")
    save_file({name: 0.5 * weight for name, weight in load_file(path).items()}, path)
    after = evaluate("average", more=["--model", str(model)])["pictures"]
    assert all(new["a_min"] != old["a_min"] for new, old in zip(after, before, strict=True))


def test_the_papers_keywords_are_the_words_that_tell_a_pair_apart():
    pair = "An oil painting of a red fox", "an oil painting of an owl"
    paper, published = (parse_method(name, ModelCard()) for name in ("paper", "published"))
    assert Trial(None, paper, None, pair, 0).keywords == ["red,fox", "owl"]
    assert Trial(None, published, None, pair, 0).keywords == ["", ""]


def test_a_judge_may_not_mark_its_own_picks(tmp_path, capsys):
    command = ["evaluate", "--methods", "auto:best_of=2", "--judge", "pocket", "--picker", "pocket"]
    assert main([*command, "--out", str(tmp_path)]) == 2
    assert "score its own picks" in capsys.readouterr().err


def test_ratings_are_summed_up_once_for_each_rater(evaluate, tmp_path, capsys):
    picture = evaluate("average")["pictures"][0]["picture"]

    def export(name, rater, mark, picture=picture):
        marks = {"harmony": mark, "fidelity": 1, "saliency": 10}
        (tmp_path / name).write_text(json.dumps({"rater": rater, "ratings": {picture: marks}}))
        return str(tmp_path / name)

    command = ["evaluate", "--out", str(tmp_path), "--ratings"]
    assert main([*command, export("a", "x", 9), export("b", "x", 2), export("c", "y", 4)]) == 0
    assert "| average | 2 | 3.0 (1.0 to 10.0) | 1.0 |" in capsys.readouterr().out
    assert main([*command, export("d", "x", 11)]) == 2
    assert main([*command, export("e", "x", 5, "another")]) == 2
    assert main([*command, export("f", "x", True)]) == 2
    (tmp_path / "results.json").write_text("")
    assert main([*command, export("g", "x", 5)]) == 2
    assert "results.json is damaged" in capsys.readouterr().err


def test_on_an_unmeasured_model_averaging_is_tried_at_several_guidances():
    methods = [parse_method(name, ModelCard()) for name in default_methods(ModelCard())]
    assert len({m.settings.cfg for m in methods if m.settings.steps == 30}) == 3
    assert len({method.settings for method in methods}) == len(methods) == 13


def test_a_few_successes_in_a_row_prove_little():
    low = 6 / (6 + 2.571**2)
    expected = {"mean": 1, "low": low, "high": 1}
    assert interval([True] * 6, range(6)) == pytest.approx(expected, abs=1e-3)


def test_two_pairs_that_agree_by_chance_prove_little():
    rate = interval([True, False, False] * 2, "aaabbb")
    assert rate["low"] < 0.05 < 0.9 < rate["high"]
    marks = interval([4, 6, 6, 4], "aabb", (1, 10))
    assert marks == {"mean": 5, "low": 1, "high": 10}


def test_independent_values_get_students_interval():
    reach = 2.776 * np.std(range(5), ddof=1) / 5**0.5
    expected = {"mean": 2, "low": 2 - reach, "high": 2 + reach}
    assert interval(range(5), range(5)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("pairs", [2, 3, 5, 40])
def test_intervals_hold_the_truth_95_times_in_100(pairs):
    random, groups = np.random.default_rng(0), np.repeat(range(pairs), 8)
    held = []
    for _ in range(500):
        chances = random.beta(1, 2, pairs)[groups]
        successes = (random.random(len(groups)) < chances).tolist()
        scores = random.normal(1 / 3, 1, pairs)[groups] + random.normal(0, 1, len(groups))
        found = interval(successes, groups), interval(scores, groups)
        held.append([each["low"] <= 1 / 3 <= each["high"] for each in found])
    assert np.mean(held, 0).min() >= 0.93


def test_intervals_widen_when_a_pairs_pictures_succeed_together():
    values = [1] * 40 + [0] * 40
    apart, together = interval(values, range(80)), interval(values, [n // 8 for n in range(80)])
    assert apart["mean"] == together["mean"] == 0.5
    assert apart["high"] - apart["low"] == pytest.approx(2 * 1.96 * 0.5 / 80**0.5, rel=0.15)
    assert together["high"] - together["low"] > 2 * (apart["high"] - apart["low"])
