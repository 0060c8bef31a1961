"""DROPO's likelihood: each clip draws its normalised parameters u from N(mean, diag(sigma^2)).

The outputs y at a clip's end are taken to be normal. With J = dy/du, b = d2y/du2 sigma^2 / 2 for
each parameter, and V the response of y to the joints' initial speeds:

    E[y]   = y(mean) + sum_parameters b
    cov[y] = J diag(sigma^2) J' + 2 b b' + V diag(speed_noise^2) V' + diag(epsilon)

Without the term in V, noise on the logged initial speeds would pass for a spread of parameters.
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
SIGMA_POINT_DISTANCE = 3.0**0.5  # in sigmas: three points then match a normal's first five moments
MIN_PERTURBATION = 2e-3  # any less, and contact or solver noise would pass for a gradient
MAX_DIVERGED = 0.1  # the fraction of clips whose replays may diverge
STUDENT_DOF = 4.0  # degrees of freedom of the heavy-tailed likelihood
MAX_SWEEPS = 60
TOLERANCE = 1e-6  # nats for each output


class Estimate(NamedTuple):
    """Everything that the likelihood is maximised over."""

    mean: Floats
    """(parameters,) normalised."""
    sigma: Floats
    """(parameters,) normalised standard deviations."""
    epsilon: Floats
    """(outputs,) the variance of the error that the parameters need not explain."""
    speed_noise: Floats
    """(joints,) the deviation of each logged initial speed, in multiples of `SPEED_STEP`."""


def sigma_points(estimate: Estimate) -> Floats:
    """(1 + 2 parameters, parameters): the mean, each parameter raised, and each lowered."""
    mean = estimate.mean
    steps = np.diag(np.maximum(SIGMA_POINT_DISTANCE * estimate.sigma, MIN_PERTURBATION))
    return np.asarray((mean + np.vstack([0.0 * mean, steps, -steps])).clip(0.0, 1.0))


@dataclass(frozen=True)
class Surrogate:
    """A local model of the clips' outputs about `centre`. It is zero where a value is unknown."""

    centre: Floats
    """(parameters,) normalised."""
    residuals: Floats
    """(clips, outputs) simulated at the centre, minus logged."""
    second_order: Floats
    """(clips, outputs, parameters) b: how far each parameter's spread moves the mean output."""
    jacobian: Floats
    """(clips, outputs, parameters) J."""
    speed_jacobian: Floats
    """(clips, outputs, joints) V."""
    known: Flags
    """(clips, outputs) where both the log and the replay have a value."""
    diverged: float
    """The fraction of clips whose replay diverged at the centre."""

    @classmethod
    def of(cls, estimate: Estimate, outputs: Floats, logged: Floats) -> "Surrogate":
        """By central differences, from `outputs` of shape (replays, clips, outputs).

        The replays are at the `sigma_points`, and then with each joint's initial speed raised.
        """
        points = sigma_points(estimate)
        count = len(estimate.mean)
        sides = (outputs[1 : len(points)] - outputs[0]).reshape(2, count, *logged.shape)
        steps = (points[1:] - points[0]).sum(axis=1).reshape(2, count, 1, 1) * np.isfinite(sides)
        sides = np.nan_to_num(sides)
        width = steps[0] - steps[1]
        jacobian = (sides[0] - sides[1]) / np.maximum(width, 1e-12)
        # Where a bound cuts one side short, the second difference cannot be taken.
        symmetric = (width > 0) & (np.abs(steps.sum(axis=0)) < 1e-9)
        second_derivative = symmetric * sides.sum(axis=0) / np.maximum(steps[0], 1e-12) ** 2
        second_order = second_derivative * estimate.sigma[:, None, None] ** 2 / 2
        speed_jacobian = np.nan_to_num(outputs[len(points) :] - outputs[0])
        residuals = outputs[0] - logged
        known = np.isfinite(residuals)
        return cls(
            estimate.mean,
            np.where(known, residuals, 0.0),
            (second_order * known).transpose(1, 2, 0),
            (jacobian * known).transpose(1, 2, 0),
            (speed_jacobian * known).transpose(1, 2, 0),
            known,
            float(np.isnan(outputs[0]).any(axis=1).mean()),
        )

    @functools.cached_property
    def errors_at_centre(self) -> Floats:
        """(clips, outputs) E[y] minus the logged y, for a mean at the centre."""
        return np.asarray(self.residuals + self.second_order.sum(axis=2))

    def errors(self, estimate: Estimate) -> Floats:
        """(clips, outputs) E[y] minus the logged y."""
        return np.asarray(self.errors_at_centre + self.jacobian @ (estimate.mean - self.centre))

    def covariance(self, estimate: Estimate) -> Floats:
        """(clips, outputs, outputs) cov[y]."""
        factors = [
            self.jacobian * estimate.sigma,
            2**0.5 * self.second_order,  # the square of a standard normal has a variance of two
            self.speed_jacobian * estimate.speed_noise,
        ]
        root = np.concatenate(factors, axis=2)
        noise = np.where(self.known, estimate.epsilon, 1.0)
        return np.asarray(root @ root.swapaxes(1, 2) + noise[..., None] * np.eye(noise.shape[1]))

    def whitening(self, estimate: Estimate) -> Floats:
        """(clips, outputs, outputs) W = inv(L) for cov[y] = LL'; W e is standard normal."""
        root = np.linalg.cholesky(self.covariance(estimate))
        return np.asarray(np.linalg.inv(root), dtype=float)

    def negative_log_likelihood(self, estimate: Estimate, whitening: Floats | None = None) -> float:
        """sum_clips (|W e|^2 / 2 + log det L), in nats for each known output, less a constant."""
        if self.diverged > MAX_DIVERGED:
            return np.inf
        if whitening is None:
            whitening = self.whitening(estimate)
        squares = np.square(whitening @ self.errors(estimate)[..., None]).sum()
        return float((squares / 2 + _log_determinant(whitening)) / max(self.known.sum(), 1))

    def robust_negative_log_likelihood(self, estimate: Estimate) -> float:
        """The same under Student's t, so that no single clip decides a comparison."""
        if self.diverged > MAX_DIVERGED:
            return np.inf
        whitening = self.whitening(estimate)
        squares = np.square(whitening @ self.errors(estimate)[..., None]).sum(axis=(1, 2))
        costs = (STUDENT_DOF + self.known.sum(axis=1)) / 2 * np.log1p(squares / STUDENT_DOF)
        return float((costs.sum() + _log_determinant(whitening)) / max(self.known.sum(), 1))


