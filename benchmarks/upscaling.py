"""Score the pocket model's anagrams before and after upscaling, in all views and in one.

python -m benchmarks.upscaling [--pairs 40]
"""

import argparse
from dataclasses import replace

from torch import Tensor

from anagram_core import Judge, View, load_model
from anagram_core.evaluation.pairs import read_pairs
from anagram_core.evaluation.summary import interval
from anagram_core.models.card import AUTO
from anagram_core.models.sources import JUDGE
from anagram_core.s2co.job import Job, Prompt
from anagram_core.s2co.pipeline import paint
from anagram_core.settings import UPSCALE_DENOISE

VIEWS = View(), View.parse("flip_vertical")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=40)
    pairs = read_pairs("pocket-test")[: parser.parse_args().pairs]
    model = load_model()
    judge, settings = Judge(JUDGE, model.device), model.card.settings(AUTO)
    worst: dict[str, list[float]] = {"before": [], "all views": [], "one view": []}

    def painted(job: Job) -> Tensor:
        (result,) = paint(job, model.denoiser, model.vae)
        return result.pictures(model.vae)

    for seed, pair in enumerate(pairs):
        prompts = [Prompt(view, model.encode(text)) for view, text in zip(VIEWS, pair, strict=True)]
        job = Job(prompts, settings, model.size(None), [seed])
        small = painted(job)
        larger = job.upscaled(small, [seed], 2, UPSCALE_DENOISE.default)
        alone = replace(larger, prompts=[prompts[0], prompts[1]._replace(weight=0)])
        captions = [model.card.caption.format(prompt) for prompt in pair]
        for scores, picture in zip(
            worst.values(), [small, painted(larger), painted(alone)], strict=True
        ):
            scores.append(judge.score(picture, VIEWS, captions)[0][0].a_min)
    for name, scores in worst.items():
        gains = [ours - theirs for ours, theirs in zip(worst["all views"], scores, strict=True)]
        gain = "{mean:+.4f} ({low:+.4f} to {high:+.4f})".format(**interval(gains, pairs))
        print(f"{name}: A_min {sum(scores) / len(scores):.4f}; all views are better by {gain}")


if __name__ == "__main__":
    main()
