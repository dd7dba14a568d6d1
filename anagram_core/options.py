"""Dataclass fields that carry their limits and help, for the nodes and the command line alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from .errors import AnagramError


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: object) -> None:
        kind = type(self.default)
        if self.choices:
            valid, wanted = value in self.choices, f"one of {', '.join(self.choices)}"
        elif kind is bool:
            valid, wanted = isinstance(value, bool), "true or false"
        else:
            valid = (
                isinstance(value, int | float)
                and type(value) in (int, kind)
                and self.low <= value <= self.high
            )
            number = "a whole number" if kind is int else "a number"
            wanted = f"{number} from {self.low} to {self.high}"
        if not valid:
            raise AnagramError(f"{name} must be {wanted}, not {value!r}.")


def option(
    default: Any, help: str, low: float = 0, high: float = 0, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"option": Option(default, help, low, high, choices)})


def options_of(settings: Any) -> Iterator[tuple[str, Option]]:
    """The options of a settings class or instance, by name."""
    return ((f.name, f.metadata["option"]) for f in fields(settings) if "option" in f.metadata)


class Checked:
    """A base for settings that refuse to exist outside their limits."""

    def __post_init__(self) -> None:
        for name, limits in options_of(self):
            limits.check(name, getattr(self, name))
