"""Devices and memory: what makes the method fast, and changes none of its numbers."""
