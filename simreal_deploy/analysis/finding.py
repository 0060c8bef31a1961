"""One result of a check."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Level = Literal["ok", "warning", "failure"]


class Finding(NamedTuple):
    level: Level
    kind: str
    """A fixed word, for programs."""
    text: str


def failure(kind: str, text: str) -> Finding:
    return Finding("failure", kind, text)


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
