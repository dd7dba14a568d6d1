"""A classifier on DINOv2 whose soft labels teach the judge."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.dino import DINO_WIDTH, Dino
from training.optimizer import FlatOptimizer
from training.pictures import Drawings, turn
from training.runtime import Replayed, Run, rate_at
from training.vocabulary import SUBJECTS

# The class after the last subject: no subject, or none the right way up.
NOTHING = len(SUBJECTS)
SIZE = 168


def labelled_examples(drawings: Drawings, count: int) -> tuple[Tensor, Tensor]:
    """Upright drawings, turned ones, and collages that show nothing."""
    pictures = drawings.sample(count)
    pixels, eighth = pictures.pixels, count // 8
    labels = functional.one_hot(pictures.traits[:, 0], NOTHING + 1).float()
    nothing = functional.one_hot(torch.tensor(NOTHING, device=labels.device)).float()

    turned, collaged = slice(0, 2 * eighth), slice(2 * eighth, 3 * eighth)
    pixels[turned] = torch.stack(
        [turn(picture, 2 + index % 6) for index, picture in enumerate(pixels[turned])]
    )
    labels[turned] = 0.2 * labels[turned] + 0.5 * nothing + 0.3 / (NOTHING + 1)
    coarse = torch.randn(eighth, 4, 3, 3, device=pixels.device)
    shares = (6 * functional.interpolate(coarse, pixels.shape[-2:], mode="bicubic")).softmax(1)
    pieces = [turn(pixels[collaged].roll(index, 0), 2 + index) for index in range(4)]
    pixels[collaged] = (torch.stack(pieces, dim=1) * shares[:, :, None]).sum(1)
    labels[collaged] = 0.7 * nothing + 0.3 / (NOTHING + 1)
    return pixels, labels


class Labeller:
    def __init__(self, dino_name: str, device: torch.device) -> None:
        self.dino = Dino(dino_name, SIZE, device)
        layers = nn.Linear(4 * DINO_WIDTH, 512), nn.GELU(), nn.Linear(512, NOTHING + 1)
        self.head = nn.Sequential(*layers).to(device)

    @torch.no_grad()
    def describe(self, pixels: Tensor) -> Tensor:
        """The class token, the mean patch, and two contrasts that tell which way is up."""
        tokens = self.dino(functional.interpolate(pixels, SIZE, mode="bilinear"))[-1]
        patches = tokens[:, 1:].unflatten(1, (SIZE // 14, -1))
        contrasts = [patches.chunk(2, axis) for axis in (1, 2)]
        parts = [patches, *(first - second for first, second in contrasts)]
        return torch.cat([tokens[:, 0], *(part.mean((1, 2)) for part in parts)], dim=1) / 2

    def fit(self, run: Run, drawings: Drawings) -> None:
        examples = (labelled_examples(drawings, run.sized(1024)) for _ in range(run.sized(48)))
        described = [(self.describe(pixels), labels) for pixels, labels in examples]
        optimizer = FlatOptimizer(self.head.named_parameters(), muon=False, decay=0.5)

        @Replayed
        def learn(features: Tensor, labels: Tensor) -> Tensor:
            loss = functional.cross_entropy(self.head(features), labels, label_smoothing=0.02)
            optimizer.step(loss)
            return loss.detach()

        steps = run.sized(2000)
        for step in range(steps):
            features, labels = described[step % len(described)]
            optimizer.rate.fill_(rate_at(step, step / steps, 1e-3))
            learn(functional.dropout(features, 0.4), labels)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        return self.head(self.describe(pixels)).softmax(-1)
