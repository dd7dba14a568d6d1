"""Writes a fresh caption for each picture, as tokens, on the training device."""

import torch
from torch import Tensor

from training import vocabulary
from training.vocabulary import CONTEXT_LENGTH, END, START, UNKNOWN, WORD_IDS

ABSENT = -1


class PhraseTable:
    """Groups of interchangeable phrases, as token ids padded with ABSENT."""

    def __init__(self, groups: list[list[str]], device: torch.device) -> None:
        width = max(len(phrase.split()) for group in groups for phrase in group)
        table = torch.full((len(groups), max(map(len, groups)), width), ABSENT)
        for row, group in enumerate(groups):
            for column, phrase in enumerate(group):
                ids = [WORD_IDS[word] for word in phrase.split()]
                table[row, column, : len(ids)] = torch.tensor(ids)
        self.table = table.to(device)
        self.sizes = torch.tensor([len(group) for group in groups], device=device)

    def pick(self, present: Tensor, groups: Tensor | None = None) -> Tensor:
        groups = torch.zeros_like(present, dtype=torch.long) if groups is None else groups
        choice = torch.randint_like(groups, 1 << 20) % self.sizes[groups]
        return self.table[groups, choice].masked_fill(~present[:, None], ABSENT)


class Captioner:
    def __init__(self, device: torch.device) -> None:
        # A subject's own name is the commonest way to ask for it.
        names = [[phrases[0]] * len(phrases) + phrases for phrases in vocabulary.PHRASES.values()]
        self.subjects = PhraseTable(names, device)
        self.inks = PhraseTable([[ink] for ink in vocabulary.INKS], device)
        self.kinds = PhraseTable(vocabulary.KIND_PHRASES, device)
        self.gray = PhraseTable([vocabulary.GRAY_PHRASES], device)
        self.blurry = PhraseTable([vocabulary.BLUR_PHRASES], device)
        self.dark = PhraseTable([vocabulary.DARK_PHRASES], device)
        self.articles = PhraseTable([vocabulary.ARTICLES], device)
        self.openings = PhraseTable([vocabulary.OPENINGS], device)
        noise = [*vocabulary.FILLERS, *[UNKNOWN] * 10, "with a", f"in the {UNKNOWN}"]
        noise += [f", {UNKNOWN}", f"{UNKNOWN} {UNKNOWN}", f"a {UNKNOWN} of", f"on a {UNKNOWN}"]
        self.noise = PhraseTable([noise], device)

    def write(self, traits: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens for pictures with these traits, and a mask of the tokens that name the subject."""
        subject, kind, ink, gray, blurry, dark = traits.unbind(1)

        def chance(probability: float) -> Tensor:
            return torch.rand(len(traits), device=traits.device) < probability

        # The rare looks are always named, so that they never appear unasked.
        adjectives = torch.cat(
            [
                self.blurry.pick(blurry > 0),
                self.gray.pick(gray > 0),
                self.inks.pick((ink >= 0) & chance(0.35), ink.clamp(min=0)),
                self.kinds.pick((gray == 0) & chance(0.3), kind),
            ],
            dim=1,
        )
        adjectives = torch.where(chance(0.3)[:, None], adjectives.flip(1), adjectives)
        trailing, wordy = chance(0.25)[:, None], chance(0.4)
        before = [
            self.noise.pick(wordy & chance(0.3)),
            self.openings.pick(chance(0.35)),
            self.articles.pick(chance(0.7)),
            adjectives.masked_fill(trailing, ABSENT),
            self.noise.pick(wordy & chance(0.3))[:, :1],
        ]
        name = self.subjects.pick(chance(1), subject)
        after = [
            self.noise.pick(wordy & chance(0.5))[:, :1],
            adjectives.masked_fill(~trailing, ABSENT),
            self.dark.pick(dark > 0),
            *(self.noise.pick(wordy & chance(0.4)) for _ in range(4)),
        ]
        words = torch.cat([*before, name, *after], dim=1)
        order = (words == ABSENT).int().argsort(dim=1, stable=True)[:, : CONTEXT_LENGTH - 2]
        words = words.gather(1, order)
        first = sum(part.shape[1] for part in before)
        is_name = (order >= first) & (order < first + name.shape[1]) & (words != ABSENT)

        edge = torch.ones_like(words[:, :1])
        words = words.masked_fill(words == ABSENT, WORD_IDS[END])
        tokens = torch.cat([edge * WORD_IDS[START], words, edge * WORD_IDS[END]], dim=1)
        return tokens, torch.cat([edge < 0, is_name, edge < 0], dim=1)


def plain_traits(subjects: Tensor) -> Tensor:
    """Traits that ask for a subject in any kind and ink, and for none of the rare looks."""
    kinds = torch.randint_like(subjects, len(vocabulary.KINDS))
    kinds = torch.where(subjects < len(vocabulary.THINGS), kinds, kinds % 2)
    inks = torch.randint_like(subjects, len(vocabulary.INKS))
    inks = inks.masked_fill(kinds == vocabulary.KINDS.index("colorful"), -1)
    return torch.stack([subjects, kinds, inks, *[torch.zeros_like(subjects)] * 3], dim=1)


def empty_tokens(tokens: Tensor) -> Tensor:
    """The empty prompt, for each row."""
    return torch.cat([tokens[:, :1], torch.full_like(tokens[:, 1:], WORD_IDS[END])], dim=1)
