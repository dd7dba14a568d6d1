"""An evaluation's report in a browser, opened from its file as a rater opens it."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from anagram_core.cli import main
from anagram_core.evaluation.ratings import QUESTIONS, sum_up

SAVED = Path(__file__).parents[1] / "saved" / "0.1.0" / "evaluation"
RELEASED = json.loads((SAVED / "ratings.json").read_bytes())
METHODS = "average", "match:drafts=2"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(SAVED, tmp_path / "evaluation")


@pytest.fixture
def report(browser, out):
    """Writes the report of some methods, and opens it in a new tab of one browser."""
    faults = []

    def opened(*methods, at="#rate"):
        command = f"evaluate --limit 2 --seeds 1 --views flip_vertical --judge pocket --out {out}"
        command += " --ghost-samples 4"
        assert main([*command.split(), "--methods", *(methods or METHODS)]) == 0
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.name))
        page.goto((out / "report.html").as_uri() + at)
        return page

    opened.faults = faults
    with browser.new_context() as context:
        yield opened
    assert not faults


def rate(page, mark):
    for name in QUESTIONS:
        page.check(f"[name={name}][value='{mark}']")
    page.click("#save")


def export(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return path


def ratings_in(path):
    return json.loads(path.read_bytes())["ratings"]


def harmonies(path):
    return sorted(marks["harmony"] for marks in ratings_in(path).values())


def counts(out, *exports):
    return {method: row["count"] for method, row in sum_up(out / "results.json", exports).items()}


def test_two_tabs_keep_each_others_ratings(report, out):
    tabs = report(), report()
    for done in range(4):
        expect(tabs[done % 2].locator("#progress")).to_have_text(f"{done} of 4 rated.")
        rate(tabs[done % 2], done + 1)
    expect(tabs[0].locator("#marks")).to_be_hidden()
    exports = [export(tab, out / f"{n}.json") for n, tab in enumerate(tabs)]
    assert harmonies(exports[0]) == harmonies(exports[1]) == [1, 2, 3, 4]
    assert counts(out, *exports) == dict.fromkeys(METHODS, 2)


def test_adding_a_method_keeps_the_rater_and_the_ratings(report, out):
    page = report(METHODS[1])
    rate(page, 1)
    rate(page, 2)
    before = export(page, out / "before.json")
    page = report(*METHODS)
    expect(page.locator("#progress")).to_have_text("2 of 4 rated.")
    rate(page, 3)
    rate(page, 4)
    assert counts(out, before, export(page, out / "after.json")) == dict.fromkeys(METHODS, 2)


def test_a_rating_is_corrected_whichever_export_is_named_last(report, out):
    page = report(METHODS[0])
    rate(page, 1)
    rate(page, 4)
    before = export(page, out / "before.json")
    page.reload()
    page.locator("#rated button", has_text="1 · 1 · 1").click()
    expect(page.locator("[name=harmony][value='1']")).to_be_checked()
    rate(page, 10)
    after = export(page, out / "after.json")
    assert harmonies(after) == [4, 10]
    assert sum_up(out / "results.json", [after, before])["average"]["harmony"]["mean"] == 7


def test_ratings_that_the_released_page_stored_open_whole_and_count_once(report, out):
    # That page began a new sheet, under a new name, whenever the report's first picture changed.
    pictures = list(RELEASED["ratings"])
    page, old_exports = report(), []
    for rater, own in (RELEASED["rater"], pictures[:3]), ("1-2", pictures[3:]):
        sheet = RELEASED | {"rater": rater, "ratings": {p: RELEASED["ratings"][p] for p in own}}
        stored = [f"anagram-ratings-{own[0]}", json.dumps(sheet)]
        page.evaluate("stored => localStorage.setItem(...stored)", stored)
        old_exports.append(out / f"{rater}.json")
        old_exports[-1].write_text(stored[1])
    page.reload()
    assert ratings_in(export(page, out / "same.json")) == RELEASED["ratings"]
    page.locator("#rated button", has_text="1 · 2 · 3").click()
    rate(page, 9)
    corrected = export(page, out / "corrected.json")
    assert harmonies(corrected) == [3, 5, 7, 9]
    results = out / "results.json"
    assert sum_up(results, [corrected, *old_exports]) == sum_up(results, [corrected])


def test_a_picture_that_two_methods_share_is_rated_once(report):
    expect(report("average", "average:steps=4").locator("#progress")).to_have_text("0 of 2 rated.")


def test_a_browser_that_cannot_store_says_so_and_keeps_the_marks(report, out):
    page = report()
    rate(page, 2)
    expect(page.locator("#trouble")).to_be_hidden()
    page.evaluate("""() => {
        for (let size = 2 ** 23; size >= 1; size /= 2) {
            try { localStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    rate(page, 5)
    expect(page.locator("#trouble")).to_be_visible()
    expect(page.locator("[name=harmony][value='5']")).to_be_checked()
    assert report.faults.pop() == "QuotaExceededError"
    assert harmonies(export(page, out / "full.json")) == [2]


@pytest.mark.parametrize("width", [320, 390, 1200])
def test_it_fits_the_screen(report, width):
    long = "average:steps=4,cfg=2.5,contrast=1.0,brightness=0.0,stepping=ancestral"
    page = report(*METHODS, long)
    page.set_viewport_size({"width": width, "height": 800})
    rate(page, 5)
    for name in "Rate blind", "Results":
        page.get_by_role("link", name=name).click()
        expect(page.locator("#rate-page")).to_be_visible(visible=name != "Results")
        if folder := os.environ.get("ANAGRAM_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"report-{width}-{name}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") == width
    label = page.locator("#chart text", has_text="seconds a picture")
    expect(label).to_be_visible()
    assert label.bounding_box()["height"] >= 12
