"""What the data tell of each parameter, and what they cannot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.sysid.core.parameters import Space

CONFIDENCE = 0.9
DEVIATIONS = float(special.ndtri(0.5 + CONFIDENCE / 2))  # to each end of a normal interval
PRIOR = 12.0  # the information in knowing only the range: that of a uniform distribution
AT_BOUND = 1e-3  # of the range
UNEXCITED = 0.01  # of the squared misfit: what crossing the whole range must add, at least
ALIKE = 0.97  # the share of a parameter's effect that others can imitate, if interchangeable
LINKED = 0.7  # the correlation of two estimates that puts them in one such group


class Linearization(NamedTuple):
    """Of residuals r about some values, by blocks of data, such as clips, whose errors are taken
    to be independent. J is dr over shares of each parameter's range (`Space.to_unit`).
    """

    information: Floats
    """(blocks, parameters, parameters) J'J."""
    gradient: Floats
    """(blocks, parameters) J'r."""
    cost: Floats
    """(blocks,) r'r."""

    @classmethod
    def of(cls, jacobian: Floats, residuals: Floats) -> "Linearization":
        """From (blocks, parameters, n) and (blocks, n). What is not finite counts for nothing."""
        slopes, errors = (np.where(np.isfinite(a), a, 0.0) for a in (jacobian, residuals))
        gradient = (slopes @ errors[..., None])[..., 0]
        return cls(slopes @ slopes.swapaxes(1, 2), gradient, np.square(errors).sum(axis=1))

    def unexcited(self) -> Flags:
        effect = np.diagonal(self.information.sum(axis=0))
        return np.asarray(effect <= UNEXCITED * self.cost.sum())


@dataclass(frozen=True)
class Uncertainty:
    """Arrays have an entry a parameter, in its own unit."""

    deviation: Floats
    """Of the normal distribution that has the same 90% interval, before the bounds cut it."""
    low: Floats
    high: Floats
    at_bound: Flags
    unexcited: Flags
    """The motion says nothing of these."""
    groups: Sequence[Sequence[int]] = ()
    """Parameters that can stand in for each other."""
    correlation: Floats | None = None

    @classmethod
    def of(
        cls,
        space: Space,
        values: Floats,
        deviation: Floats,
        unexcited: Flags | None = None,
        groups: Sequence[Sequence[int]] = (),
        correlation: Floats | None = None,
    ) -> "Uncertainty":
        idle = np.zeros(len(space), bool) if unexcited is None else unexcited
        reach = np.where(idle, np.inf, DEVIATIONS * deviation)
        shares = space.to_unit(values)
        low, high = np.maximum(values - reach, space.low), np.minimum(values + reach, space.high)
        at_bound = (np.minimum(shares, 1.0 - shares) < AT_BOUND) & ~idle
        return cls(deviation, low, high, at_bound, idle, groups, correlation)

    def separately(self) -> Floats:
        """Deviations for draws that know nothing of each other.

        The members of a group are only that uncertain together, so each gets the deviation that
        is left with the others fixed.
        """
        deviation = self.deviation.copy()
        for group in self.groups if self.correlation is not None else ():
            own = np.asarray(self.correlation)[np.ix_(group, group)] + 1e-9 * np.eye(len(group))
            deviation[list(group)] /= np.sqrt(np.maximum(np.diagonal(np.linalg.inv(own)), 1.0))
        return deviation


def assess(space: Space, values: Floats, local: Linearization, prior: float = 0.0) -> Uncertainty:
    """By a jackknife over the blocks: how far the fit would move without each.

    Errors within a block are strongly correlated, so the Fisher information alone would give
    intervals that are many times too narrow. `prior` is the weight that the fit gave to the
    squared distance from nominal, in shares of the ranges; what it decided stays uncertain.
    """
    information = local.information.sum(axis=0)
    blocks = len(local.cost)
    eye = np.eye(len(space))
    prior = max(prior, 1e-6 * float(local.cost.sum()), 1e-12 * float(np.trace(information)), 1e-30)
    curvature = information + prior * eye
    pulls = local.gradient - local.gradient.mean(axis=0)
    moves = np.linalg.solve(curvature - local.information, pulls[..., None])[..., 0]
    moves -= moves.mean(axis=0)
    # With few blocks the spread is itself uncertain, and more so if a few of them decide it.
    squares = np.square(moves)
    deciding = 3.0 * squares.sum(axis=0) ** 2 / np.maximum(np.square(squares).sum(axis=0), 1e-300)
    freedom = np.clip(deciding, 1.0, max(blocks - 1, 1))
    moves *= special.stdtrit(freedom, 0.5 + CONFIDENCE / 2) / DEVIATIONS
    leaning = prior * np.linalg.inv(curvature)
    covariance = moves.T @ moves * (blocks - 1) / blocks + leaning @ leaning.T / PRIOR
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-24))
    correlation = covariance / np.outer(deviation, deviation)
    idle = local.unexcited()
    widest = PRIOR**-0.5
    deviation = np.where(idle | (blocks < 2), widest, np.minimum(deviation, widest))
    groups = interchangeable(information, ~idle)
    return Uncertainty.of(
        space, values, deviation * (space.high - space.low), idle, groups, correlation
    )


def interchangeable(information: Floats, among: Flags) -> list[list[int]]:
    """Groups in which a change of one parameter can be all but undone by the others."""
    places = np.flatnonzero(among & (np.diagonal(information) > 0))
    if not places.size:
        return []
    size = np.sqrt(np.diagonal(information)[places])
    cosines = information[np.ix_(places, places)] / np.outer(size, size)
    inverse = np.linalg.inv(cosines + 1e-4 * np.eye(len(places)))
    inflation = np.diagonal(inverse)
    imitated = 1.0 - 1.0 / inflation > ALIKE
    needs = np.abs(inverse / np.sqrt(np.outer(inflation, inflation))) > LINKED
    count, labels = connected_components(needs & (imitated | imitated[:, None]), directed=False)
    groups = (places[labels == label].tolist() for label in range(count))
    return [group for group in groups if len(group) > 1]
