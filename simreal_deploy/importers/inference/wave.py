"""Recognises a sine or a sawtooth in one column."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.importers.inference.regression import magnitude, ransac

# Relative to a wave's amplitude. Training often sums its phase in single precision, which drifts.
WAVE_TOLERANCE = 2e-4
PHASE_TOLERANCE = 3e-5  # cycles


class Wave(NamedTuple):
    """`level + height * shape(phase)`, where the shape is `sin` or `phase`."""

    shape: str
    step: float
    """Cycles a tick."""
    height: float
    level: float
    slack: float = 0.0
    """Cycles by which a sawtooth's phase may be off, as no tick fell right on its jump."""

    def phase(self, y: Floats, cycles: Floats) -> float | None:
        """The phase offset, in cycles, at which the wave gives y at `cycles`; None if none does."""
        unit = (y - self.level) / self.height
        if self.shape == "phase":
            rest = unit - cycles
            errors = wrapped(rest - rest[0])
            phase = rest[0] + errors.mean()
        else:
            basis = np.column_stack([np.sin(2 * np.pi * cycles), np.cos(2 * np.pi * cycles)])
            along, across = np.linalg.lstsq(basis, unit, rcond=None)[0]
            phase = np.arctan2(across, along) / (2 * np.pi)
            errors = unit - np.sin(2 * np.pi * (cycles + phase))
        return float(phase) if np.abs(errors).max() <= 2 * WAVE_TOLERANCE else None


def wrapped(cycles: Floats | float) -> Floats:
    """Into [-0.5, 0.5)."""
    return np.asarray((cycles + 0.5) % 1.0 - 0.5)


def find_wave(y: Floats) -> Wave | None:
    """The column may pause and jump, as at a standstill."""
    changes = np.abs(np.diff(y)) > 1e-7 * magnitude(y)
    paused = ~changes[1:] & ~changes[:-1]
    near_pause = np.convolve(paused, np.ones(3)) > 0
    near_pause[:2] |= ~changes[0]
    near_pause[0] = True  # it may be a history's fill
    ticks = np.flatnonzero(~(near_pause[:-2] | near_pause[1:-1] | near_pause[2:])) + 1
    if len(ticks) < 8:
        return None
    return _sawtooth(y, ticks) or _sine(y, ticks)


def _sawtooth(y: Floats, ticks: Indices) -> Wave | None:
    """Fit `y[k] = level + height ((step k + phase) mod 1)` from the first differences of y.

    They are `height step` on the ramp, and `height (step - 1)` at a jump.
    """
    changes = y[ticks + 1] - y[ticks]
    rise = np.median(changes)
    tolerance = 2e-5 * np.ptp(y)
    rising = np.abs(changes - rise) <= tolerance
    if rising.mean() < 0.5 or not (drops := changes[changes * rise < 0]).size:
        return None
    counts = (np.abs(drops[:200, None] - drops) <= tolerance).sum(axis=1)
    jumps = np.abs(changes - drops[counts.argmax()]) <= tolerance
    height = changes[rising].mean() - changes[jumps].mean()
    rows = ticks[rising | jumps]
    step = (changes + height * jumps)[rising | jumps].mean() / height
    unit = y[np.union1d(rows, rows + 1)] / height
    lowest, highest = unit.max() - 1, unit.min()  # that the level can be, in heights
    for usual in (0.0, -0.5, -1.0):
        if lowest - PHASE_TOLERANCE <= usual <= highest + PHASE_TOLERANCE:
            return Wave("phase", step, height, usual * height)
    slack = max(highest - lowest - 4 * PHASE_TOLERANCE, 0.0) / 2
    return Wave("phase", step, height, (highest - slack) * height, slack)


def _sine(y: Floats, ticks: Indices) -> Wave | None:
    """Fit `y[k] = level + a sin(w k) + b cos(w k)`, with w in rad a tick.

    Prony's method gives a first w: a sinusoid obeys `y[k-1] + y[k+1] = 2 cos(w) y[k] + c`, which
    RANSAC fits. Three Gauss-Newton steps on the longest run of inliers then refine w.
    """
    features = np.column_stack([y, np.ones(len(y))])[ticks]
    sums = y[ticks - 1] + y[ticks + 1]
    tolerance = WAVE_TOLERANCE * np.ptp(y) / 10
    solution = ransac(features, sums, tolerance)
    if solution is None or abs(solution[0]) >= 2:
        return None
    ticks = ticks[np.abs(features @ solution - sums) <= tolerance]
    run = max(np.split(ticks, np.flatnonzero(np.diff(ticks) > 1) + 1), key=len)
    if len(run) < 8:
        return None
    angle = np.arccos(solution[0] / 2)
    time = run - run.mean()
    for _ in range(3):
        sin, cos = np.sin(angle * time), np.cos(angle * time)
        basis = np.column_stack([sin, cos, np.ones(len(run))])
        a, b, level = np.linalg.lstsq(basis, y[run], rcond=None)[0]
        jacobian = np.column_stack([basis, time * (a * cos - b * sin)])
        angle += np.linalg.lstsq(jacobian, y[run], rcond=None)[0][3]
    height = float(np.hypot(a, b))
    return Wave("sin", float(angle / (2 * np.pi)), height, level) if angle > 0 and height else None
