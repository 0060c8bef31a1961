"""Matches names by pattern, the way every one of our files does."""

import re
from collections.abc import Iterable, Sequence

from simreal_deploy.common.errors import InputError, unknown


def matching(pattern: str, names: Sequence[str], kind: str = "joint") -> list[int]:
    """The index of the name `pattern`, or else of each full match of it. Never empty."""
    if pattern in names:
        return [names.index(pattern)]
    try:
        expression = re.compile(pattern)
    except re.error as error:
        problem = f"{pattern!r} is not a regular expression ({error}); for any text, write .*"
        raise InputError(problem) from None
    found = [index for index, name in enumerate(names) if expression.fullmatch(name)]
    if not found:
        raise InputError(unknown(kind, pattern, names))
    return found


def weakest_first(patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    """In order of application: a later pattern overrides an earlier one, and a name all."""
    return sorted(patterns, key=lambda pattern: pattern in names)


def repeated(names: Iterable[str]) -> str | None:
    """The first name that comes twice."""
    seen = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None
