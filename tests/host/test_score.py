import shutil

import pytest
import torch

from anagram_core import Judge, View
from anagram_core.models.sources import POCKET
from benchmarks.host import HostError
from tests.host.graphs import decoded, empty, node, sampler, stock_prompt

BATCH = sampler(latent=empty(batch=4), preset="average", optimizer=None)
VIEWS = [View(), View.parse("flip_vertical")]


def scored(latent=BATCH, judge="pocket", output=0, **inputs):
    judge, picture = node("AnagramJudgeLoader", judge=judge), decoded(latent)[output]
    return node("AnagramScore", judge=judge, picture=picture, latent=latent, **inputs)


def test_pick_best_keeps_the_judges_favourites_in_order(run):
    best = node("AnagramPickBest", scores=scored(), keep=2)
    pictures, kept, views, again, report = run(
        decoded(BATCH), best, best[1], decoded(best[2]), best[3]
    )
    verdicts = Judge("pocket").score(pictures.movedim(-1, 1), VIEWS, ["a duck", "a rabbit"])
    order = sorted(range(4), key=lambda at: -verdicts[at][1])[:2]
    assert torch.equal(kept, pictures[order])
    assert torch.equal(views[1::2], kept.flip(1))
    torch.testing.assert_close(again, kept, atol=1e-4, rtol=0)
    assert report.startswith(f"picture {order[0] + 1}: {verdicts[order[0]][0]}, side by side")


def test_a_judge_loads_from_the_model_folder(host, run):
    shutil.copytree(POCKET / "judge", host.base / "models" / "anagram_judges" / "mine")
    mine, pocket = run(scored(judge="mine")[1], scored()[1])
    assert mine == pocket
    assert mine.count("A_min") == 4


def test_with_the_stock_encoder_the_words_must_be_typed(run):
    latent = BATCH.changed(prompt_1=stock_prompt("a duck"))
    with pytest.raises(HostError, match="Type each view's prompt"):
        run(scored(latent)[1])
    assert "A_min" in run(scored(latent, prompts="a duck\r\n\r\na rabbit\n")[1])


def test_views_in_place_of_the_picture_are_refused(run):
    with pytest.raises(HostError, match="not its views"):
        run(scored(output=1)[1])
