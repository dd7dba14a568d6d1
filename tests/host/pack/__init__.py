"""A node pack for the tests alone. It adds to the host, and stands in for nothing but a GPU."""

import comfy.supported_models

from . import dynamic_vram, families, models, patches, probes, quantized

comfy.supported_models.models.append(models.SmallSDXL)

NODE_CLASS_MAPPINGS = {
    f"Test{node.__name__}": node
    for module in (dynamic_vram, families, models, patches, probes, quantized)
    for node in module.NODES
}
