"""Measuring methods against each other: methods x prompt pairs x views x seeds."""
