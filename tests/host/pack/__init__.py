"""A node pack for the tests alone. It adds to the host, and replaces no part of it."""

import comfy.supported_models

from . import families, models, patches, probes

comfy.supported_models.models.append(models.SmallSDXL)

NODE_CLASS_MAPPINGS = {
    f"Test{node.__name__}": node
    for module in (families, models, patches, probes)
    for node in module.NODES
}
