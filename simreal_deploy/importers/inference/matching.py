"""Finds the signals that each column of an observation is a delayed, scaled, clipped copy of."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.importers.inference.bank import Bank, Signal
from simreal_deploy.importers.inference.regression import EXACT, LinearFit, inside, is_still, size

MAX_AGE = 100  # ticks, and at most a third of the trace
MAX_FITS = 12  # for a column; so many are ambiguous, whatever they are
SCREEN = 1e-4  # the share of a column's variance that may be unexplained, for a closer look
SCREEN_ROWS = 300  # at least; a longer trace is thinned out for that, but not for the closer look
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
    """The signal and age that correlate best with each column that moves."""


def fit_column(
    y: Floats, x: Floats, signal: Signal, age: int, exact: float = EXACT
) -> ColumnMatch | None:
    # The oldest tick is left out of the fit, so that a trace from mid-episode is recognised.
    seen = y[age + 1 :]
    source = x[1 : len(x) - age]
    masks = [np.ones(len(seen), bool), *[inside(seen)] * _is_rich(seen)]
    for rows in masks:
        if (line := LinearFit.through(source[rows], seen[rows])) is None:
            continue
        tolerance = exact * (size(seen) + abs(line.slope) * size(source[rows]))
        if np.ptp(seen) < 10 * tolerance:
            continue
        linear = line.at(x[: len(x) - age])
        low = y[age:].min()
        high = y[age:].max()
        known = slice(signal.kind.term == "last_target", None)  # it starts at the default pose
        low = low if linear[known].min() < low - tolerance else -np.inf
        high = high if linear[known].max() > high + tolerance else np.inf
        agrees = np.abs(np.clip(linear, low, high) - y[age:]) <= tolerance
        if agrees[1:].all():
            filled = bool((np.abs(y[:age] - y[0]) <= tolerance).all())
            return ColumnMatch(
                signal, age, line, low, high, tolerance, filled and all(agrees[known])
            )
    return None


def match_columns(observation: Floats, bank: Bank) -> Matches:
    ticks, width = observation.shape
    matches = Matches([[] for _ in range(width)], {})
    signals = list(bank.values)
    if not signals:
        return matches
    values = np.column_stack(list(bank.values.values()))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    rich = np.array([_is_rich(column[1:]) for column in observation.T])
    is_open = ~is_still(observation)
    least = np.full(width, np.inf)
    stride = max(ticks // SCREEN_ROWS, 1)
    for age in range(min(MAX_AGE, ticks // 3) + 1):
        if not (columns := np.flatnonzero(is_open)).size:
            break
        seen = observation[age + 1 :: stride, columns]
        earlier = values[1 : ticks - age : stride]
        shares = _unexplained(seen, earlier, inside(seen) | ~rich[columns])
        for column, share in zip(columns.tolist(), shares, strict=True):
            if share.min() < least[column]:
                least[column] = share.min()
                matches.nearest[column] = (signals[share.argmin()], age)
            found: list[ColumnMatch] = []
            for signal in (signals[place] for place in np.flatnonzero(share < SCREEN)):
                if len(found) < MAX_FITS:
                    fit = fit_column(observation[:, column], bank.values[signal], signal, age)
                    found += [fit] if fit else []
            if any(fit.from_reset for fit in found):
                matches.fits[column] = found
                is_open[column] = False
            elif not matches.fits[column]:
                matches.fits[column] = found
    return matches


def _is_rich(y: Floats) -> bool:
    """It has values enough to leave its extremes out. Those that differ by rounding are one."""
    return bool((np.diff(np.sort(y)) > EXACT * size(y)).sum() + 1 >= MIN_LEVELS)


def _unexplained(seen: Floats, values: Floats, rows: Flags) -> Floats:
    """(columns, signals) one less the squared correlation, over each column's own rows."""
    weights = rows.astype(float)
    counts = np.maximum(weights.sum(axis=0), 1.0)
    centred = (seen - (weights * seen).sum(axis=0) / counts) * weights
    spread = weights.T @ values**2 - (weights.T @ values) ** 2 / counts[:, None]
    product = np.where(spread > 1e-9, spread, np.inf) * ((centred**2).sum(axis=0) + 1e-30)[:, None]
    return np.asarray(1.0 - (centred.T @ values) ** 2 / product)
