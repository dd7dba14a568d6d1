"""S2CO. Gao and Jia, "Structure-Semantic Co-optimized Latent Diffusion Model for Fast Visual
Anagram Synthesis", https://arxiv.org/abs/2606.16241. A number such as (4) is that formula of
docs/method.md.

Read sampling.py, then denoiser.py, attention.py, losses.py, optimize.py with safeguards.py, and
fusion.py. pipeline.py is the way in.

Latents and maps are stacked as (views, batch, channels, height, width), each in its view's frame.
"""
