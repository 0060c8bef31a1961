"""Our exceptions, and the exit status that each kind of ending has."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from enum import IntEnum

MAX_NAMED = 6


class Exit(IntEnum):
    DONE = 0
    FAULT = 1
    BAD_INPUT = 2


class SimrealError(Exception):
    """The base of every error that this package raises on purpose."""

    status = Exit.FAULT


class DriverError(SimrealError):
    """A driver cannot reach or trust its robot."""


class InputError(SimrealError):
    """A file or an argument is wrong. `problem` says what, and what to do about it."""

    status = Exit.BAD_INPUT

    def __init__(self, problem: str, *, file: object = None, field: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.file = file
        self.field = field

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.file, self.field, self.problem) if part)


@contextlib.contextmanager
def located(file: object = None, field: str = "") -> Iterator[None]:
    """Say where an InputError raised inside is, unless it already names its file."""
    try:
        yield
    except InputError as error:
        if error.file is None:
            error.file = file
            error.field = ".".join(part for part in (field, error.field) if part)
        raise


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """The message for an unknown name. It suggests the nearest valid name and lists them all."""
    names = list(valid)
    near = difflib.get_close_matches(str(name), names, n=1)
    hint = f" (did you mean {near[0]!r}?)" if near else ""
    return f"unknown {kind} {name!r}{hint}; use one of: {', '.join(names) or '(there are none)'}"


def one_line(error: BaseException) -> str:
    """A library's message, fit to quote in ours."""
    return " ".join(str(error).split())


def listed(names: Iterable[str], most: int = MAX_NAMED) -> str:
    """Names for a message: each once, and only the first few."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
