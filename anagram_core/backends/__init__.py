"""Models from diffusers. ComfyUI does not have it, so the nodes never import this package."""
