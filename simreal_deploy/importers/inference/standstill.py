"""Rules by which a clock may stop, each with the ticks at which it would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.draft import Entry, pruned
from simreal_deploy.importers.inference.regression import RELATIVE_TOLERANCE, magnitude
from simreal_deploy.importers.inference.rounding import shortest_decimal

DEFAULT_THRESHOLD = 0.01  # taken where the trace stands only at a command of zero


class StandstillRule(NamedTuple):
    standing: Flags
    groups: list[list[str]] | None
    above: float
    """The largest command at which the clock stood."""
    up_to: float
    """The smallest at which it ran."""
    has_alternatives: bool = False
    """Other groups would stand at the same ticks."""

    @property
    def below(self) -> float:
        """The least of the roundest numbers that the trace allows."""
        if self.above < DEFAULT_THRESHOLD <= self.up_to and not shortest_decimal(self.above, 1e-6):
            return DEFAULT_THRESHOLD
        for places in range(12):
            value = round((np.floor(self.above * 10**places * (1 + 1e-6)) + 1) / 10**places, places)
            if value <= self.up_to:
                return float(value)
        return self.up_to

    def entry(self, **reading: float | None) -> Entry:
        return pruned(below=self.below, groups=self.groups, **reading)


def standstill_rules(y: Floats, command: Floats, names: Sequence[str]) -> list[StandstillRule]:
    """For the columns y, the simplest first."""
    distinct: dict[bytes, StandstillRule] = {}
    for rule in _rules(y, command, names):
        first = distinct.setdefault(key := rule.standing.tobytes(), rule)
        distinct[key] = first._replace(has_alternatives=first is not rule)
    return list(distinct.values())


def _rules(y: Floats, command: Floats, names: Sequence[str]) -> Iterator[StandstillRule]:
    every = list(names)
    groupings = [[every]] if every else []
    if every[:3] == ["vx", "vy", "wz"]:
        groupings += [[every[:3]]] if len(every) > 3 else []
        groupings += [[every[:2], ["wz"]], [every[:2]], [[name] for name in every[:3]]]
    for groups in groupings:
        parts = [command[:, [every.index(name) for name in group]] for group in groups]
        norm = np.max([np.linalg.norm(part, axis=1) for part in parts], axis=0)
        moving = np.abs(y - y[norm.argmin()]).max(axis=1) > RELATIVE_TOLERANCE * magnitude(y)
        up_to = norm[moving].min(initial=np.inf)
        # A running clock passes through its standing values, perhaps just above the threshold.
        for _ in range(3):
            if (standing := norm < up_to).sum() < 2 or standing.all():
                break
            above = float(norm[standing].max())
            yield StandstillRule(
                standing, None if groups == [every] else groups, above, float(up_to)
            )
            up_to = above
