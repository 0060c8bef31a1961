"""Matches names by pattern, the way every one of our files does."""

from collections.abc import Iterable, Sequence

import regex

from simreal_deploy.common.errors import InputError, unknown

MAX_SECONDS = 0.5  # of the processor, for one name; a sound pattern takes microseconds


class NoPattern(InputError):
    """The text is no regular expression."""


def pattern_fits(pattern: str, name: str, *, whole: bool = True) -> bool:
    """Whether a user's regular expression matches the name, or only its start if not `whole`."""
    match = regex.fullmatch if whole else regex.match  # `re` has no timeout
    try:
        return match(pattern, name, timeout=MAX_SECONDS) is not None
    except regex.error as error:
        problem = f"{pattern!r} is not a regular expression ({error}); for any text, write .*"
        raise NoPattern(problem) from None
    except TimeoutError:
        problem = f"{pattern!r} takes too long to match; write it with no repeat inside a repeat"
        raise InputError(problem) from None


def matching(pattern: str, names: Sequence[str], kind: str = "joint") -> list[int]:
    """The index of the name `pattern`, or else of each full match of it. Never empty."""
    if pattern in names:
        return [names.index(pattern)]
    found = [index for index, name in enumerate(names) if pattern_fits(pattern, name)]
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
