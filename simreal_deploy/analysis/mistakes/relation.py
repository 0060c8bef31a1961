"""How a column of the trace relates to the columns that the bundle makes."""

from typing import Literal, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats

LAGS = (1, -1, 2, -2, 3, -3)
MIN_TICKS = 5  # that a line is fitted to
EXACT = 2e-3  # of a column's spread


class Relation(NamedTuple):
    """`wanted[t] = scale * ours[t - lag, source] + offset`, but for what `how` says."""

    how: Literal["line", "constant", "clipped", "unclipped", "filtered", "noise", "none"]
    source: int = -1
    scale: float = 1.0
    offset: float = 0.0
    lag: int = 0


def line(ours: Floats, wanted: Floats) -> tuple[float, float] | None:
    """Scale and offset, if they make one the other."""
    if len(ours) < MIN_TICKS or min(np.ptp(ours), np.ptp(wanted)) < 1e-6:
        return None
    centred = ours - ours.mean()
    scale = float(centred @ wanted / (centred @ centred))
    offset = float(wanted.mean() - scale * ours.mean())
    exact = np.abs(scale * ours + offset - wanted).max() <= 1e-6 + EXACT * np.ptp(wanted)
    return (scale, offset) if exact else None


def relate(column: int, ours: Floats, wanted: Floats, others: list[int]) -> Relation:
    """`wanted` stands where `ours[:, column]` does. `others` are more sources, the best first."""
    own = ours[:, column]
    if np.ptp(wanted) < 1e-6:
        same = np.ptp(own) < 1e-6
        return Relation("line" if same else "constant", column, 1.0, wanted[0] - same * own[0])
    if fit := line(own, wanted):
        return Relation("line", column, *fit)
    for how, flat in (("clipped", wanted), ("unclipped", own)):
        inside = (flat > flat.min()) & (flat < flat.max())
        if np.allclose(own[inside], wanted[inside], atol=1e-3) and inside.any():
            return Relation(how, column)  # type: ignore[arg-type]
    for source in _likeliest(ours, wanted, others):
        if fit := line(ours[:, source], wanted):
            return Relation("line", source, *fit)
    for lag in LAGS:
        ticks = np.arange(max(LAGS), len(own) - max(LAGS))
        if fit := line(own[ticks - lag], wanted[ticks]):
            return Relation("line", column, *fit, lag)
    for source in [column, *_likeliest(ours, wanted, others)]:  # a clip, and something else too
        ends = [ours[:, source], wanted]
        inside = np.all([(end > end.min()) & (end < end.max()) for end in ends], axis=0)
        if fit := line(ours[inside, source], wanted[inside]):
            return Relation("line", source, *fit)
    return _inexact(column, own, wanted)


def _likeliest(ours: Floats, wanted: Floats, others: list[int]) -> list[int]:
    centred = ours[:, others] - ours[:, others].mean(axis=0)
    target = wanted - wanted.mean()
    sizes = np.linalg.norm(centred, axis=0) * np.linalg.norm(target) + 1e-12
    closeness = np.round(np.abs(target @ centred) / sizes, 5)
    return [others[place] for place in np.argsort(-closeness, kind="stable")[:3]]


def _inexact(column: int, own: Floats, wanted: Floats) -> Relation:
    for past in (wanted, own):
        parts = np.column_stack([own[1:], past[:-1], np.ones(len(own) - 1)])
        weights = np.linalg.lstsq(parts, wanted[1:], rcond=None)[0]
        if np.abs(parts @ weights - wanted[1:]).max() <= EXACT * np.ptp(wanted):
            return Relation("filtered", column, float(weights[0] / (weights[0] + weights[1])))
    error = wanted - own
    unpatterned = abs(error[1:] @ error[:-1]) < 0.3 * (error @ error)
    if unpatterned and np.count_nonzero(np.abs(error) > 1e-6) > 0.9 * len(error):
        return Relation("noise", column)
    return Relation("none")
