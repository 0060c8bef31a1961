"""A fit in words, for the terminal, the page and the world file."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.errors import listed
from simreal_deploy.pages.text import aligned
from simreal_deploy.sysid.core.method import Fit, Score

HEADING = ("parameter", "value", "90% interval", "nominal", "unit", "remark")


def score_line(score: Score) -> str:
    name, unit, before, after = score
    return f"held-out {name}: {before:.4g} {unit} before, {after:.4g} after".replace("  ", " ")


def interval(fit: Fit, place: int) -> str:
    ends = fit.uncertainty.low[place], fit.uncertainty.high[place]
    # Enough digits to tell the ends apart.
    digits = next((n for n in range(3, 7) if f"{ends[0]:.{n}g}" != f"{ends[1]:.{n}g}"), 4)
    return f"{ends[0]:.{digits}g} to {ends[1]:.{digits}g}"


def remark(fit: Fit, place: int) -> str:
    known = fit.uncertainty
    if known.unexcited[place]:
        return "not excited"
    marks = ["at a bound"] if known.at_bound[place] else []
    marks += [f"group {n}" for n, group in enumerate(known.groups, 1) if place in group]
    return ", ".join(marks)


def rows(fit: Fit) -> list[tuple[str, ...]]:
    space = fit.space
    return [
        (
            parameter.label,
            f"{fit.values[place]:.4g}",
            "" if fit.uncertainty.unexcited[place] else interval(fit, place),
            f"{space.parameters[place].entry.value:.4g}",
            parameter.entry.quantity.unit,
            remark(fit, place),
        )
        for place, parameter in enumerate(space.parameters)
    ]


def caveats(fit: Fit) -> Iterator[str]:
    """What the data cannot tell."""
    known = fit.uncertainty
    if known.unexcited.any():
        names = _named(fit, known.unexcited)
        yield f"not excited by this motion, so not to be learnt from it: {names}"
    if known.at_bound.any():
        why = "the truth is there, or beyond, or they make up for something that is not fitted"
        yield f"at a bound ({why}): {_named(fit, known.at_bound)}"
    alike: dict[object, list[int]] = {}  # the same group on several joints takes one line
    for number, group in enumerate(known.groups):
        entries = [fit.space.parameters[place].entry for place in group]
        local = len({entry.pattern for entry in entries}) == 1
        kinds = tuple((entry.key, entry.axis) for entry in entries)
        alike.setdefault(kinds if local else number, []).append(number)
    for numbers in alike.values():
        members = np.isin(np.arange(len(fit.space)), [known.groups[at] for at in numbers])
        which = f"group{'s' * (len(numbers) > 1)} {', '.join(str(at + 1) for at in numbers)}"
        yield f"can stand in for each other ({which}): {_named(fit, members)}"


def _named(fit: Fit, chosen: Flags) -> str:
    """Such as `friction, damping of knee; command_delay`."""
    places: dict[str, list[str]] = {}
    for place in np.flatnonzero(chosen):
        entry = fit.space.parameters[place].entry
        name = entry.label.rpartition("].")[2] if entry.pattern else entry.label
        places.setdefault(name, []).extend([entry.pattern] if entry.pattern else [])
    kinds: dict[str, list[str]] = {}
    for name, where in places.items():
        kinds.setdefault(f" of {listed(where)}" if where else "", []).append(name)
    return "; ".join(", ".join(names) + where for where, names in kinds.items())


def as_text(fit: Fit) -> str:
    lines = aligned([HEADING, *rows(fit)] if len(fit.space) else [])
    parts = (fit.notes, lines, list(caveats(fit)), [score_line(score) for score in fit.scores])
    return "\n\n".join("\n".join(part) for part in parts if part)
