"""Linear regressions for noise-free data, whose only errors are rounding and saturation."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.inference.rounding import FLOAT32_EPS, shortest_decimal

RELATIVE_TOLERANCE = 4e-6  # of a value's magnitude: about thirty roundings in single precision
RANSAC_SAMPLES = 300
MIN_INLIERS = 8  # ticks; twice the most coefficients that are fitted


def magnitude(*arrays: Floats) -> float:
    """The largest absolute value, and at least 1. Rounding errors are proportional to it."""
    return max(1.0, *(float(np.abs(array).max(initial=0.0)) for array in arrays))


def is_constant(values: Floats) -> Flags:
    """For each column, whether it only changes by rounding."""
    return np.asarray(
        np.ptp(values, axis=0) <= RELATIVE_TOLERANCE * np.maximum(np.abs(values[0]), 0.01)
    )


def unsaturated(values: Floats) -> Flags:
    """(ticks, ...) true where a column is at neither extreme, so that no clip can have acted."""
    low, high = values.min(axis=0), values.max(axis=0)
    margin = RELATIVE_TOLERANCE * np.maximum(np.abs(low), np.abs(high))
    return np.asarray((values > low + margin) & (values < high - margin))


class LinearFit(NamedTuple):
    """Ordinary least squares for `y = y_mean + slope * (x - x_mean)`.

        slope = sum((x - x_mean) (y - y_mean)) / sum((x - x_mean)^2)

    Errors are bounded, not Gaussian, so the slope is known to within `2 noise / span`.
    """

    slope: float
    x_mean: float
    y_mean: float
    noise: float
    """The largest absolute residual, and at least the rounding of float32, in y's unit."""
    span: float
    """The range of x."""

    @classmethod
    def through(cls, x: Floats, y: Floats) -> "LinearFit | None":
        """Fit (ticks,) arrays. None if x or y is constant, or there are under three ticks."""
        if len(x) < 3 or is_constant(x):
            return None
        x_mean = float(x.mean())
        y_mean = float(y.mean())
        slope = float((x - x_mean) @ (y - y_mean) / ((x - x_mean) @ (x - x_mean)))
        worst = np.abs(y - y_mean - slope * (x - x_mean)).max()
        noise = max(worst, FLOAT32_EPS * (np.abs(y).max() + abs(slope) * np.abs(x).max()))
        return cls(slope, x_mean, y_mean, float(noise), float(np.ptp(x))) if slope else None

    def at(self, x: Floats) -> Floats:
        return self.y_mean + self.slope * (x - self.x_mean)

    def solve(self, y: float) -> float:
        """The x that gives y, rounded."""
        steps = (y - self.y_mean) / self.slope
        uncertainty = self.noise + abs(steps) * self.slope_tolerance
        return shortest_decimal(self.x_mean + steps, uncertainty / abs(self.slope))

    @property
    def slope_tolerance(self) -> float:
        return 2 * self.noise / self.span

    @property
    def scale(self) -> float:
        return shortest_decimal(self.slope, self.slope_tolerance)

    @property
    def is_identity(self) -> bool:
        return self.scale == 1 and self.solve(0.0) == 0


def ransac(features: Floats, y: Floats, tolerance: float) -> Floats | None:
    """RANSAC for `y = X b`, where saturated ticks are the outliers.

    `features` is X, (ticks, n), and `y` is (ticks,). If least squares on all rows leaves a residual
    above `tolerance`, each of several random samples of n rows is solved exactly. The model with
    the most inliers, `|X b - y| <= 3 tolerance`, is then refitted to its inliers three times.
    Returns b, (n,), or None if under a fifth of the rows are inliers.
    """
    rows, count = features.shape
    needed = max(MIN_INLIERS, rows // 5)
    if rows < needed:
        return None
    best = np.linalg.lstsq(features, y, rcond=None)[0]
    if np.abs(features @ best - y).max() > tolerance:
        samples = np.random.default_rng(0).integers(rows, size=(RANSAC_SAMPLES, count))
        models = (np.linalg.pinv(features[samples]) @ y[samples, None])[..., 0]
        errors = np.abs(models @ features.T - y)
        inliers = errors[(errors <= 3 * tolerance).sum(axis=1).argmax()] <= 3 * tolerance
        for _ in range(3):
            if inliers.sum() < needed:
                return None
            best = np.linalg.lstsq(features[inliers], y[inliers], rcond=None)[0]
            inliers = np.abs(features @ best - y) <= tolerance
    return np.asarray(best, dtype=float)


def unexplained_variance(a: Floats, b: Floats) -> Floats:
    """`1 - r^2` for each column of a with each of b, with r the Pearson correlation.

    It is 1 where either is constant.
    """

    def unit(values: Floats) -> Floats:
        centred = values - values.mean(axis=0)
        norms = np.where(is_constant(values), np.inf, np.linalg.norm(centred, axis=0))
        return np.asarray(centred / norms)

    return np.asarray(1.0 - (unit(a).T @ unit(b)) ** 2)
