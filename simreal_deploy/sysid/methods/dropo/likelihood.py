"""The likelihood of where windows ended, if each drew its parameters from normal distributions.

Parameters are in shares of their ranges. A window's end is taken to be normal, with the mean and
covariance that the distributions give it in simulation, plus epsilon on the diagonal, plus what
noise on the start's speeds grows into. That would otherwise pass for a spread of parameters.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR
from simreal_deploy.sysid.optimisers.bounded_step import bounded_step

MIN_SIGMA = 1e-5
MAX_SIGMA = 0.25
REACH = 3.0**0.5  # deviations to a probe: three points then match a normal's first five moments
MIN_PROBE = 2e-3  # any nearer, and a contact's or a solver's roughness would pass for slope
MAX_LOST = 0.1  # the share of windows that may blow up
FREEDOM = 4.0  # of the heavy-tailed cost
SWEEPS = 60
SETTLED = 1e-6  # nats a value


class Belief(NamedTuple):
    mean: Floats
    """(parameters,); so is `sigma`."""
    sigma: Floats
    epsilon: Floats
    """(outputs,) the variance of the error that the parameters need not explain."""
    doubt: Floats
    """(nudges,) the deviation of each logged speed at a window's start, in nudges."""


def probes(belief: Belief) -> Floats:
    """(1 + 2 parameters, parameters): the mean, each parameter raised, and each lowered."""
    steps = np.diag(np.maximum(REACH * belief.sigma, MIN_PROBE))
    return np.asarray((belief.mean + np.vstack([0.0 * belief.mean, steps, -steps])).clip(0.0, 1.0))


@dataclass(frozen=True)
class Response:
    """How the windows' ends move with the parameters, about `centre`. Unknown values are zero."""

    centre: Floats
    misses: Floats
    """(windows, outputs) simulated at the centre, less logged."""
    bends: Floats
    """(windows, outputs, parameters) how far each one's spread moves the mean end."""
    slopes: Floats
    """(windows, outputs, parameters)."""
    nudged: Floats
    """(windows, outputs, nudges) how far each nudge of the start moves the end."""
    known: Flags
    """(windows, outputs)."""
    lost: float
    """The share of windows that blew up at the centre."""

    @classmethod
    def of(cls, belief: Belief, ends: Floats, logged: Floats) -> "Response":
        """`ends` is (replays, windows, outputs): at the belief's `probes`, then with each nudge."""
        points = probes(belief)
        count = len(belief.mean)
        sides = (ends[1 : len(points)] - ends[0]).reshape(2, count, *logged.shape)
        steps = (points[1:] - points[0]).sum(axis=1).reshape(2, count, 1, 1) * np.isfinite(sides)
        sides = np.nan_to_num(sides)
        width = steps[0] - steps[1]
        slopes = (sides[0] - sides[1]) / np.maximum(width, 1e-12)
        # A bound cuts one side short, which leaves too little to tell a bend from.
        even = (width > 0) & (np.abs(steps.sum(axis=0)) < 1e-9)
        bends = even * sides.sum(axis=0) / np.maximum(steps[0], 1e-12) ** 2
        bends = bends * belief.sigma[:, None, None] ** 2 / 2
        nudged = np.nan_to_num(ends[len(points) :] - ends[0])
        known = np.isfinite(misses := ends[0] - logged)
        return cls(
            belief.mean,
            np.where(known, misses, 0.0),
            (bends * known).transpose(1, 2, 0),
            (slopes * known).transpose(1, 2, 0),
            (nudged * known).transpose(1, 2, 0),
            known,
            float(np.isnan(ends[0]).any(axis=1).mean()),
        )

    @functools.cached_property
    def at_centre(self) -> Floats:
        """(windows, outputs) the distribution's mean end, less the logged one."""
        return np.asarray(self.misses + self.bends.sum(axis=2))

    def errors(self, belief: Belief) -> Floats:
        return np.asarray(self.at_centre + self.slopes @ (belief.mean - self.centre))

    def covariance(self, belief: Belief) -> Floats:
        """(windows, outputs, outputs)."""
        # The square of a standard normal variable has a variance of two.
        parts = self.slopes * belief.sigma, 2**0.5 * self.bends, self.nudged * belief.doubt
        scaled = np.concatenate(parts, axis=2)
        noise = np.where(self.known, belief.epsilon, 1.0)
        return np.asarray(
            scaled @ scaled.swapaxes(1, 2) + noise[..., None] * np.eye(noise.shape[1])
        )

    def whitening(self, belief: Belief) -> Floats:
        """(windows, outputs, outputs) the matrices that make the errors standard normal."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariance(belief))), dtype=float)

    def cost(self, belief: Belief, whitening: Floats | None = None) -> float:
        """The negative log-likelihood of a value, on average, less a constant."""
        if self.lost > MAX_LOST:
            return np.inf
        white = self.whitening(belief) if whitening is None else whitening
        squares = np.square(white @ self.errors(belief)[..., None]).sum()
        volume = -np.log(np.diagonal(white, axis1=1, axis2=2)).sum()
        return float((squares / 2 + volume) / max(self.known.sum(), 1))

    def robust_cost(self, belief: Belief) -> float:
        """The same with Student's tails, so that no single window decides a comparison."""
        if self.lost > MAX_LOST:
            return np.inf
        white = self.whitening(belief)
        squares = np.square(white @ self.errors(belief)[..., None]).sum(axis=(1, 2))
        tails = (FREEDOM + self.known.sum(axis=1)) / 2 * np.log1p(squares / FREEDOM)
        volume = -np.log(np.diagonal(white, axis1=1, axis2=2)).sum()
        return float((tails.sum() + volume) / max(self.known.sum(), 1))


