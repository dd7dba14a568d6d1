"""The one error that users are meant to read, and the one that is worth a second try."""


class AnagramError(ValueError):
    """Something the user can put right. The message names the cause and the cure."""


def is_out_of_memory(error: Exception) -> bool:
    """Python and CUDA have a class for it; torch's CPU allocator and MPS say so in words."""
    phrases = "out of memory", "allocate memory", "not enough memory"
    return type(error).__name__.endswith("MemoryError") or any(p in str(error) for p in phrases)
