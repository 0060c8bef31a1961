"""Matches each column of the observation to a delayed, scaled and clipped signal.

    y[k] = clip(slope * x[k - age] + intercept, low, high)

For each age, a correlation screens all pairs of column and signal. Least squares on the
unsaturated ticks then fits the pairs that pass, and a match must reproduce every tick.
"""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.inference.candidates import Candidates, Signal
from simreal_deploy.importers.inference.regression import (
    RELATIVE_TOLERANCE,
    LinearFit,
    is_constant,
    magnitude,
    unsaturated,
)

MAX_AGE = 100  # ticks, and at most a third of the trace
MAX_FITS = 12  # for a column; so many are ambiguous, whatever they are
MAX_UNEXPLAINED = 1e-4  # of a column's variance; a signal that leaves more is not fitted
SCREEN_ROWS = 300  # at least; a longer trace is subsampled for the screen, but not for the fit
MIN_LEVELS = 5  # distinct values: two at a clip, two for the line, and one to test it


class ColumnMatch(NamedTuple):
    """A column that reads `clip(line(signal), low, high)`, `age` ticks late."""

    signal: Signal
    age: int
    line: LinearFit
    low: float
    high: float
    tolerance: float
    from_reset: bool
    """Its first ticks are those of a policy with no past."""

    @property
    def clipped(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())


class Matches(NamedTuple):
    fits: list[list[ColumnMatch]]
    """For each column, those of the least age."""
    nearest: dict[int, tuple[Signal, int]]
    """The signal and age that correlate best with each column that varies."""


def fit_column(
    y: Floats, x: Floats, signal: Signal, age: int, exact: float = RELATIVE_TOLERANCE
) -> ColumnMatch | None:
    # The oldest tick is left out of the fit, so that a trace from mid-episode is recognised.
    seen = y[age + 1 :]
    source = x[1 : len(x) - age]
    masks = [np.ones(len(seen), bool)]
    if _has_levels(seen):
        masks.append(unsaturated(seen))
    for rows in masks:
        if (line := LinearFit.through(source[rows], seen[rows])) is None:
            continue
        tolerance = exact * (magnitude(seen) + abs(line.slope) * magnitude(source[rows]))
        if np.ptp(seen) < 10 * tolerance:
            continue
        linear = line.at(x[: len(x) - age])
        low = y[age:].min()
        high = y[age:].max()
        # A last target starts at the default pose, which is not known yet.
        known = slice(1 if signal.kind.term == "last_target" else 0, None)
        low = low if linear[known].min() < low - tolerance else -np.inf
        high = high if linear[known].max() > high + tolerance else np.inf
        agrees = np.abs(np.clip(linear, low, high) - y[age:]) <= tolerance
        if agrees[1:].all():
            filled = bool((np.abs(y[:age] - y[0]) <= tolerance).all())
            return ColumnMatch(
                signal, age, line, low, high, tolerance, filled and all(agrees[known])
            )
    return None


def match_columns(observation: Floats, candidates: Candidates) -> Matches:
    ticks, width = observation.shape
    matches = Matches([[] for _ in range(width)], {})
    signals = list(candidates.values)
    if not signals:
        return matches
    values = np.column_stack(list(candidates.values.values()))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    has_levels = np.array([_has_levels(column[1:]) for column in observation.T])
    is_open = ~is_constant(observation)
    least = np.full(width, np.inf)
    stride = max(ticks // SCREEN_ROWS, 1)
    for age in range(min(MAX_AGE, ticks // 3) + 1):
        if not (columns := np.flatnonzero(is_open)).size:
            break
        seen = observation[age + 1 :: stride, columns]
        earlier = values[1 : ticks - age : stride]
        fractions = _unexplained_variance(seen, earlier, unsaturated(seen) | ~has_levels[columns])
        for column, fraction in zip(columns.tolist(), fractions, strict=True):
            if fraction.min() < least[column]:
                least[column] = fraction.min()
                matches.nearest[column] = (signals[fraction.argmin()], age)
            found: list[ColumnMatch] = []
            for signal in (signals[place] for place in np.flatnonzero(fraction < MAX_UNEXPLAINED)):
                if len(found) < MAX_FITS:
                    fit = fit_column(observation[:, column], candidates.values[signal], signal, age)
                    found += [fit] if fit else []
            if any(fit.from_reset for fit in found):
                matches.fits[column] = found
                is_open[column] = False
            elif not matches.fits[column]:
                matches.fits[column] = found
    return matches


def _has_levels(y: Floats) -> bool:
    """Whether y has enough distinct values, beyond rounding, to fit without its extremes."""
    return bool((np.diff(np.sort(y)) > RELATIVE_TOLERANCE * magnitude(y)).sum() + 1 >= MIN_LEVELS)


def _unexplained_variance(seen: Floats, values: Floats, rows: Flags) -> Floats:
    """`1 - r^2`, (columns, signals), with r the Pearson correlation over each column's `rows`.

    `seen` and `rows` are (ticks, columns), and `values` is (ticks, signals).
    """
    weights = rows.astype(float)
    counts = np.maximum(weights.sum(axis=0), 1.0)
    centred = (seen - (weights * seen).sum(axis=0) / counts) * weights
    spread = weights.T @ values**2 - (weights.T @ values) ** 2 / counts[:, None]
    product = np.where(spread > 1e-9, spread, np.inf) * ((centred**2).sum(axis=0) + 1e-30)[:, None]
    return np.asarray(1.0 - (centred.T @ values) ** 2 / product)
