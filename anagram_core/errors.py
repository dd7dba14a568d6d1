"""The one error that users are meant to read."""


class AnagramError(ValueError):
    """Something the user can put right. The message names the cause and the cure."""
