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
    uncertainty = fit.uncertainty
    if uncertainty.unexcited[place]:
        return "not excited"
    marks = ["at a bound"] if uncertainty.at_bound[place] else []
    marks += [f"group {n}" for n, group in enumerate(uncertainty.groups, 1) if place in group]
    return ", ".join(marks)


def table_rows(fit: Fit) -> list[tuple[str, ...]]:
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
    """Sentences on the parameters that the data do not identify."""
    uncertainty = fit.uncertainty
    if uncertainty.unexcited.any():
        names = _named(fit, uncertainty.unexcited)
        yield f"not excited by this motion, so not identified: {names}"
    if uncertainty.at_bound.any():
        why = "the truth is there, or beyond, or they compensate for something that is not fitted"
        yield f"at a bound ({why}): {_named(fit, uncertainty.at_bound)}"
    for cause, places in uncertainty.causes.items():
        names = _named(fit, np.isin(np.arange(len(fit.space)), places))
        yield f"wide to allow for {cause} (state it in --world if you know it): {names}"
    alike: dict[object, list[int]] = {}  # the same group on several joints takes one line
    for number, group in enumerate(uncertainty.groups):
        entries = [fit.space.parameters[place].entry for place in group]
        local = len({entry.pattern for entry in entries}) == 1
        kinds = tuple((entry.key, entry.axis) for entry in entries)
        alike.setdefault(kinds if local else number, []).append(number)
    for numbers in alike.values():
        members = np.isin(np.arange(len(fit.space)), [uncertainty.groups[at] for at in numbers])
        noun = "groups" if len(numbers) > 1 else "group"
        which = f"{noun} {', '.join(str(at + 1) for at in numbers)}"
        yield f"collinear, so only a combination is identified ({which}): {_named(fit, members)}"


def _named(fit: Fit, chosen: Flags) -> str:
    """The chosen parameters in short, such as `friction, damping of knee; command_delay`."""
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
    lines = aligned([HEADING, *table_rows(fit)] if len(fit.space) else [])
    parts = (fit.notes, lines, list(caveats(fit)), [score_line(score) for score in fit.scores])
    return "\n\n".join("\n".join(part) for part in parts if part)
