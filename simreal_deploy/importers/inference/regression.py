"""Fits that are exact but for rounding, and for ticks at which something saturates."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.inference.rounding import SINGLE, tidy

EXACT = 4e-6  # of a value's size: some thirty roundings in single precision
DRAWS = 300
MIN_AGREEING = 8  # ticks; twice the most coefficients that are fitted


def size(*arrays: Floats) -> float:
    """What rounding errors are in proportion to."""
    return max(1.0, *(float(np.abs(array).max(initial=0.0)) for array in arrays))


def is_still(values: Floats) -> Flags:
    """For each column, whether it only changes by rounding."""
    return np.asarray(np.ptp(values, axis=0) <= EXACT * np.maximum(np.abs(values[0]), 0.01))


def inside(values: Floats) -> Flags:
    """The ticks at which a column is at neither of its extremes, where a clip may have acted."""
    low, high = values.min(axis=0), values.max(axis=0)
    margin = EXACT * np.maximum(np.abs(low), np.abs(high))
    return np.asarray((values > low + margin) & (values < high - margin))


class LinearFit(NamedTuple):
    """`y = slope * x + intercept`, with what the data leave open."""

    slope: float
    x_mean: float
    y_mean: float
    noise: float
    """In y."""
    span: float
    """Of x."""

    @classmethod
    def through(cls, x: Floats, y: Floats) -> "LinearFit | None":
        if len(x) < 3 or is_still(x):
            return None
        x_mean = float(x.mean())
        y_mean = float(y.mean())
        slope = float((x - x_mean) @ (y - y_mean) / ((x - x_mean) @ (x - x_mean)))
        worst = np.abs(y - y_mean - slope * (x - x_mean)).max()
        noise = max(worst, SINGLE * (np.abs(y).max() + abs(slope) * np.abs(x).max()))
        return cls(slope, x_mean, y_mean, float(noise), float(np.ptp(x))) if slope else None

    def at(self, x: Floats) -> Floats:
        return self.y_mean + self.slope * (x - self.x_mean)

    def solve(self, y: float) -> float:
        """The x that gives y, rounded."""
        steps = (y - self.y_mean) / self.slope
        doubt = self.noise + abs(steps) * self.slope_tolerance
        return tidy(self.x_mean + steps, doubt / abs(self.slope))

    @property
    def slope_tolerance(self) -> float:
        return 2 * self.noise / self.span

    @property
    def scale(self) -> float:
        return tidy(self.slope, self.slope_tolerance)

    @property
    def is_identity(self) -> bool:
        return self.scale == 1 and self.solve(0.0) == 0


def consensus(features: Floats, y: Floats, tolerance: float) -> Floats | None:
    """The coefficients on which the most rows agree, if a fifth of them do."""
    rows, count = features.shape
    needed = max(MIN_AGREEING, rows // 5)
    if rows < needed:
        return None
    best = np.linalg.lstsq(features, y, rcond=None)[0]
    if np.abs(features @ best - y).max() > tolerance:
        picks = np.random.default_rng(0).integers(rows, size=(DRAWS, count))
        tries = (np.linalg.pinv(features[picks]) @ y[picks, None])[..., 0]
        errors = np.abs(tries @ features.T - y)
        agreeing = errors[(errors <= 3 * tolerance).sum(axis=1).argmax()] <= 3 * tolerance
        for _ in range(3):
            if agreeing.sum() < needed:
                return None
            best = np.linalg.lstsq(features[agreeing], y[agreeing], rcond=None)[0]
            agreeing = np.abs(features @ best - y) <= tolerance
    return np.asarray(best, dtype=float)
