"""Rebuilds the pocket model from openly licensed drawings: `python -m training`."""
