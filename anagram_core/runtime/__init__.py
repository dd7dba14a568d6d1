"""Devices and memory: what makes the method fast, and changes nothing but its rounding."""
