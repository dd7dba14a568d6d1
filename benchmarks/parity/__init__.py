"""The published recipe as plain code, and its cases. The yardstick: never tune it."""
