"""Adapters between ComfyUI's objects and anagram_core's."""
