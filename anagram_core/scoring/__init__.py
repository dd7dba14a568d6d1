"""Judges, what they measure, and picking the best of several pictures."""
