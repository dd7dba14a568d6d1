"""Models from diffusers. ComfyUI does not have it, so the nodes never import this package."""

from ..runtime.heap import prefer_huge_pages

prefer_huge_pages()  # before diffusers makes a tensor
