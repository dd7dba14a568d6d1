import shutil

import pytest
import torch
from PIL import Image

from anagram_core import Judge, View
from anagram_core.models.sources import POCKET
from benchmarks.host import HostError
from tests.host.graphs import (
    SDXL,
    batched,
    decoded,
    empty,
    from_batch,
    in_view,
    node,
    prompt,
    sampler,
    stock_prompt,
)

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


def test_pick_best_shows_which_pictures_won(run):
    best = node("AnagramPickBest", scores=scored(), keep=2)
    (file,) = run.shown(best)["images"]
    sheet = Image.open(run.host.base / "temp" / file["filename"])
    corners = [(at % 2 * sheet.width // 2 + 6, at // 2 * sheet.height // 2 + 6) for at in range(4)]
    framed = {at + 1 for at, xy in enumerate(corners) if sheet.getpixel(xy)[1] > 100}
    assert framed == {int(line.split()[1][:-1]) for line in run(best[3]).splitlines()}


def test_each_picture_of_a_mixed_batch_is_scored_and_kept_in_its_own_views(run):
    turned = BATCH.changed(latent=empty(), prompt_2=in_view(prompt("a cat"), "rotate_90"))
    parts = from_batch(BATCH, 2), turned
    pictures = node("ImageBatch", image1=decoded(parts[0]), image2=decoded(turned))
    together = scored(batched(*parts)).changed(picture=pictures)
    report, first, second = run(together[1], *(scored(part)[1] for part in parts))
    assert report == f"{first}\n{second.replace('picture 1', 'picture 2')}"
    assert first.split(":")[1] == run(scored()[1]).splitlines()[2].split(":")[1]
    best = node("AnagramPickBest", scores=together, keep=2)
    views, ranking, *own = run(best[1], best[3], *(decoded(part)[1] for part in parts))
    assert torch.equal(views, torch.cat(own if ranking.startswith("picture 1") else own[::-1]))


@pytest.mark.parametrize("blank", ["\n", " \r\n "])
def test_blank_prompts_mean_the_encoder_s(run, blank):
    assert run(scored(prompts=blank)[1]) == run(scored()[1])


def test_a_judge_loads_from_the_model_folder(host, run):
    shutil.copytree(POCKET / "judge", host.base / "models" / "anagram_judges" / "mine")
    mine, pocket = run(scored(judge="mine")[1], scored()[1])
    assert mine == pocket
    assert mine.count("A_min") == 4


def test_with_the_stock_encoder_the_words_must_be_typed(run):
    latent = sampler(SDXL, prompt_1=stock_prompt("a duck", SDXL))
    score = scored(latent).changed(picture=decoded(latent, SDXL))[1]
    with pytest.raises(HostError, match="Type each view's prompt"):
        run(score)
    assert "A_min" in run(score.changed(prompts="a duck\r\n\r\na rabbit\n"))


def test_views_in_place_of_the_picture_are_refused(run):
    with pytest.raises(HostError, match="not its views"):
        run(scored(output=1)[1])
