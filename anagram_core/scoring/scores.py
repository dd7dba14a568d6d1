"""The measures of an illusion."""

from dataclasses import dataclass

from torch import Tensor

TEMPERATURE = 0.01  # of the concealment's softmax: CLIP's own, and used for every judge


@dataclass(frozen=True)
class Scores:
    a_min: float  # the worst view's similarity to its prompt
    a_avg: float
    concealment: float  # 1 if each view shows only its own prompt; 1/views by chance
    by_view: tuple[float, ...]

    @staticmethod
    def of(similarity: Tensor) -> "Scores":
        """From the cosine similarity of each view's picture (rows) to each prompt (columns)."""
        own = similarity.diagonal()
        shares = [(similarity / TEMPERATURE).softmax(axis).diagonal().mean() for axis in (0, 1)]
        concealment = float(shares[0] + shares[1]) / 2
        return Scores(float(own.min()), float(own.mean()), concealment, tuple(own.tolist()))

    def __str__(self) -> str:
        return f"A_min {self.a_min:.3f}, A_avg {self.a_avg:.3f}, concealment {self.concealment:.3f}"


def side_by_side(maps: Tensor) -> Tensor:
    """0 where the subjects lie on top of each other, and 1 where each has a place of its own.

    `maps` is (views, batch, 1, grid...), in the picture's frame. Each view's attention above its
    own mean is taken as where its subject is; the measure is the part not common to all views.
    """
    cells = maps.flatten(2)
    subject = (cells - cells.mean(2, keepdim=True)).clamp(min=1e-12)
    return 1 - (subject / subject.sum(2, keepdim=True)).amin(0).sum(1)
