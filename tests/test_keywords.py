import pytest

from anagram_core import AnagramError
from anagram_core.s2co.keywords import keyword_flags

VOCABULARY = {
    "a": [1],
    "red": [2],
    "sailboat": [3, 4],
    "boat": [4],
    "café": [5],
    "q": [6],
    "z": [7],
}


def tokenize(text):
    return [token for word in text.lower().split() for token in VOCABULARY[word]]


def flagged(prompt, keywords, tokens=None):
    flags = keyword_flags(prompt, keywords, tokens or [None, *tokenize(prompt), None], tokenize)
    return [at for at, flag in enumerate(flags) if flag]


def test_without_keywords_every_token_of_every_word_counts():
    assert flagged("a red sailboat", "") == [1, 2, 3, 4]


def test_a_word_of_two_tokens_has_both_flagged():
    assert flagged("a sailboat red", "Sailboat") == [2, 3]


def test_several_keywords_and_every_occurrence():
    assert flagged("a red café a red boat", "red, café") == [2, 3, 5]


def test_a_keyword_may_straddle_two_chunks():
    assert flagged("a sailboat", "sailboat", [None, 1, 3, None, None, 4, None]) == [2, 5]


@pytest.mark.parametrize("keyword", ["café", "boat", "red a", "?"])
def test_a_keyword_must_be_whole_words_of_the_prompt(keyword):
    with pytest.raises(AnagramError, match="is not in the prompt"):
        keyword_flags("a red sailboat", keyword, [1, 2, 3, 4], tokenize)


@pytest.mark.parametrize(
    ("prompt", "keywords", "marked"),
    [
        ("a Duck", "duck", "Duck"),
        ("a quiz", "quiz", "quiz"),
        ("a jack-o'-lantern!", "jack o lantern", "jack-o'-lantern"),
        ("a (red:1.3) duck, 1 3", "3", "3"),
        ("un cafe\u0301 noir", "café", "cafe\u0301"),
        ("жёлтая Утка плывёт", "утка", "Утка"),
        ("一只鸭子在水里", "鸭子，水", "鸭子水"),
        ("오리가 헤엄친다", "오리", "오리"),
        ("पीली बतख़ तैरती", "पीली", "पीली"),
        ("🦆 at sea", "", "🦆 at sea"),
    ],
)
def test_keywords_are_found_in_any_script_and_inside_a_template(prompt, keywords, marked):
    def letters(text):
        return [ord(letter) for letter in f"<user>{text}</user>"]

    tokens = letters(prompt)
    flags = keyword_flags(prompt, keywords, tokens, letters)
    assert "".join(chr(token) for token, flag in zip(tokens, flags, strict=True) if flag) == marked


def test_a_prompt_past_the_limit_is_refused():
    with pytest.raises(AnagramError, match="Shorten it to 10000"):
        flagged("a " * 5001, "a")


def test_a_long_prompt_is_not_cut_off(pocket):
    text = pocket.encode("a very " * 20 + "duck", "duck")
    assert text.tokens == 48
    assert text.keywords.flatten().nonzero().tolist() == [[45]]
