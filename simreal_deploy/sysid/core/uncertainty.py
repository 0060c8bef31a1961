"""Confidence intervals by a block jackknife, and which parameters the data cannot identify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.sysid.core.parameters import Space

CONFIDENCE = 0.9
DEVIATIONS = float(special.ndtri(0.5 + CONFIDENCE / 2))  # to each end of a normal interval
PRIOR = 12.0  # the precision (1 / variance) of a uniform distribution on [0, 1]
AT_BOUND = 1e-3  # of the range
UNEXCITED = 0.01  # of the squared error: what crossing a parameter's whole range must add
COLLINEAR = 0.97  # the R^2 of one Jacobian column on the others, above which they form a group
PARTIAL_CORRELATION = 0.7  # above which two parameters are in the same such group


class Linearization(NamedTuple):
    """The normal equations of a least-squares problem, for each block of data.

    r are the weighted residuals, and J = dr/du is their Jacobian in normalised parameters u,
    which go from 0 to 1 over each range (`Space.to_unit`). Errors are taken to be independent
    between blocks, such as clips, but not within one.
    """

    information: Floats
    """(blocks, parameters, parameters) J'J."""
    gradient: Floats
    """(blocks, parameters) J'r."""
    cost: Floats
    """(blocks,) r'r."""

    @classmethod
    def of(cls, jacobian: Floats, residuals: Floats) -> "Linearization":
        """From (blocks, parameters, n) and (blocks, n). Entries that are not finite count as 0."""
        jacobian = np.where(np.isfinite(jacobian), jacobian, 0.0)
        residuals = np.where(np.isfinite(residuals), residuals, 0.0)
        gradient = (jacobian @ residuals[..., None])[..., 0]
        return cls(jacobian @ jacobian.swapaxes(1, 2), gradient, np.square(residuals).sum(axis=1))

    def unexcited(self) -> Flags:
        """(parameters,) which ones hardly change the squared error over their whole range."""
        effect = np.diagonal(self.information.sum(axis=0))
        return np.asarray(effect <= UNEXCITED * self.cost.sum())


@dataclass(frozen=True)
class Uncertainty:
    """Each array is (parameters,), in the parameters' own units."""

    deviation: Floats
    """The standard deviation of a normal distribution with the same 90% interval."""
    low: Floats
    high: Floats
    """The ends of the 90% interval, clipped to the parameter's range."""
    at_bound: Flags
    unexcited: Flags
    """The motion holds no information on these parameters."""
    groups: Sequence[Sequence[int]] = ()
    """The indices of collinear parameters, of which only a combination is identified."""
    correlation: Floats | None = None
    """(parameters, parameters) of the estimates."""
    causes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By each key that the fit leaves out, the parameters whose intervals it widens much."""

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
        if unexcited is None:
            unexcited = np.zeros(len(space), bool)
        margin = np.where(unexcited, np.inf, DEVIATIONS * deviation)
        point = space.to_unit(values)
        low, high = np.maximum(values - margin, space.low), np.minimum(values + margin, space.high)
        at_bound = (np.minimum(point, 1.0 - point) < AT_BOUND) & ~unexcited
        return cls(deviation, low, high, at_bound, unexcited, groups, correlation)

    def conditional_deviation(self) -> Floats:
        """Standard deviations for a world, which draws each parameter independently.

        The errors of a group's members cancel, and independent draws would not. So each member
        gets its deviation with the others fixed: sigma_i / sqrt(inv(correlation)_ii).
        """
        deviation = self.deviation.copy()
        if self.correlation is None:
            return deviation
        for group in self.groups:
            block = self.correlation[np.ix_(group, group)] + 1e-9 * np.eye(len(group))
            deviation[list(group)] /= np.sqrt(np.maximum(np.diagonal(np.linalg.inv(block)), 1.0))
        return deviation


def jackknife(
    space: Space, values: Floats, linearization: Linearization, prior: float = 0.0
) -> Uncertainty:
    """The uncertainty of `values`, by a linearised delete-one-block jackknife.

    Errors within a block are strongly correlated, so the inverse of the Fisher information would
    give intervals many times too narrow. With B blocks, g_b = J_b'r_b and H = J'J + prior I:

        d_b = inv(H - J_b'J_b) (g_b - mean(g))         the move of the fit without block b
        cov = (B - 1) / B sum_b d_b d_b' + P P' / 12,  where P = prior inv(H)

    `prior` is the fit's weight on |u - nominal|^2. The second term keeps whatever that prior
    decided as uncertain as a uniform distribution over the range.
    """
    information = linearization.information.sum(axis=0)
    blocks = len(linearization.cost)
    total_cost = float(linearization.cost.sum())
    prior = max(prior, 1e-6 * total_cost, 1e-12 * float(np.trace(information)), 1e-30)
    hessian = information + prior * np.eye(len(space))
    gradients = linearization.gradient - linearization.gradient.mean(axis=0)
    moves = np.linalg.solve(hessian - linearization.information, gradients[..., None])[..., 0]
    moves -= moves.mean(axis=0)
    # Student's t widens the interval, with Satterthwaite's degrees of freedom: a variance from
    # few blocks is itself uncertain, and more so if a few of those dominate it.
    squares = np.square(moves)
    effective = 3.0 * squares.sum(axis=0) ** 2 / np.maximum(np.square(squares).sum(axis=0), 1e-300)
    degrees_of_freedom = np.clip(effective, 1.0, max(blocks - 1, 1))
    moves *= special.stdtrit(degrees_of_freedom, 0.5 + CONFIDENCE / 2) / DEVIATIONS
    shrinkage = prior * np.linalg.inv(hessian)
    covariance = moves.T @ moves * (blocks - 1) / blocks + shrinkage @ shrinkage.T / PRIOR
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-24))
    correlation = covariance / np.outer(deviation, deviation)
    unexcited = linearization.unexcited()
    uniform = PRIOR**-0.5
    deviation = np.where(unexcited | (blocks < 2), uniform, np.minimum(deviation, uniform))
    groups = collinear_groups(information, ~unexcited)
    return Uncertainty.of(
        space, values, deviation * (space.high - space.low), unexcited, groups, correlation
    )


def collinear_groups(information: Floats, among: Flags) -> list[list[int]]:
    """Groups in which the other parameters can almost undo a change of one.

    With C the information scaled to a unit diagonal, parameter i has the variance inflation
    factor inv(C)_ii, and R^2 = 1 - 1 / inv(C)_ii. Partial correlations link it to its group.
    """
    indices = np.flatnonzero(among & (np.diagonal(information) > 0))
    if not indices.size:
        return []
    norms = np.sqrt(np.diagonal(information)[indices])
    cosines = information[np.ix_(indices, indices)] / np.outer(norms, norms)
    inverse = np.linalg.inv(cosines + 1e-4 * np.eye(len(indices)))
    inflation = np.diagonal(inverse)
    collinear = 1.0 - 1.0 / inflation > COLLINEAR
    linked = np.abs(inverse / np.sqrt(np.outer(inflation, inflation))) > PARTIAL_CORRELATION
    count, labels = connected_components(linked & (collinear | collinear[:, None]), directed=False)
    groups = (indices[labels == label].tolist() for label in range(count))
    return [group for group in groups if len(group) > 1]
