"""Score the pocket model's anagrams before and after upscaling, in all views and in one.

python -m benchmarks.upscaling [--pairs 40]
"""

import argparse
from dataclasses import replace

from anagram_core import Judge, View, load_model
from anagram_core.card import AUTO
from anagram_core.evaluation.pairs import read_pairs
from anagram_core.evaluation.summary import interval
from anagram_core.painting import Brief, paint, upscaled
from anagram_core.sources import JUDGE
from anagram_core.upscaling import DENOISE

VIEWS = View(), View.parse("flip_vertical")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=40)
    pairs = read_pairs("pocket-test")[: parser.parse_args().pairs]
    model = load_model()
    judge, settings = Judge(JUDGE, model.device), model.card.settings(AUTO)
    worst: dict[str, list[float]] = {"before": [], "all views": [], "one view": []}
    for seed, pair in enumerate(pairs):
        brief = Brief([pair], VIEWS, [model.encode(prompt) for prompt in pair], settings)
        alone = replace(brief, views=VIEWS[:1], texts=brief.texts[:1])
        (small,) = paint(model, brief, [seed])
        large = [upscaled(model, b, small, (256, 256), DENOISE.default) for b in (brief, alone)]
        captions = [model.card.caption.format(prompt) for prompt in pair]
        for scores, painting in zip(worst.values(), [small, *large], strict=True):
            scores.append(judge.score(painting.pixels[None] / 255, VIEWS, captions)[0][0].a_min)
    for name, scores in worst.items():
        gains = [ours - theirs for ours, theirs in zip(worst["all views"], scores, strict=True)]
        gain = "{mean:+.4f} ({low:+.4f} to {high:+.4f})".format(**interval(gains, pairs))
        print(f"{name}: A_min {sum(scores) / len(scores):.4f}; all views are better by {gain}")


if __name__ == "__main__":
    main()
