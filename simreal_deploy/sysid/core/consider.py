"""Consider analysis: how far the effects that a fit leaves out may have moved its estimates.

The fit holds those effects c at nominal. If they are not, its parameters u take up what they can.
With the Fisher information A of (u, c), and the fit's prior weight w, the truth lies at

    u + S c,    where S = -inv(A_uu + w I) A_uc.

The same logs tell something of c. With its posterior mean m and covariance P, the mean squared
error of u grows by

    S (P + m m') S'.

So an effect that the logs rule out costs nothing, one that they cannot see costs its whole
tolerance, and one that they show costs the bias that it gives.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.left_out import Augmented
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization, Uncertainty

PRIOR_DOF = 4.0  # of Student's t: a part that is bent or worn is far outside its tolerance
ALIKE = 0.25  # the correlation of one key's errors over joints or links, which share their parts
REWEIGHTINGS = 30
MIN_DISPERSION = 1e-9  # of the squared error, for a log with no noise
NAMED_FRACTION = 0.25  # of a parameter's variance: a key that adds more is named to the user


class ModelError(NamedTuple):
    """What the effects that are left out add to the errors of the fitted parameters."""

    covariance: Floats
    """(fitted, fitted) S (P + m m') S', in the parameters' own units."""
    keys: Floats
    """(keys,) strings: the world's keys of those effects."""
    variances: Floats
    """(keys, fitted) each key's part of the covariance's diagonal."""


def model_error(augmented: Augmented, linearization: Linearization, prior: float) -> ModelError:
    """`linearization` is of the augmented space, at its values. `prior` is the fit's weight w."""
    space = augmented.space
    count = augmented.fitted
    information = linearization.information.sum(axis=0)
    own = information[:count, :count] + prior * np.eye(count)
    sensitivity = -np.linalg.solve(own, information[:count, count:])
    sensitivity *= (space.high - space.low)[:count, None]
    mean, covariance = _posterior(augmented, linearization, prior)
    moment = (covariance + np.outer(mean, mean))[count:, count:]
    keys = np.array([parameter.entry.key for parameter in space.parameters[count:]], str)
    names = np.unique(keys)
    terms = (sensitivity @ moment) * sensitivity  # each row sums to its parameter's variance
    variances = (names[:, None] == keys) @ terms.T
    return ModelError(sensitivity @ moment @ sensitivity.T, names, variances)


def _posterior(
    augmented: Augmented, linearization: Linearization, prior: float
) -> tuple[Floats, Floats]:
    """The Gauss-Newton step d of all normalised parameters, and its covariance.

    Errors are correlated within a block, so the information A and the gradient g are divided by
    the dispersion phi = trace(inv(A) G) / rank(A), where G is the scatter of the blocks'
    gradients. With the priors' precisions Q, and the distance x from nominal:

        H = A / phi + Q,    d = -inv(H) (g / phi + Q x),    cov = inv(H) (G / phi^2 + Q) inv(H)

    Each prior is Student's t, by reweighting: its variance is
    (dof tolerance^2 + (x + d)^2) / (dof + 1). A fitted sensor bias has such a prior too, so that
    one tilt is a likelier cause than four equal offsets.
    """
    space = augmented.space
    information = linearization.information.sum(axis=0)
    gradient = linearization.gradient.sum(axis=0)
    blocks = len(linearization.cost)
    centred = linearization.gradient - gradient / blocks
    scatter = centred.T @ centred * blocks / max(blocks - 1, 1)
    inverse = np.linalg.inv(information + prior * np.eye(len(space)))
    dispersion = np.trace(inverse @ scatter) / max(np.trace(inverse @ information), 1.0)
    total_cost = float(linearization.cost.sum())
    dispersion = max(dispersion if blocks > 1 else total_cost, MIN_DISPERSION * total_cost, 1e-30)
    tolerance = augmented.tolerance / (space.high - space.low)
    distance = space.to_unit(augmented.values) - space.to_unit(space.nominal)
    known = np.isfinite(tolerance)
    decorrelation = np.linalg.inv(_prior_correlation(augmented))
    step = np.zeros(len(space))
    for _ in range(REWEIGHTINGS):
        spread = (PRIOR_DOF * tolerance**2 + (distance + step) ** 2) / (PRIOR_DOF + 1)
        roots = np.sqrt(np.where(known, 1.0 / spread, PRIOR))
        precision = decorrelation * np.outer(roots, roots)
        inverse = np.linalg.inv(information / dispersion + precision)
        step = -inverse @ (gradient / dispersion + precision @ (known * distance))
    return step, inverse @ (scatter / dispersion**2 + precision) @ inverse


def _prior_correlation(augmented: Augmented) -> Floats:
    """(parameters, parameters). A signed error, such as an offset, is each part's own."""
    entries = [parameter.entry for parameter in augmented.space.parameters]
    keys = np.array([entry.key for entry in entries])
    shared = np.isfinite(augmented.tolerance) & [entry.quantity.low >= 0 for entry in entries]
    correlation = ALIKE * (keys == keys[:, None]) * np.outer(shared, shared)
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(correlation)


def allowing_for(
    error: ModelError, space: Space, values: Floats, scatter: Uncertainty
) -> Uncertainty:
    """The uncertainty from the scatter of the data, and from the model's error too."""
    correlation = np.eye(len(space)) if scatter.correlation is None else scatter.correlation
    covariance = correlation * np.outer(scatter.deviation, scatter.deviation) + error.covariance
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-300))
    correlation = covariance / np.outer(deviation, deviation)
    named = (error.variances > NAMED_FRACTION * deviation**2) & ~scatter.unexcited
    causes = {str(key): row for key, row in zip(error.keys, named, strict=True) if row.any()}
    uniform = (space.high - space.low) / np.sqrt(PRIOR)
    deviation = np.maximum(np.minimum(deviation, uniform), scatter.deviation)
    found = Uncertainty.of(space, values, deviation, scatter.unexcited, scatter.groups, correlation)
    return replace(found, causes={key: np.flatnonzero(row).tolist() for key, row in causes.items()})
