"""How a column of the trace relates to the columns that the bundle makes.

This is model selection among exact least-squares fits: an affine map of the same column, a clip,
an affine map of another column or of another tick, a first-order filter, and white noise.
"""

from typing import Literal, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats

LAGS = (1, -1, 2, -2, 3, -3)
MIN_TICKS = 5  # for an affine fit
EXACT = 2e-3  # of a column's range: the largest residual of a fit that counts as exact


class Relation(NamedTuple):
    """`expected[t] = scale * actual[t - lag, source] + offset`, if `kind` is "affine".

    `expected` is the trace's column, and `actual` holds the bundle's. Of a filter, `scale` is the
    weight of the newest value.
    """

    kind: Literal["affine", "constant", "clipped", "unclipped", "filtered", "noise", "none"]
    source: int = -1
    scale: float = 1.0
    offset: float = 0.0
    lag: int = 0


def affine_fit(actual: Floats, expected: Floats) -> tuple[float, float] | None:
    """The least-squares scale and offset from one (ticks,) column to another, if they are exact."""
    if len(actual) < MIN_TICKS or min(np.ptp(actual), np.ptp(expected)) < 1e-6:
        return None
    centred = actual - actual.mean()
    scale = float(centred @ expected / (centred @ centred))
    offset = float(expected.mean() - scale * actual.mean())
    exact = np.abs(scale * actual + offset - expected).max() <= 1e-6 + EXACT * np.ptp(expected)
    return (scale, offset) if exact else None


def relate(column: int, actual: Floats, expected: Floats, others: list[int]) -> Relation:
    """Tries the relations in turn, from the simplest.

    `actual` is (ticks, columns), and `expected`, (ticks,), should equal `actual[:, column]`.
    `others` are the columns that it may have come from instead, in order of preference.
    """
    own = actual[:, column]
    if np.ptp(expected) < 1e-6:
        if np.ptp(own) < 1e-6:
            return Relation("affine", column, 1.0, expected[0] - own[0])
        return Relation("constant", column, 1.0, expected[0])
    if fit := affine_fit(own, expected):
        return Relation("affine", column, *fit)
    for kind, flat in (("clipped", expected), ("unclipped", own)):
        inside = (flat > flat.min()) & (flat < flat.max())
        if np.allclose(own[inside], expected[inside], atol=1e-3) and inside.any():
            return Relation(kind, column)  # type: ignore[arg-type]
    for source in _most_correlated(actual, expected, others):
        if fit := affine_fit(actual[:, source], expected):
            return Relation("affine", source, *fit)
    for lag in LAGS:
        ticks = np.arange(max(LAGS), len(own) - max(LAGS))
        if fit := affine_fit(own[ticks - lag], expected[ticks]):
            return Relation("affine", column, *fit, lag)
    # A clip may hide another mistake, so these fits leave the clipped ticks out.
    for source in [column, *_most_correlated(actual, expected, others)]:
        ends = [actual[:, source], expected]
        inside = np.all([(end > end.min()) & (end < end.max()) for end in ends], axis=0)
        if fit := affine_fit(actual[inside, source], expected[inside]):
            return Relation("affine", source, *fit)
    return _filter_or_noise(column, own, expected)


def _most_correlated(actual: Floats, expected: Floats, others: list[int]) -> list[int]:
    centred = actual[:, others] - actual[:, others].mean(axis=0)
    target = expected - expected.mean()
    sizes = np.linalg.norm(centred, axis=0) * np.linalg.norm(target) + 1e-12
    correlation = np.round(np.abs(target @ centred) / sizes, 5)
    return [others[place] for place in np.argsort(-correlation, kind="stable")[:3]]


def _filter_or_noise(column: int, own: Floats, expected: Floats) -> Relation:
    """Fits y[t] = a x[t] + b z[t - 1] + c, with z = y (an exponential filter) or z = x (two taps).

    Failing that, an error with little autocorrelation is noise.
    """
    for past in (expected, own):
        parts = np.column_stack([own[1:], past[:-1], np.ones(len(own) - 1)])
        weights = np.linalg.lstsq(parts, expected[1:], rcond=None)[0]
        if np.abs(parts @ weights - expected[1:]).max() <= EXACT * np.ptp(expected):
            return Relation("filtered", column, float(weights[0] / (weights[0] + weights[1])))
    error = expected - own
    white = abs(error[1:] @ error[:-1]) < 0.3 * (error @ error)
    if white and np.count_nonzero(np.abs(error) > 1e-6) > 0.9 * len(error):
        return Relation("noise", column)
    return Relation("none")
