"""Finding a prompt's keywords among its tokens."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from .errors import AnagramError


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold())


def find_runs(items: Sequence[object], run: Sequence[object]) -> list[int]:
    """Every position at which `run` starts in `items`."""
    return [at for at in range(len(items)) if run and list(items[at : at + len(run)]) == list(run)]


def check_prompt(prompt: str, keywords: str = "") -> None:
    """Refuse what can be refused without a tokenizer."""
    if not prompt.strip():
        raise AnagramError("A prompt is empty. Say what its view should show, such as 'a duck'.")
    for keyword in _split(keywords):
        if not set(words_of(keyword)) <= set(words_of(prompt)):
            raise _not_found(keyword, prompt)


def keyword_flags(
    prompt: str, keywords: str, tokens: Sequence[int | None], tokenize: Callable[[str], list[int]]
) -> list[bool]:
    """Flag the tokens of the comma-separated `keywords`, or of every word if there are none.

    `tokens` is the prompt as the encoder sees it, with None for start, end and padding.
    """
    check_prompt(prompt, keywords)
    positions = [at for at, token in enumerate(tokens) if token is not None]
    chosen: set[int] = set()
    for keyword in _split(keywords):
        run = tokenize(keyword)
        starts = find_runs([tokens[at] for at in positions], run)
        if not starts:
            raise _not_found(keyword, prompt)
        chosen.update(at for start in starts for at in positions[start : start + len(run)])
    return [at in (chosen or positions) for at in range(len(tokens))]


def _split(keywords: str) -> list[str]:
    return [keyword.strip() for keyword in re.split(r"[,\n]", keywords) if keyword.strip()]


def _not_found(keyword: str, prompt: str) -> AnagramError:
    return AnagramError(
        f"The keyword {keyword!r} is not in the prompt {prompt!r}. Use whole words of the prompt, "
        "separated by commas, or leave the keywords empty to use every word."
    )
