"""What a report says about its zoomable charts over time."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from simreal_deploy.pages.curves import Curves

Interval = tuple[float, float]
Tone = Literal["good", "bad", "warning", "muted", ""]
"""An empty tone takes the next colour in turn."""


class Line(NamedTuple):
    name: str
    curves: Curves
    column: int = 0
    tone: Tone = ""


class Chart(NamedTuple):
    title: str
    unit: str
    lines: Sequence[Line]
    limits: Sequence[float] = ()
    """Dashed levels, which are always in view."""


class Span(NamedTuple):
    name: str
    start: float
    end: float
    tone: Tone = ""


class Timeline(NamedTuple):
    """The time axis that a page's charts share. It stays in view above them."""

    extent: Interval
    rows: dict[str, list[Span]]
    marks: Sequence[float] = ()
    """A red line through each chart."""
    gaps: Sequence[Interval] = ()
    """Where no line is drawn."""
