"""The frozen DINOv2 that the discriminator and the judge's labels rest on."""

import torch
from torch import Tensor
from transformers import AutoModel

DINO = "facebook/dinov2-small"
DINO_WIDTH = 384
TAPPED_LAYERS = (0, 2, 5, 8, 11)


class Dino:
    """For square pictures in -1..1 of one size, a multiple of 14."""

    def __init__(self, name: str, size: int, device: torch.device) -> None:
        self.dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        self.model = AutoModel.from_pretrained(name).float().eval().requires_grad_(False)
        # An empty picture's embedding is the positions and biases, resized once and for all.
        self.offsets = self.model.embeddings(torch.zeros(1, 3, size, size)).to(device, self.dtype)
        self.model.to(device, self.dtype)
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=device).view(3, 1, 1) * 2 - 1
        self.spread = torch.tensor([0.229, 0.224, 0.225], device=device).view(3, 1, 1) * 2

    def __call__(self, pixels: Tensor) -> Tensor:
        """The normalized tokens of the tapped layers: layer, picture, token, channel."""
        pixels = ((pixels - self.mean) / self.spread).to(self.dtype)
        patches = pixels.unflatten(3, (-1, 14)).unflatten(2, (-1, 14)).permute(0, 2, 4, 1, 3, 5)
        weight = self.model.embeddings.patch_embeddings.projection.weight.flatten(1)
        tokens = patches.flatten(3).flatten(1, 2) @ weight.T
        hidden = torch.nn.functional.pad(tokens, (0, 0, 1, 0)) + self.offsets
        taps = []
        for index, layer in enumerate(self.model.encoder.layer):
            hidden = layer(hidden)
            if index in TAPPED_LAYERS:
                taps.append(self.model.layernorm(hidden))
        return torch.stack(taps).float()
