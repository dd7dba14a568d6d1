"""A CLIP or SigLIP model that looks at the exact pixel views of a picture."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import AnagramError
from ..models.card import check_judge, judge_card
from ..models.sources import locate_judge
from ..views import View
from .scores import Scores

_PICTURES_AT_ONCE = 16


class Judge:
    def __init__(self, name: str | Path, device: torch.device | str = "cpu") -> None:
        """Load "pocket", a folder or a hub name."""
        from transformers import AutoModel, AutoTokenizer, ImageProcessingMixin

        self.name, source = str(name), locate_judge(str(name))
        try:
            model, loading = AutoModel.from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            self.model: Any = model
            if not hasattr(self.model, "get_image_features"):
                raise ValueError(f"It is a {type(self.model).__name__}.")
            self.tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            # transformers makes up what is missing, and the scores would be noise.
            if missing := loading["missing_keys"]:
                raise ValueError(f"It lacks tensors, such as {min(missing)}.")
            if len(self.tokenizer) < model.config.text_config.vocab_size / 2:
                raise ValueError("Its tokenizer has no vocabulary.")
            pixels = ImageProcessingMixin.get_image_processor_dict(source)[0]
        except (OSError, ValueError, ImportError) as error:
            raise AnagramError(
                f"The judge {name} did not load. Give a CLIP or SigLIP model with safetensors "
                f"weights, its tokenizer and its preprocessor_config.json.\n{error}"
            ) from error
        self.model.float().eval().requires_grad_(False).to(device)
        self.mean, self.std = (torch.tensor(pixels[key]) for key in ("image_mean", "image_std"))
        self.card = judge_card(self.name)
        self.read = lru_cache(1024)(self._encode)

    def similarity(self, pictures: Tensor, views: Sequence[View], texts: Sequence[str]) -> Tensor:
        """Cosines, (batch, views, texts), for (batch, 3, height, width) pictures in [0, 1]."""
        return self.see_views(pictures, views) @ torch.cat([self.read(text) for text in texts]).T

    def see_views(self, pictures: Tensor, views: Sequence[View]) -> Tensor:
        return torch.stack([self.see(view(pictures)) for view in views], dim=1)

    def see(self, pictures: Tensor) -> Tensor:
        """Unit vectors, as `read` gives for a text."""
        return torch.cat([self._see(part) for part in pictures.split(_PICTURES_AT_ONCE)])

    def score(
        self, pictures: Tensor, views: Sequence[View], prompts: Sequence[str]
    ) -> list[tuple[Scores, float]]:
        """Each picture's scores, and its merit: the number by which the best is picked.

        That is A_min. A judge that knows a closed list of subjects does better: it takes how
        clearly the worst view shows its own subject and no other.
        """
        check_judge(self.name, prompts)
        rivals = list(self.card.subjects)
        similarity = self.similarity(pictures, views, [*prompts, *rivals])
        own = similarity.diagonal(dim1=1, dim2=2)
        if rivals:
            scale = float(self.model.logit_scale.exp())
            own = scale * own - (scale * similarity[..., len(prompts) :]).logsumexp(-1)
        matrices, merits = similarity[..., : len(prompts)], own.amin(1).tolist()
        return [(Scores.of(matrix), merit) for matrix, merit in zip(matrices, merits, strict=True)]

    @torch.no_grad()
    def _see(self, pictures: Tensor) -> Tensor:
        # Squeezed, not cropped: a crop would hide a part of the picture from the judge.
        side = self.model.config.vision_config.image_size
        resized = F.interpolate(pictures, (side, side), mode="bicubic", antialias=True)
        mean, std = (values.to(resized)[:, None, None] for values in (self.mean, self.std))
        pixels = (resized.clamp(0, 1) - mean) / std
        return _unit(self.model.get_image_features(pixel_values=pixels.to(self.model.device)))

    @torch.no_grad()
    def _encode(self, text: str) -> Tensor:
        # SigLIP was trained on padded text, and reads its last position.
        length = self.model.config.text_config.max_position_embeddings
        tokens = self.tokenizer(
            text.lower(), padding="max_length", truncation=True, max_length=length
        ).input_ids
        rows = torch.tensor([tokens], device=self.model.device)
        return _unit(self.model.get_text_features(input_ids=rows))


def _unit(features: Any) -> Tensor:
    # transformers 4, which a ComfyUI may have, returns the tensor itself.
    return F.normalize(getattr(features, "pooler_output", features), dim=-1).cpu()
