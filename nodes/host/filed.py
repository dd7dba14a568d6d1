"""What a run found, filed under the tensor that it gave.

A stock sampler passes on nothing but that tensor. An entry lives exactly as long as the host
caches it, and no other run can overwrite it.
"""

from torch.utils.weak import WeakIdKeyDictionary

RUNS = WeakIdKeyDictionary()  # a latent's Run
MAPS = WeakIdKeyDictionary()  # a latent's keyword maps: (steps, prompts, batch, 1, grid...)
