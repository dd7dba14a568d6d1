"""Keywords are found by token, with SDXL's real tokenizer, and stock conditioning works too."""

import pytest
import torch

from tests.host.graphs import SDXL, error, in_view, node, optimizer, prompt, sampler, stock_prompt

LONG = "very " * 80 + "old duck"


@pytest.mark.parametrize(
    ("text", "keywords", "positions"),
    [
        ("a photo of a duck", "duck", [5]),
        ("a photo of a duck", "", [1, 2, 3, 4, 5]),
        ("a (red:1.3) ((Duck)), swimming", "duck", [3]),
        ("a (red:1.3) duck", "red duck", [2, 3]),
        ("a duck and a duck", "duck", [2, 5]),
        ("a duck, a pond", "pond, duck", [2, 5]),
        ("an axolotl swims", "axolotl", [2, 3, 4, 5]),
        ("un café", "café", [2]),
        (LONG, "duck", [84]),
        ("un (CAFÉ:1.2) noir", "café", [2]),
        ("a duck \\(bird\\)", "bird", [4]),
    ],
)
def test_keywords_are_found_and_the_encoding_is_the_stock_one(run, text, keywords, positions):
    ours, stock = run(prompt(text, keywords, SDXL), stock_prompt(text, SDXL))
    assert ours["anagram_keywords"].nonzero().flatten().tolist() == positions
    assert len(ours["anagram_keywords"]) == ours["embedding"].shape[1]
    assert all(torch.equal(ours[name], stock[name]) for name in ("embedding", "pooled_output"))


@pytest.mark.parametrize(
    ("text", "keywords"),
    [("жёлтая утка плывёт", "утка"), ("一只鸭子在水里", "鸭子"), ("🦆 🌊", "")],
)
def test_prompts_in_other_scripts_make_pictures(run, text, keywords):
    foreign = prompt(text, keywords, SDXL)
    some, every = (run(p)["anagram_keywords"].sum() for p in (foreign, prompt(text, "", SDXL)))
    assert 0 < some < every if keywords else some > 0
    assert error(*run(sampler(SDXL, prompt_1=foreign), sampler(SDXL))) > 0.01


@pytest.mark.parametrize(
    ("family", "length", "duck", "words"),
    [
        ("sd3", 154, [3, 80], [1, 2, 3, 78, 79, 80]),  # CLIP's tokens, then T5's
        ("sd3_without_t5", 77, [3], [1, 2, 3]),
        ("flux", 256, [3], [1, 2, 3]),  # T5 starts with a token for the space before "a"
        ("qwen_image", 8, [2], [0, 1, 2]),  # the chat template's end follows
    ],
)
def test_keywords_line_up_with_each_family_s_embedding(run, family, length, duck, words):
    clip = node("TestFamilyClip", family=family)
    for keywords, positions in ("Duck", duck), ("", words):
        found = run(node("AnagramTextEncode", clip=clip, text="a red duck", keywords=keywords))
        assert found["embedding"].shape[1] == len(found["anagram_keywords"]) == length
        assert found["anagram_keywords"].nonzero().flatten().tolist() == positions


def test_keywords_steer_the_picture(run):
    one, other = (sampler(prompt_1=prompt("a red duck", word)) for word in ("red", "duck"))
    assert not torch.equal(*run(one, other))


def test_stock_conditioning_gives_what_ours_does_where_keywords_play_no_part(run):
    ours = sampler(SDXL, preset="average", optimizer=None)
    stock = {
        "prompt_1": stock_prompt("a duck", SDXL),
        "prompt_2": in_view(stock_prompt("a rabbit", SDXL), "flip_vertical"),
    }
    assert torch.equal(*run(ours.changed(**stock), ours))
    assert run(sampler(SDXL, **stock)).isfinite().all()


@pytest.mark.parametrize("negative", [None, "blurry", LONG * 2])
def test_prompts_of_unlike_length_give_one_picture_on_both_routes(run, negative):
    fast = sampler(
        SDXL,
        prompt_1=prompt(LONG, "duck", SDXL),
        negative=negative and stock_prompt(negative, SDXL),
    )
    observed = fast.changed(model=node("TestPatch", model=SDXL, kind="idle"))
    assert error(*run(observed, fast)) < 1e-3


def test_a_prompt_joined_to_itself_gives_the_same_picture(run):
    duck = stock_prompt("a duck", SDXL)
    combined = node("ConditioningCombine", conditioning_1=duck, conditioning_2=duck)
    doubled = node("ConditioningConcat", conditioning_to=duck, conditioning_from=duck)
    alone = sampler(SDXL, prompt_1=duck)
    assert error(*run(alone.changed(prompt_1=combined), alone)) < 1e-3
    # The null is as long as the prompts, and a longer one takes shorter steps.
    alone = alone.changed(optimizer=optimizer(null_rate=0.0))
    assert error(*run(alone.changed(prompt_1=doubled), alone)) < 1e-3


def test_a_prompt_for_an_area_takes_part(run):
    moon = node("ConditioningSetArea", conditioning=stock_prompt("a moon", SDXL))
    duck = prompt("a duck", loader=SDXL)
    both = node("ConditioningCombine", conditioning_1=moon, conditioning_2=duck)
    assert error(*run(sampler(SDXL, prompt_1=both), sampler(SDXL))) > 0.01
