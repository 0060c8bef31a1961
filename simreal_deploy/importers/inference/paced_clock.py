"""Recognises a clock whose frequency follows the command, or that pauses at a standstill.

    phase[k+1] - phase[k] = (1 / period + gain * min(speed[k], up_to)) / rate

A leg's sine and cosine give its phase at each tick. RANSAC then fits the phase's increments to the
speed, which is the norm of some of the command's columns.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.draft import Entry, pruned
from simreal_deploy.importers.inference.regression import ransac
from simreal_deploy.importers.inference.rounding import digits, shortest_decimal
from simreal_deploy.importers.inference.standstill import StandstillRule
from simreal_deploy.importers.inference.wave import PHASE_TOLERANCE, WAVE_TOLERANCE, wrapped

STEP_TOLERANCE = 1e-6  # cycles, of one tick's increment


def leg_count(y: Floats) -> int:
    """How many legs the first columns are the sines and cosines of; 0 if they are not."""
    for legs in range(y.shape[1] // 2, 0, -1):
        radii = np.hypot(y[:, :legs], y[:, legs : 2 * legs])
        on_circle = np.abs(radii - 1) < WAVE_TOLERANCE
        if (on_circle | (radii == 0)).all() and on_circle.mean() > 0.2:
            return legs
    return 0


def paced_entries(
    y: Floats, command: Floats, names: Sequence[str], rate: float, rule: StandstillRule | None
) -> Iterator[Entry]:
    """Clocks that may give the columns y, less their `phases`, which depend on all the rest."""
    legs = y.shape[1] // 2
    moving = ~rule.standing if rule else np.ones(len(y), bool)
    pairs = moving[1:] & moving[:-1]
    steps = wrapped(np.diff(np.arctan2(y[:, 0], y[:, legs])) / (2 * np.pi))[pairs]
    if not steps.size:
        return
    waves = None if np.median(steps) > 0 else ["cos", "sin"]
    readings: list[Entry] = [{}]
    if rule:
        first = y[rule.standing.argmax()]
        sin, cos = first[[0, legs]][:: -1 if waves else 1]
        phase = shortest_decimal(np.arctan2(sin, cos) / (2 * np.pi) % 1, PHASE_TOLERANCE) % 1
        shown = {"phase": phase} if first.any() else {"value": 0.0}
        readings = [shown | way for way in ({}, {"pause": True}, {"restart": True})]
    for (period, pace), reading in itertools.product(
        _laws(np.abs(steps), pairs, command, names, rate), readings
    ):
        standstill = rule and rule.entry(**reading)
        for own in [pace, pace | {"above": rule.below}] if rule and pace else [pace]:
            yield pruned(term="clock", period=period, waves=waves, standstill=standstill, pace=own)


def _laws(
    steps: Floats, pairs: Flags, command: Floats, names: Sequence[str], rate: float
) -> Iterator[tuple[float, Entry]]:
    """The period and the `pace` of each law that gives these increments."""
    if np.ptp(steps) < 2 * STEP_TOLERANCE:
        yield _period(float(steps.mean() * rate)), {}
        return
    groups = [list(names), *([list(names[:count]) for count in (3, 2)]), *([n] for n in names)]
    for group, immediate in itertools.product(dict.fromkeys(map(tuple, groups)), (False, True)):
        speed = np.linalg.norm(command[:, [names.index(name) for name in group]], axis=1)
        speed = (speed[1:] if immediate else speed[:-1])[pairs]
        free = (steps > steps.min() + STEP_TOLERANCE) & (steps < steps.max() - STEP_TOLERANCE)
        features = np.column_stack([np.ones(len(speed)), speed])
        if (line := ransac(features[free], steps[free], STEP_TOLERANCE)) is None or line[0] <= 0:
            continue
        base, gain = (line * rate).tolist()
        bounded = np.abs(features @ line - steps) > 3 * STEP_TOLERANCE
        up_to = float(np.median(steps[bounded] - line[0]) / line[1]) if bounded.any() else None
        if up_to is None or up_to > 0:
            pace = pruned(
                gain=shortest_decimal(gain, 2e-7),
                up_to=up_to and shortest_decimal(up_to, 1e-4),
                columns=None if group == tuple(names) else list(group),
                immediate=immediate or None,
            )
            yield _period(base), pace


def _period(frequency: float) -> float:
    """Training states a period or a frequency."""
    hertz, seconds = (shortest_decimal(each, 1e-6 * each) for each in (frequency, 1 / frequency))
    return seconds if digits(seconds) <= digits(hertz) else 1 / hertz


def leg_phases(y: Floats, unshifted: Floats, entry: Entry, rule: StandstillRule | None) -> Entry:
    """The `phases` that turn the clock's (ticks, 2) sine and cosine into the columns y."""
    legs = y.shape[1] // 2
    moving = ~rule.standing if rule else np.ones(len(y), bool)
    sign = -1 if entry.get("waves") else 1
    seen = np.arctan2(y[moving, :legs], y[moving, legs:])
    shifts = sign * (seen - np.arctan2(*unshifted[moving].T)[:, None])[0] / (2 * np.pi)
    phases = [shortest_decimal(shift % 1, 2 * PHASE_TOLERANCE) % 1 for shift in shifts.tolist()]
    return {} if phases == [0.0] else {"phases": phases}
