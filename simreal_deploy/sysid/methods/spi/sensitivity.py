"""How clips' errors change with the parameters, and what is left of that with unknown starts."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization
from simreal_deploy.sysid.methods.spi.objective import TAILS, WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.starts import DOUBTS

STEP = 1e-5
"""Of a parameter's range, or a start's doubt. It is too short to move a touchdown by a tick:
that makes errors jump, and noisy slopes pass for information and slow the fit to a crawl."""
LEAST_LEFT = 0.1  # of the information: a lower estimate would be noise itself


class Slopes(NamedTuple):
    errors: Floats
    """(clips, blocks, channels)."""
    by_value: Floats
    """(clips, parameters, blocks, channels), for each share of a parameter's range."""
    by_start: Floats
    """(clips, 6, blocks, channels), for each multiple of `DOUBTS`."""


def slopes(misfit: WalkingObjective, values: Floats, shifts: Floats | None = None) -> Slopes:
    """By one replay of each clip for each parameter, and seven more."""
    space = misfit.space
    shifts = np.zeros((len(misfit.clips), len(DOUBTS))) if shifts is None else shifts
    found = start_slopes(misfit, values, shifts)
    shares = space.to_unit(values)
    ways = np.where(shares < 0.5, 1.0, -1.0)
    moved = values + np.diag(STEP * ways * (space.high - space.low))
    changes = misfit.errors(moved[:, None], shifts) - found.errors
    return found._replace(by_value=_rates(misfit, changes * ways[:, None, None, None]))


def start_slopes(misfit: WalkingObjective, values: Floats, shifts: Floats) -> Slopes:
    """As `slopes`, for no parameter."""
    moves = STEP * np.eye(1 + len(DOUBTS), len(DOUBTS), k=-1)
    found = misfit.errors(values, shifts + moves[:, None])
    rates = _rates(misfit, found[1:] - found[0])
    return Slopes(found[0], rates[:, :0], rates)


def _rates(misfit: WalkingObjective, changes: Floats) -> Floats:
    """A change that a sensor could show is a touchdown that has moved after all, not a slope."""
    jumped = (np.abs(changes) > misfit.floors).any(axis=-1)
    changes[np.logical_or.accumulate(jumped, axis=-1)] = 0.0
    return changes.swapaxes(0, 1) / STEP


class Reduced(NamedTuple):
    """A least-squares problem in the parameters alone: each start follows them at its best."""

    local: Linearization
    drift: Floats
    """(clips, 6) the best change of each start, with the parameters as they are."""
    follow: Floats
    """(clips, 6, parameters) and its further change with theirs."""


def eliminate_starts(found: Slopes, weights: Weights, offsets: Floats | None = None) -> Reduced:
    """By the Schur complement. `offsets` are the starts' shifts from where they are expected.

    `local.information.sum(axis=0)` is the Fisher information that the clips really hold: what a
    change of start could imitate is taken out.
    """
    rows = _weighted(found, weights).reshape(len(found.errors), -1, found.errors[0].size)
    products = rows @ rows.swapaxes(1, 2)
    own = len(DOUBTS)
    products[:, :own, :own] += np.eye(own)
    if offsets is not None:
        products[:, :own, -1] += offsets
        products[:, -1, :own] += offsets
        products[:, -1, -1] += np.square(offsets).sum(axis=1)
    best = -np.asarray(np.linalg.solve(products[:, :own, :own], products[:, :own, own:]), float)
    left = products[:, own:, own:] + products[:, own:, :own] @ best
    local = Linearization(left[:, :-1, :-1], left[:, :-1, -1], left[:, -1, -1])
    return Reduced(local, best[..., -1], best[..., :-1])


def curvature(found: Slopes, weights: Weights, reduced: Reduced) -> Floats:
    """(clips, parameters, parameters) how firmly each clip really holds the fit.

    That is less than its information, as a block counts for less when its error grows.
    """
    rows = _weighted(found, weights)
    own = len(DOUBTS)
    information = reduced.local.information
    pulls = (rows[:, :-1] * rows[:, -1:]).sum(axis=-1)
    pulls = pulls[:, own:] + reduced.follow.swapaxes(1, 2) @ pulls[:, :own]
    lost = 2 * (pulls @ pulls.swapaxes(1, 2)).sum(axis=0) / (TAILS + rows.shape[-1])
    root = np.linalg.cholesky(information.sum(axis=0) + PRIOR * np.eye(len(lost)))
    inverse = np.linalg.inv(root)
    shares, axes = np.linalg.eigh(inverse @ lost @ inverse.T)
    shrink = root @ (axes * np.sqrt(np.maximum(1.0 - shares, LEAST_LEFT))) @ axes.T @ inverse
    return np.asarray(shrink @ information @ shrink.T)


def _weighted(found: Slopes, weights: Weights) -> Floats:
    """(clips, 6 + parameters + 1, blocks, channels) both kinds of slope, and then the residuals."""
    rows = np.concatenate([found.by_start, found.by_value, found.errors[:, None]], axis=1)
    rows = weights.residuals(rows.swapaxes(0, 1)) * weights.trust(found.errors)[..., None]
    return np.nan_to_num(rows.swapaxes(0, 1))
