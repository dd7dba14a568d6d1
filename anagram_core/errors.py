"""The one error that users are meant to read, and the one that is worth a second try."""


class AnagramError(ValueError):
    """Something the user can put right. The message names the cause and the cure."""


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has a class for it; the CPU's allocator and MPS say so in words."""
    return (
        any(
            words in str(error)
            for words in ("out of memory", "allocate memory", "not enough memory")
        )
        or type(error).__name__ == "OutOfMemoryError"
    )
