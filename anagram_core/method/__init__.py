"""S2CO and its routes. Start with sampler.py."""
