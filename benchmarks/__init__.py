"""Yardsticks: parity with the published recipe, and speed against it."""
