"""Stock nodes that join or limit prompts lose nothing that ours have set."""

import pytest
import torch

from benchmarks.host import HostError
from tests.host.graphs import (
    POCKET,
    captured,
    empty,
    error,
    guided,
    guider,
    in_view,
    ksampler,
    maps,
    node,
    prompt,
    sampler,
    stock_prompt,
)

DUCK, CAT, STYLE = prompt("a duck"), prompt("a cat"), stock_prompt("blurry")
WIDE = empty(128, 64)


def combined(first, second):
    return node("ConditioningCombine", conditioning_1=first, conditioning_2=second)


def concatenated(first, second):
    return node("ConditioningConcat", conditioning_to=first, conditioning_from=second)


def in_area(conditioning, x):
    return node("ConditioningSetArea", conditioning=conditioning, width=64, height=64, x=x)


def in_steps(conditioning, start, end):
    return node("ConditioningSetTimestepRange", conditioning=conditioning, start=start, end=end)


def guiding(latent=None, **inputs):
    return guided(guider(fusion="attention", **inputs), latent)


both_joins = pytest.mark.parametrize("joined", [combined, concatenated])
both_samplers = pytest.mark.parametrize("paint", [sampler, guiding])
SETTERS = {
    "weight": lambda each: node("AnagramSetWeight", conditioning=each, weight=3.0),
    "view": lambda each: in_view(each, "rotate_90"),
    "negative": lambda each: node(
        "AnagramSetNegative", conditioning=each, negative=prompt("a key")
    ),
    "picture": lambda each: node(
        "AnagramSetPicture", conditioning=each, image=node("EmptyImage", width=64, height=64)
    ),
}


@both_samplers
@both_joins
@pytest.mark.parametrize("what", SETTERS)
def test_a_setting_counts_on_either_input(run, paint, joined, what):
    given = SETTERS[what]
    prompts = joined(DUCK, given(CAT)), joined(given(DUCK), CAT), given(joined(DUCK, CAT))
    *found, unset = run(*(paint(prompt_1=p, vae=POCKET[2]) for p in (*prompts, joined(DUCK, CAT))))
    assert all(torch.equal(each, found[0]) for each in found)
    assert error(found[0], unset) > 0.01


@both_joins
def test_a_later_setting_settles_a_conflict(run, joined):
    torn = joined(in_view(DUCK, "rotate_90"), in_view(CAT, "rotate_180"))
    with pytest.raises(HostError, match=r"different views.*Put one Anagram Set View after"):
        run(sampler(prompt_2=torn))
    settled = (sampler(prompt_2=in_view(p, "rotate_90")) for p in (torn, joined(DUCK, CAT)))
    assert torch.equal(*run(*settled))


@both_samplers
@both_joins
def test_keywords_count_on_the_second_input(run, paint, joined):
    subjects = prompt("a red duck", "duck"), prompt("a red duck", "red")
    last = [paint(prompt_1=joined(STYLE, subject)) for subject in subjects]
    assert error(*run(*last)) > 1e-3
    assert error(*run(last[0], paint(prompt_1=joined(subjects[0], STYLE)))) < 1e-3


def test_a_stock_sampler_reads_our_concatenated_prompts_as_its_own(run):
    stock = concatenated(stock_prompt("a duck"), stock_prompt("a cat"))
    ours = concatenated(DUCK, in_view(CAT, "rotate_90"))
    assert torch.equal(*run(ksampler(positive=ours), ksampler(positive=stock)))


@both_samplers
@pytest.mark.parametrize(
    "positive, negative",
    [
        (DUCK, combined(CAT, prompt("a key"))),
        (combined(in_area(DUCK, 0), in_area(CAT, 64)), STYLE),
        (combined(in_steps(DUCK, 0.0, 0.3), in_steps(CAT, 0.3, 1.0)), STYLE),
        (DUCK, combined(in_area(STYLE, 0), in_area(CAT, 64))),
    ],
    ids=["two negatives", "areas", "steps", "negative areas"],
)
def test_every_entry_takes_part(run, paint, positive, negative):
    def swapped(each):
        first, second = each.inputs.get("conditioning_1"), each.inputs.get("conditioning_2")
        return combined(second, first) if first else each

    def last_changed(each):
        second = each.inputs.get("conditioning_2")
        if second and "conditioning" in second.inputs:
            return each.changed(conditioning_2=second.changed(conditioning=prompt("a boat")))
        return each.changed(conditioning_2=prompt("a boat")) if second else each

    def painted(change, **inputs):
        return paint(prompt_1=change(positive), negative=change(negative), latent=WIDE, **inputs)

    assert error(*run(painted(lambda each: each), painted(last_changed))) > 0.01
    plain = {"preset": "average", "optimizer": None, "cfg": 2.0} if paint is sampler else {}
    assert error(*run(painted(lambda each: each, **plain), painted(swapped, **plain))) < 1e-3


def test_areas_grow_with_the_picture(run):
    def upscaled(left, right):
        tiles = combined(left, right)
        latent = sampler(prompt_1=tiles, negative=tiles, latent=WIDE)
        return node("AnagramUpscale", model=POCKET, vae=POCKET[2], latent=latent, scale=1.5)

    halves = (
        node("ConditioningSetAreaPercentage", conditioning=each, width=0.5, height=1.0, x=x)
        for each, x in ((DUCK, 0.0), (CAT, 0.5))
    )
    assert torch.equal(*run(upscaled(in_area(DUCK, 0), in_area(CAT, 64)), upscaled(*halves)))


def test_an_area_s_attention_lies_in_that_area(run):
    tiles = combined(in_area(CAT, 0), in_area(prompt("a duck", "duck"), 64))
    found = run(maps(sampler(model=captured(POCKET), prompt_1=tiles, latent=WIDE))[1])[0]
    assert found[:, :48].max() == 0 < found[:, 64:].max()


@both_samplers
@pytest.mark.parametrize(
    "inputs, message",
    [
        ({"prompt_1": in_area(DUCK, 0)}, "A prompt is limited.*step 1"),
        ({"prompt_1": in_steps(DUCK, 0.0, 0.3)}, "A prompt is limited.*step 2"),
        ({"negative": in_area(CAT, 0)}, "A negative prompt is limited"),
    ],
)
def test_a_gap_is_refused(run, paint, inputs, message):
    with pytest.raises(HostError, match=message):
        run(paint(latent=WIDE, **inputs))


@pytest.mark.parametrize("encode", [prompt, stock_prompt])
def test_only_a_positive_prompt_must_name_a_subject(run, encode):
    negative = encode("text, watermark")
    assert error(*run(sampler(negative=negative), sampler())) > 0.01
    run(guiding(negative=negative), ksampler(negative=negative))
    run(sampler(prompt_1=combined(encode("a lovely day"), DUCK)))
    unknown = encode("a giraffe")
    for graph in (
        sampler(prompt_1=unknown),
        guiding(prompt_1=unknown, cfg=1.0),
        ksampler(positive=unknown),
    ):
        with pytest.raises(HostError, match=r"no subject in 'a giraffe'.*It draws: .*duck"):
            run(graph)
