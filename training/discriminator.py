"""Small heads on DINOv2's layers that tell real pictures of a subject from the student's."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.diffusion import TIMESTEPS
from training.dino import DINO_WIDTH, TAPPED_LAYERS
from training.vocabulary import STYLE_IDS, SUBJECTS

HEAD_WIDTH = 256
R1_WEIGHT = 0.2


def describe_request(subjects: Tensor, tokens: Tensor, times: Tensor) -> Tensor:
    """Flags for the subject, the caption's style words, and the nearest of the four steps."""
    styles = (tokens[..., None] == tokens.new_tensor(STYLE_IDS)).any(1)
    steps = (times * 4 / TIMESTEPS - 1).round().clamp(min=0).long()
    flags = [functional.one_hot(subjects, len(SUBJECTS)), styles, functional.one_hot(steps, 4)]
    return torch.cat([each.float() for each in flags], dim=1)


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Linear(DINO_WIDTH, HEAD_WIDTH)
        self.overall = nn.Linear(DINO_WIDTH, HEAD_WIDTH)
        self.hidden = nn.Linear(HEAD_WIDTH, HEAD_WIDTH)
        self.direction = nn.Linear(len(SUBJECTS) + len(STYLE_IDS) + 4, HEAD_WIDTH)
        nn.init.normal_(self.direction.bias)
        self.threshold = nn.Parameter(torch.zeros(1))

    def forward(self, tokens: Tensor, conditions: Tensor) -> Tensor:
        hidden = self.local(tokens) + self.overall(tokens.mean(1, keepdim=True))
        hidden = functional.leaky_relu(hidden, 0.2)
        hidden = hidden + functional.leaky_relu(self.hidden(hidden), 0.2)
        direction = self.direction(conditions * 8)[:, None] / HEAD_WIDTH**0.5
        return (hidden * direction).float().sum(-1) + self.threshold


class Discriminator(nn.Module):
    """Gives a verdict for each layer, picture and token. Conditions: `describe_request`."""

    def __init__(self, real_features: Tensor) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Head() for _ in TAPPED_LAYERS)
        self.mean = real_features.mean((1, 2), keepdim=True)
        self.spread = real_features.std((1, 2), keepdim=True) + 1e-3

    def standardize(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread

    def forward(self, features: Tensor, conditions: Tensor) -> Tensor:
        pairs = zip(self.heads, features, strict=True)
        return torch.stack([head(tokens, conditions) for head, tokens in pairs])

    def hinge_loss(self, real: Tensor, fake: Tensor, conditions: Tensor) -> Tensor:
        """With the R1 penalty taken at the heads' inputs, as in ADD."""
        real = real.detach().requires_grad_()
        on_real, on_fake = self(real, conditions), self(fake.detach(), conditions)
        (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
        hinge = (1 - on_real).relu().mean() + (1 + on_fake).relu().mean()
        return hinge + R1_WEIGHT * slope.square().sum(-1).mean()