def _log_determinant(whitening: Floats) -> float:
    """sum_clips log det L."""
    return float(-np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum())


class DistributionBounds(NamedTuple):
    nominal: Floats
    """(parameters,) where a mean stays if the data hold no information on it."""
    min_epsilon: Floats
    """(outputs,)."""
    max_epsilon: Floats
    """(outputs,)."""


def maximum_likelihood(
    surrogate: Surrogate, start: Estimate, bounds: DistributionBounds, radius: float
) -> Estimate:
    """The best distribution on the surrogate, with each mean within `radius` of its centre.

    Generalised least squares for the means alternates with a fixed-point update of the variances.
    It needs no further simulation.
    """
    estimate = start._replace(mean=surrogate.centre)
    last_cost = np.inf
    for _ in range(MAX_SWEEPS):
        whitening = surrogate.whitening(estimate)
        cost = surrogate.negative_log_likelihood(estimate, whitening)
        if abs(last_cost - cost) < TOLERANCE:
            break
        last_cost = cost
        jacobian = whitening @ surrogate.jacobian
        if radius:
            at_centre = whitening @ surrogate.errors_at_centre[..., None]
            mean = _best_mean(surrogate.centre, jacobian, at_centre, bounds, radius)
            estimate = estimate._replace(mean=mean)
        errors = whitening @ surrogate.errors(estimate)[..., None]
        sigma_ratio = _variance_ratio(jacobian, errors)
        epsilon_ratio = _variance_ratio(whitening * surrogate.known[:, None], errors)
        speed_ratio = _variance_ratio(whitening @ surrogate.speed_jacobian, errors)
        estimate = Estimate(
            estimate.mean,
            np.clip(estimate.sigma * np.sqrt(sigma_ratio), MIN_SIGMA, MAX_SIGMA),
            np.clip(estimate.epsilon * epsilon_ratio, bounds.min_epsilon, bounds.max_epsilon),
            np.maximum(estimate.speed_noise * np.sqrt(speed_ratio), 1e-9),
        )
    return estimate


def _variance_ratio(directions: Floats, errors: Floats) -> Floats:
    """(n,) the observed over the expected squared error along each of n whitened directions d.

    This is sum_clips (d'e)^2 / sum_clips d'd, for (clips, outputs, n) and (clips, outputs, 1).
    It is 1 just where the negative log-likelihood is stationary in that direction's variance.
    """
    observed = np.square((directions * errors).sum(axis=1)).sum(axis=0)
    return np.asarray(observed / np.maximum(np.square(directions).sum(axis=(0, 1)), 1e-300))


def _best_mean(
    centre: Floats, jacobian: Floats, errors: Floats, bounds: DistributionBounds, radius: float
) -> Floats:
    """One Gauss-Newton step on whitened errors, within the unit box and the trust region."""
    rows = jacobian.reshape(-1, len(centre))
    hessian = rows.T @ rows
    hessian += np.diag(PRIOR + 1e-12 * hessian.diagonal())
    gradient = rows.T @ errors.ravel() + PRIOR * (centre - bounds.nominal)
    low, high = np.maximum(-centre, -radius), np.minimum(1.0 - centre, radius)
    return np.asarray(np.clip(centre + bounded_step(hessian, gradient, low, high), 0.0, 1.0))
