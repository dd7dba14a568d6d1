"""What can be set, its limits, and the presets. The defaults are the published recipe's."""

from dataclasses import dataclass, replace
from typing import Any

from .errors import AnagramError
from .options import Checked, Option, option, options_of

SEED = Option(0, "Picture n of a batch is made from seed + n, counting from 0.", 0, 2**64 - 1)
COUNT = Option(1, "How many pictures to make.", 1, 4096)
BEST_OF = Option(
    1, "Make this many for each picture, from seed * N on, and keep a judge's pick.", 1, 1024
)
WEIGHT = Option(1.0, "How much this view counts in the picture, against the others.", 0.01, 100)
STRENGTH = Option(
    0.8, "How closely a view follows your picture. At 1 its prompt has no effect.", 0, 1
)
SIDE = Option(512, "In pixels, a multiple of 8.", 32, 4096)
SCALE = Option(2.0, "How many times wider and higher the picture becomes.", 1, 8)
UPSCALE_DENOISE = Option(
    0.3, "How much is repainted. More adds detail, less keeps the views.", 0.01, 1
)


@dataclass(frozen=True)
class Optimizer(Checked):
    """Structure and semantic co-optimization."""

    iterations: int = option(5, "Gradient steps in each optimized step. 0 turns it off.", 0, 100)
    optimized_steps: int = option(2, "How many of the first sampling steps are optimized.", 0, 100)
    null_rate: float = option(0.1, "Step size for the null-text embeddings.", 0, 1000)
    latent_rate: float = option(0.01, "Step size for the latent.", 0, 1000)
    percentile: float = option(
        5.0, "The percentage of DCT frequencies, lowest first, on which views must agree.", 0, 100
    )
    low_pass: str = option(
        "2d",
        "One DCT cut on both axes, or one along the height and one along the width.",
        choices=("2d", "separable"),
    )
    structure_weight: float = option(1.0, "Weight of the loss that aligns the layouts.", 0, 1e9)
    semantic_weight: float = option(1.0, "Weight of the loss that boosts the keywords.", 0, 1e9)
    routing: str = option(
        "joint",
        "joint: both losses change the null text and the latent. "
        "split: the structure loss changes the null text, and the semantic loss the latent.",
        choices=("joint", "split"),
    )
    sum_layers: bool = option(False, "Sum the attention over layers, in place of averaging it.")
    backtrack: bool = option(False, "Undo a step that raises the loss, and try a shorter one.")
    step_rule: str = option(
        "fixed",
        "fixed: a step is the rate times the gradient. "
        "polyak: a rate of 1 aims at a loss of 0, whatever the model's scale.",
        choices=("fixed", "polyak"),
    )

    def iterations_at(self, step: int) -> int:
        return self.iterations if step < self.optimized_steps else 0


@dataclass(frozen=True)
class Settings(Checked):
    steps: int = option(4, "Sampling steps.", 1, 200)
    cfg: float = option(1.5, "Strength of classifier-free guidance. 1 is none.", 1, 30)
    guided_steps: int = option(200, "How many of the first steps are guided.", 0, 200)
    last_timestep: int = option(
        0, "Skip the steps below this timestep, which tend to erase one subject.", 0, 999
    )
    drafts: int = option(
        1, "Make this many quick drafts of each view, and start from those most alike.", 1, 256
    )
    independence: float = option(
        0.0, "How much of its own drawing each view keeps at first. More is paler.", 0, 1
    )
    fusion: str = option(
        "attention",
        "attention favours the view whose subject is at each place. mean averages the views.",
        choices=("attention", "mean"),
    )
    scaled_start: bool = option(False, "Scale the starting noise to the first noise level.")
    pooled: bool = option(False, "Give SDXL the pooled text embedding, in place of zeros.")
    null: str = option(
        "zeros",
        "What guidance steers away from, when there is no negative prompt.",
        choices=("zeros", "empty_prompt"),
    )
    contrast: float = option(1.5, "Contrast of the finished picture. 1 leaves it.", 0.1, 4)
    brightness: float = option(-0.1, "Added to the finished picture, where white is 1.", -1, 1)
    denoise: float = option(1.0, "How much of the starting picture is repainted.", 0.01, 1)
    first_timestep: int = option(999, "Lower it only for some one-step models.", 0, 999)
    stepping: str = option(
        "ancestral",
        "How much noise is new at each step: some (Turbo), none (Lightning, Hyper), "
        "or all (LCM, DMD2).",
        choices=("ancestral", "euler", "renoise"),
    )
    route: str = option(
        "auto",
        "pixels: blend even flips and turns as pixels, which is slower but avoids grid artifacts. "
        "auto does so for all other views.",
        choices=("auto", "pixels"),
    )
    detail: float = option(
        0.4, "When blending as pixels: how strongly to keep detail that only one view has.", 0, 1
    )
    optimizer: Optimizer = Optimizer()

    @property
    def scales_start(self) -> bool:
        """An unscaled start needs the fresh noise of a long ancestral step to make up for it."""
        return self.scaled_start or self.stepping != "ancestral" or self.first_timestep < 999

    @property
    def optimizes(self) -> bool:
        return self.optimizer.iterations_at(0) > 0

    def changed(self, **changes: Any) -> "Settings":
        """A copy with other values for its own options, or for its optimizer's."""
        own, optimizer = dict(options_of(Settings)), dict(options_of(Optimizer))
        if unknown := changes.keys() - own.keys() - optimizer.keys():
            raise AnagramError(
                f"There is no setting {min(unknown)!r}. Use: {', '.join([*own, *optimizer])}."
            )
        return replace(
            self,
            optimizer=replace(self.optimizer, **{k: changes[k] for k in changes if k not in own}),
            **{name: changes[name] for name in changes if name in own},
        )


_AVERAGE = Settings().changed(
    fusion="mean",
    scaled_start=True,
    pooled=True,
    contrast=1.0,
    brightness=0.0,
    iterations=0,
    backtrack=True,
    detail=0.0,
)
PRESETS = {
    "published": Settings(),
    "paper": Settings().changed(
        null="empty_prompt", low_pass="separable", routing="split", sum_layers=True, backtrack=True
    ),
    "average": _AVERAGE,
    "fast": Settings().changed(
        step_rule="polyak",
        iterations=1,
        null_rate=0.5,
        latent_rate=1.0,
        backtrack=True,
        guided_steps=2,
    ),
    "match": _AVERAGE.changed(
        drafts=38,
        independence=0.4,
        last_timestep=499,
        cfg=2.5,
        guided_steps=2,
        contrast=1.25,
        detail=Settings.detail,
    ),
}


def preset_named(name: str) -> Settings:
    if name not in PRESETS:
        raise AnagramError(f"There is no preset {name!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[name]
