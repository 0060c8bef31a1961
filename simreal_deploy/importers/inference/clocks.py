"""Describes columns as a `clock` term, and tests the description on the runtime's own clock."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.inference.paced_clock import leg_count, leg_phases, paced_entries
from simreal_deploy.importers.inference.regression import LinearFit
from simreal_deploy.importers.inference.rounding import digits, shortest_decimal
from simreal_deploy.importers.inference.standstill import StandstillRule, standstill_rules
from simreal_deploy.importers.inference.wave import (
    PHASE_TOLERANCE,
    WAVE_TOLERANCE,
    Wave,
    find_wave,
    wrapped,
)
from simreal_deploy.policy.clock import Clock
from simreal_deploy.policy.contract import CommandSpec
from simreal_deploy.policy.signals import Conventions, Signals
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

MAX_LAG = 10  # ticks, beyond those of a history
MAX_COLUMNS = 16
EDIT = "edit the clock in policy.yaml"
_ARRANGEMENTS = {"sin": [["sin", "cos"], ["cos", "sin"], ["sin"], ["cos"]], "phase": [["phase"]]}


class ClockFit(NamedTuple):
    entry: Entry
    lag: int
    names: list[str]
    values: Floats
    """(ticks, columns) before the lag; at a sawtooth's jump, on the trace's side of it."""
    rule: StandstillRule | None
    slips: int
    """How often the runtime is on the other side of such a jump."""


class ClockFinder:
    def __init__(self, draft: Draft, robot: Robot, command: Floats) -> None:
        self._draft = draft
        self._robot = robot
        self._command = command
        self._spec = CommandSpec(**draft.command)

    def find(self, y: Floats) -> ClockFit | None:
        """One term for as many as possible of the first columns of y."""
        if steady := self._find_steady(y):
            return steady
        legs = leg_count(y[:, :MAX_COLUMNS])
        return self._find_paced(y[:, : 2 * legs]) if legs else None

    def _find_paced(self, y: Floats) -> ClockFit | None:
        names = self._spec.names
        waves = [Wave("sin", 0.0, 1.0, 0.0)] * y.shape[1]
        for rule in [None, *standstill_rules(y, self._command, names)]:
            for entry in paced_entries(y, self._command, names, self._draft.rate, rule):
                entry |= leg_phases(y, self._run(Clock(**entry))[1], entry, rule)
                if found := self._tested(entry, y, waves, 0, rule):
                    self._note(found, both_fit=False)
                    return found
        return None

    def _find_steady(self, y: Floats) -> ClockFit | None:
        waves: list[Wave] = []
        for column in y.T[:MAX_COLUMNS]:
            wave = find_wave(column)
            first = waves[0] if waves else wave
            if not (wave and first) or wave.shape != first.shape:
                break
            if abs(wave.step - first.step) > 1e-3 * first.step:
                break
            waves.append(wave)
        for count in range(len(waves), 0, -1):
            unchanged = int((np.abs(y[:, :count] - y[0, :count]).max(axis=1) > 0).argmax())
            for lag in range(min(unchanged, MAX_LAG) + 1):
                if found := self._describe(y[lag:, :count], waves[:count], lag):
                    return found
                unset = lag == 0 and unchanged == 1 and np.isin(y[0, :count], (0.0, 1.0)).all()
                if unset and (found := self._describe(y[:, :count], waves[:count], 0, 0.0)):
                    return found
        return None

    def _describe(
        self, y: Floats, waves: list[Wave], lag: int, first_phase: float | None = None
    ) -> ClockFit | None:
        command = self._command[: len(y)]
        for rule in [None, *standstill_rules(y, command, self._spec.names)]:
            fitting: dict[bool, ClockFit] = {}
            for restart in (False,) if rule is None else (False, True):
                for entry in sorted(
                    self._entries(y, waves, rule, restart, first_phase), key=_description_length
                ):
                    if found := self._tested(entry, y, waves, lag, rule):
                        fitting[restart] = found
                        break
            if fitting:
                found = min(fitting.values(), key=lambda each: _description_length(each.entry))
                # Odd enough numbers let either way fit a single standstill; those do not count.
                lengths = [_description_length(each.entry) for each in fitting.values()]
                self._note(found, both_fit=len(lengths) > 1 and max(lengths) - min(lengths) < 3)
                return found
        return None

    def _periods(self, step: float, ticks: int) -> list[float]:
        """Candidate periods, in s. Training states a period, a frequency or a count of ticks."""
        period = 1 / (step * self._draft.rate)
        rate = self._draft.rate
        uncertainty = PHASE_TOLERANCE / max(step * ticks, 1.0)
        seconds, hertz, count = (
            shortest_decimal(v, v * uncertainty) for v in (period, 1 / period, period * rate)
        )
        forms = [(digits(seconds), seconds), (digits(hertz), 1 / hertz)]
        length, typed = min([*forms, (digits(count), count / rate)], key=lambda form: form[0])
        return ([typed] if length <= 4 else []) + [shortest_decimal(period, period * 1e-9)]

    def _entries(
        self,
        y: Floats,
        waves: list[Wave],
        rule: StandstillRule | None,
        restart: bool,
        first_phase: float | None,
    ) -> Iterator[Entry]:
        ticks = np.arange(len(y))
        standing = rule.standing if rule else ticks < 0
        stopped = np.maximum.accumulate(np.where(standing & restart, ticks, -1))
        early = ~standing & (stopped < 0)
        early[0] &= first_phase is None
        late = ~standing & (stopped >= 0)
        for period in self._periods(float(np.median([wave.step for wave in waves])), len(y)):
            step = 1 / (period * self._draft.rate)
            cycles = np.asarray((ticks - stopped - 1) * step, float)
            before, after = (
                [wave.phase(y[rows, at], cycles[rows]) for at, wave in enumerate(waves)]
                if rows.sum() > 1
                else []
                for rows in (early, late)
            )
            if None in before + after or not before + after:
                continue
            phases = np.array(after or before, float)
            uncertainty = (2 * PHASE_TOLERANCE + waves[0].slack) / step
            if after:  # a restart tells phase from start
                lead = (before[0] or 0.0) - phases[0] if before else 0.0
                starts = [
                    shortest_decimal(float(each) / step, uncertainty)
                    for each in (wrapped(lead), lead % 1)
                ]
            else:
                leads = [
                    shortest_decimal((phases[0] - turn) % 1 / step, uncertainty)
                    for turn in (0.0, 0.25)
                ]
                starts = [0, 1, 2, -1, *(lead for lead in leads if lead == round(lead))]
            for start, shapes in itertools.product(starts, _ARRANGEMENTS[waves[0].shape]):
                legs = _legs(phases - (0 if after else start * step), shapes, waves)
                for reading in _readings(y, waves, shapes, rule) if legs else ():
                    yield pruned(
                        term="clock",
                        period=period,
                        start=(int(start) if start == round(start) else start) or None,
                        phases=None if legs == [0.0] else legs,
                        waves=None if shapes == ["sin", "cos"] else shapes,
                        first_phase=first_phase,
                        standstill=rule and rule.entry(**reading, restart=restart or None),
                    )
            return

    def _tested(
        self, entry: Entry, y: Floats, waves: list[Wave], lag: int, rule: StandstillRule | None
    ) -> ClockFit | None:
        """Rounding decides on which side of its jump a sawtooth falls, so the period is nudged."""
        best: ClockFit | None = None
        for nudge in (0.0, 1e-10, -1e-10):
            period = entry["period"] * (1 + nudge)
            nudged = entry | {"period": float(f"{period:.12g}") if nudge else period}
            names, values = self._run(Clock(**nudged))
            slips = 0
            for column, seen, wave in zip(values[: len(y)].T, y.T, waves, strict=True):
                if wave.shape == "phase":
                    at_jump = np.abs(wrapped(column)) < 2 * PHASE_TOLERANCE
                    turns = np.round((seen - wave.level) / wave.height - column) * at_jump
                    turns[np.abs(column + turns - 0.5) > 0.6] = 0.0
                    column += turns
                    slips += int(np.count_nonzero(turns))
                line = LinearFit.through(column, seen)
                if line is None or line.noise > 2 * WAVE_TOLERANCE * abs(wave.height):
                    return best
            if best is None or slips < best.slips:
                best = ClockFit(nudged, lag, names, values, rule, slips)
            if not slips:
                break
        return best

    def _run(self, clock: Clock) -> tuple[list[str], Floats]:
        conventions = Conventions(rate=self._draft.rate, command_names=self._spec.names)
        signals = Signals(conventions, self._robot)
        state = RobotState.zeros(self._robot)
        columns = clock.signal(signals)
        rows = []
        for command in self._command:
            signals.command[:] = command
            signals.sources[0].update(state)
            rows.append(signals.values[columns.places])
        return list(columns.names), np.array(rows)

    def _note(self, found: ClockFit, both_fit: bool) -> None:
        notes = []
        entry = found.entry
        if rule := found.rule:
            norm = " and of ".join(map(" ".join, rule.groups or [["the command"]]))
            notes.append(
                f"the clock stands while the norm of {norm} is below {rule.below:g}; the trace "
                f"allows any threshold above {rule.above:.4g}, up to {rule.up_to:.4g}"
                + (", and the norm of other columns" if rule.has_alternatives else "")
            )
            if both_fit:
                way = "restarts after" if "restart" in entry["standstill"] else "runs on during"
                notes.append(f"the clock {way} a standstill; the trace allows either")
        elif self._command.size and (least := np.linalg.norm(self._command, axis=1).min()) > 0:
            notes.append(f"the clock never stands; the trace allows a threshold up to {least:.4g}")
        if abs(entry.get("start", 0)) > 2 or digits(entry.get("phases", [0])[0]) > 2:
            notes.append("the clock starts in mid-cycle at every reset, as it does in the trace")
        if (pace := entry.get("pace")) and "up_to" not in pace:
            notes.append("the clock's frequency follows the command without a bound")
        if found.slips:
            notes.append("where the sawtooth is just at its jump, it may read either end")
        for note in notes:
            self._draft.assume(note, EDIT)


def _legs(phases: Floats, shapes: list[str], waves: list[Wave]) -> list[float]:
    """Each leg's phase if the columns are these shapes, leg after leg; otherwise nothing."""
    if len(phases) % len(shapes):
        return []
    rows = phases.reshape(len(shapes), -1) - [[0.25 * (shape == "cos")] for shape in shapes]
    if np.abs(wrapped(rows - rows[0])).max() > 4 * PHASE_TOLERANCE:
        return []
    legs = []
    for phase, wave in zip(rows[0].tolist(), waves, strict=False):
        uncertainty = 2 * PHASE_TOLERANCE + wave.slack
        short = shortest_decimal(phase % 1, uncertainty)
        twelfths = round(phase * 12) / 12
        if digits(short) > 3:
            short = shortest_decimal(
                (twelfths if abs(twelfths - phase) <= uncertainty else phase) % 1, 1e-9
            )
        legs.append(short % 1)
    return legs


def _readings(
    y: Floats, waves: list[Wave], shapes: list[str], rule: StandstillRule | None
) -> list[dict[str, float]]:
    """What the first column, and so perhaps all, may be set to while standing."""
    if rule is None:
        return [{}]
    wave = waves[0]
    value = (y[rule.standing.argmax(), 0] - wave.level) / wave.height
    value = shortest_decimal(value, WAVE_TOLERANCE / 10 + wave.slack)
    if wave.shape == "phase" or abs(value) > 1 or len(shapes) == 1:
        return [{"value": value}]
    turn = np.arccos(value) / (2 * np.pi)
    turns = [side * turn + 0.25 * (shapes[0] == "sin") for side in (1, -1)]
    return [
        {"value": value},
        *({"phase": shortest_decimal(each % 1, PHASE_TOLERANCE) % 1} for each in turns),
    ]


def _description_length(entry: Entry) -> float:
    """A cost in digits: of the entries that fit, a person most likely wrote the shortest."""
    phases = entry.get("phases", [0.0])
    start = entry.get("start", 0)
    length = sum(digits(phase) + 1 for phase in phases) + bool(phases[0])
    return float(length + (0.1 * abs(start) if start in (0, 1, 2) else 3 + digits(start)))
