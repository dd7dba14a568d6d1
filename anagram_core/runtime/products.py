"""Matrix products on a CPU, by the faster of torch's two libraries.

torch gives them to MKL, which leaves AMD's AVX-512 unused. There, oneDNN is twice as fast.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

BY_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`, with no gradient."""
    if BY_ONEDNN:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)
