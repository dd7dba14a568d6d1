"""Finding a prompt's keywords among its tokens."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from ..errors import AnagramError

MAX_PROMPT = 10_000  # characters
_MAX_PLACES = 32  # of all keywords together; later ones are left unmarked
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean do not set every word off with spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # accents, and Indic letters with their signs
_WORD = re.compile(rf"[{_UNSPACED}]\u3099?|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_WEIGHT = re.compile(r":\s*-?[\d.]+\s*\)")
_STAND_INS = "q", "z"  # two, as the words that they replace may begin or end like one

Place = list[re.Match[str]]  # a keyword's words, where they stand in a prompt
Tokenize = Callable[[str], Sequence[int]]


def words_of(text: str) -> list[str]:
    return [unicodedata.normalize("NFC", word[0]).casefold() for word in _find_words(text)]


def find_runs(items: Sequence[object], run: Sequence[object]) -> list[int]:
    """Every position at which `run` starts in `items`."""
    return [at for at in range(len(items)) if run and list(items[at : at + len(run)]) == list(run)]


def check_prompt(prompt: str, keywords: str = "") -> None:
    """Refuse what can be refused without a tokenizer."""
    if not prompt.strip("() \t\r\n"):
        raise AnagramError("A prompt is empty. Say what its view should show, such as 'a duck'.")
    if (length := max(len(prompt), len(keywords))) > MAX_PROMPT:
        raise AnagramError(f"A prompt has {length} characters. Shorten it to {MAX_PROMPT}.")
    _places(prompt, keywords)


def keyword_flags(
    prompt: str, keywords: str, tokens: Sequence[int | None], tokenize: Tokenize
) -> list[bool]:
    """Flag the tokens of the comma-separated `keywords`, or of every word if there are none.

    `tokens` is the prompt as the encoder sees it, with None for start, end and padding, which
    `tokenize` leaves out. A keyword's tokens are those that change when another word takes its
    place. That holds whatever a tokenizer makes of case and spaces, and inside a chat template.
    """
    check_prompt(prompt, keywords)
    positions = [at for at, token in enumerate(tokens) if token is not None]
    own = tokenize(prompt)
    rewordings = [
        [_replaced(prompt, place, word) for word in _STAND_INS]
        for place in _places(prompt, keywords)[:_MAX_PLACES]
    ]
    chosen: set[int] = set()
    for texts in rewordings or [list(_STAND_INS)]:
        others = [tokenize(text) for text in texts]
        before = min(_shared_start(own, other) for other in others)
        after = min(_shared_start(own[::-1], other[::-1]) for other in others)
        chosen.update(positions[before : len(own) - after])
    return [at in chosen for at in range(len(tokens))]


def _find_words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(_WEIGHT.sub(lambda weight: " " * len(weight[0]), text)))


def _places(prompt: str, keywords: str) -> list[Place]:
    found, words, places = _find_words(prompt), words_of(prompt), []
    for keyword in dict.fromkeys(filter(None, map(str.strip, re.split(r"[,，、\n]", keywords)))):
        run = words_of(keyword)
        if not (starts := find_runs(words, run)):
            raise AnagramError(
                f"The keyword {keyword!r} is not in the prompt {prompt!r}. Use whole words of the "
                "prompt, separated by commas, or leave the keywords empty to use every word."
            )
        places += [found[start : start + len(run)] for start in starts]
    return places


def _replaced(prompt: str, place: Place, stand_in: str) -> str:
    for word in reversed(place):
        prompt = prompt[: word.start()] + stand_in + prompt[word.end() :]
    return prompt


def _shared_start(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
