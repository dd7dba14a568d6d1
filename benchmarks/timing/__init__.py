"""The parts of `python -m benchmarks.speed` and `python -m benchmarks.features`."""
