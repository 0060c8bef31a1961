"""Gait clocks."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats, cells
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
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
    pause: bool = False
    """The clock stops, and goes on from the same phase."""
    after: NotNegative = 0.0
    """s for which the clock still runs once the command has fallen, so that the robot can brake."""

    @model_validator(mode="after")
    def _one_reading(self) -> "Standstill":
        if (self.value is None) == (self.phase is None):
            raise ValueError("give either `value` or `phase`")
        if self.restart and self.pause:
            raise ValueError("give either `restart` or `pause`")
        return self


class Pace(Section):
    """The clock's frequency is `1 / period + gain * min(speed, up_to)`."""

    gain: Number
    """Hz for each unit of speed, which is the norm of the command."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """Those of the command that count. Unset: all."""
    up_to: Positive | None = None
    above: NotNegative = 0.0
    """A speed below this counts as zero."""
    immediate: bool = False
    """A tick's command sets the step up to that tick, and not the step after it."""


class Clock(Term):
    """At tick k a leg's phase is `((k + start) / (rate * period) + its offset) mod 1`.

    With a `pace`, each tick counts `frequency * period` towards k.
    """

    period: Positive
    """s."""
    start: Number = 0.0
    """Ticks that have already passed at tick 0."""
    phases: list[Number] = Field(default=[0.0], min_length=1)
    """Each leg's offset, in cycles."""
    waves: list[Wave] = Field(default=["sin", "cos"], min_length=1)
    """Of 2 pi times the phase, or the phase itself. All legs of one wave come before the next."""
    first_phase: Number | None = None
    """At tick 0 every leg is at this phase, as where a script sets its clock only after a tick."""
    standstill: Standstill | None = None
    pace: Pace | None = None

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
        self._restart = self._pause = False
        self._run_on = self._left = 0
        still = [0.0] * len(pairs)
        if rule := clock.standstill:
            groups: Sequence[list[str] | None] = rule.groups or [None]
            self._groups = [_places(signals, group, "standstill", "groups") for group in groups]
            self._below = rule.below
            self._restart = rule.restart
            self._pause = rule.pause
            self._run_on = round(rule.after * signals.conventions.rate)
            still = [wave(cycle * ((rule.phase or 0.0) % 1.0)) for (wave, cycle), _ in pairs]
            still = still if rule.value is None else [rule.value] * len(pairs)
        self._columns = [
            (at, signals.for_each(wave), cycle, offset, still[at])
            for at, ((wave, cycle), offset) in enumerate(pairs)
        ]
        self._first_phase = clock.first_phase
        self._is_first = True
        self._immediate = clock.pace is not None and clock.pace.immediate
        self._paced = clock.pace and _paced_ticks(clock.pace, clock.period, signals)

    def reset(self) -> None:
        self._ticks = self._start
        self._left = 0
        self._is_first = True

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
        if self._run_on:
            self._left = moving * (self._run_on + 1) + (1 - moving) * (self._left - 1)
            moving = self._left > 0
        standing = 1 - moving
        ticks = self._paced() if self._paced else 1.0
        if self._pause:
            ticks = ticks * moving
        if self._immediate and not self._is_first:
            self._ticks = self._ticks + ticks
        cycles = self._ticks * self._step
        first = self._first_phase if self._is_first else None
        self._is_first = False
        for at, wave, cycle, offset, still in self._columns:
            phase = cycles + offset if first is None else first
            out[at] = moving * wave(cycle * (phase % 1.0)) + standing * still
        if not self._immediate:
            self._ticks = self._ticks + ticks
        if self._restart:
            self._ticks = self._ticks * moving


def _places(signals: Signals, group: list[str] | None, section: str, key: str) -> list[int]:
    """Of these columns in the command, or of all."""
    names = list(signals.conventions.command_names)
    if not names:
        raise InputError("needs a command; add `command`", field=section)
    for name in group or ():
        if name not in names:
            raise InputError(unknown("column", name, names), field=f"{section}.{key}")
    return [names.index(name) for name in (names if group is None else group)]


def _paced_ticks(pace: Pace, period: float, signals: Signals) -> Callable[[], float]:
    """A function that gives what a tick at the present command counts as."""
    command = cells(signals.command)
    places = _places(signals, pace.columns, "pace", "columns")

    def ticks(*values: float) -> float:
        speed = math.hypot(*values)
        counted = min(speed, pace.up_to or speed) if speed >= pace.above else 0.0
        return 1.0 + pace.gain * counted * period

    for_each = signals.for_each(ticks)
    return lambda: for_each(*(command[place] for place in places))