class DistributionBounds(NamedTuple):
    nominal: Floats
    """Where a mean stays if the data say nothing of it."""
    least: Floats
    """(outputs,) of epsilon; so is `most`."""
    most: Floats


def likeliest(
    response: Response, start: Belief, limits: DistributionBounds, reach: float
) -> Belief:
    """With means within `reach` of the centre. It needs no further simulation.

    Means and variances take turns. A variance is multiplied by the error seen along its direction
    over the error expected there, which stops where the likelihood's slope is zero.
    """
    belief = start._replace(mean=response.centre)
    last = np.inf
    for _ in range(SWEEPS):
        white = response.whitening(belief)
        if abs(last - (cost := response.cost(belief, white))) < SETTLED:
            break
        slopes = white @ response.slopes
        last = cost
        if reach:
            at_centre = white @ response.at_centre[..., None]
            belief = belief._replace(mean=_mean(response.centre, slopes, at_centre, limits, reach))
        errors = white @ response.errors(belief)[..., None]
        sigma = belief.sigma * np.sqrt(_surprise(slopes, errors))
        epsilon = belief.epsilon * _surprise(white * response.known[:, None], errors)
        belief = Belief(
            belief.mean,
            np.clip(sigma, MIN_SIGMA, MAX_SIGMA),
            np.clip(epsilon, limits.least, limits.most),
            np.maximum(belief.doubt * np.sqrt(_surprise(white @ response.nudged, errors)), 1e-9),
        )
    return belief


def _surprise(directions: Floats, errors: Floats) -> Floats:
    seen = np.square((directions * errors).sum(axis=1)).sum(axis=0)
    return np.asarray(seen / np.maximum(np.square(directions).sum(axis=(0, 1)), 1e-300))


def _mean(
    centre: Floats, slopes: Floats, errors: Floats, limits: DistributionBounds, reach: float
) -> Floats:
    flat = slopes.reshape(-1, len(centre))
    curvature = flat.T @ flat
    curvature += np.diag(PRIOR + 1e-12 * curvature.diagonal())
    pull = flat.T @ errors.ravel() + PRIOR * (centre - limits.nominal)
    box = np.maximum(-centre, -reach), np.minimum(1.0 - centre, reach)
    return np.asarray(np.clip(centre + bounded_step(curvature, pull, *box), 0.0, 1.0))
