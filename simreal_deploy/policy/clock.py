"""Gait clocks."""

import math
from collections.abc import Callable
from typing import Literal

from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats, cells
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import Number, Positive, Section
from simreal_deploy.policy.signals import Columns, Signals, Source
from simreal_deploy.policy.term import Term
from simreal_deploy.robot.state import RobotState

Wave = Literal["sin", "cos", "phase"]
# Each wave's function, and what a whole cycle is to it.
_WAVES: dict[Wave, tuple[Callable[[float], float], float]] = {
    "sin": (math.sin, math.tau),
    "cos": (math.cos, math.tau),
    "phase": (float, 1.0),
}


class Standstill(Section):
    """What a clock shows while the command is near zero."""

    below: Positive
    """The robot stands while each group's norm is below this."""
    groups: list[list[str]] | None = None
    """Groups of the command's columns. Unset: one group of all."""
    value: Number | None = None
    """At a standstill, every column reads this. Give either this or `phase`."""
    phase: Number | None = None
    """At a standstill, every leg is at this phase, in cycles."""
    restart: bool = False
    """The first moving tick is at phase zero. Otherwise the clock keeps running, hidden."""

    @model_validator(mode="after")
    def _one_reading(self) -> "Standstill":
        if (self.value is None) == (self.phase is None):
            raise ValueError("give either `value` or `phase`")
        return self


class Clock(Term):
    """At tick k a leg's phase is `((k + start) / (rate * period) + its offset) mod 1`."""

    period: Positive
    """s."""
    start: Number = 0.0
    """Ticks that have already passed at tick 0."""
    phases: list[Number] = Field(default=[0.0], min_length=1)
    """Each leg's offset, in cycles."""
    waves: list[Wave] = Field(default=["sin", "cos"], min_length=1)
    """Of 2 pi times the phase, or the phase itself. All legs of one wave come before the next."""
    standstill: Standstill | None = None

    def signal(self, signals: Signals) -> Columns:
        legs = [f"_{leg}" for leg in range(len(self.phases))] if len(self.phases) > 1 else [""]
        names = [wave + leg for wave in self.waves for leg in legs]
        index = signals.computed(id(self), len(names), lambda out: _ClockSource(self, signals, out))
        return Columns(index, names)


class _ClockSource(Source):
    def __init__(self, clock: Clock, signals: Signals, out: Floats) -> None:
        self._start = clock.start
        self._command = cells(signals.command)
        self._out = cells(out)
        self._step = 1.0 / (signals.conventions.rate * clock.period)
        pairs = [(_WAVES[wave], offset) for wave in clock.waves for offset in clock.phases]
        self._groups: list[list[int]] = []
        self._ticks = clock.start
        self._restart = False
        still = [0.0] * len(pairs)
        if rule := clock.standstill:
            names = list(signals.conventions.command_names)
            if not names:
                raise InputError("needs a command; add `command`", field="standstill")
            for name in (name for group in rule.groups or () for name in group):
                if name not in names:
                    raise InputError(unknown("column", name, names), field="standstill.groups")
            self._groups = [[names.index(n) for n in group] for group in rule.groups or [names]]
            self._below = rule.below
            self._restart = rule.restart
            still = [wave(cycle * ((rule.phase or 0.0) % 1.0)) for (wave, cycle), _ in pairs]
            still = still if rule.value is None else [rule.value] * len(pairs)
        self._columns = [
            (at, signals.for_each(wave), cycle, offset, still[at])
            for at, ((wave, cycle), offset) in enumerate(pairs)
        ]

    def reset(self) -> None:
        self._ticks = self._start

    def update(self, state: RobotState) -> None:
        """In a batch, `moving` has a flag for each robot, so products stand in for branches."""
        moving = not self._groups
        command = self._command
        out = self._out
        for group in self._groups:
            squares = 0.0
            for column in group:
                squares += command[column] * command[column]
            moving |= squares >= self._below * self._below
        standing = 1 - moving
        cycles = self._ticks * self._step
        for at, wave, cycle, offset, still in self._columns:
            out[at] = moving * wave(cycle * ((cycles + offset) % 1.0)) + standing * still
        self._ticks = (self._ticks + 1.0) * (moving if self._restart else 1.0)
