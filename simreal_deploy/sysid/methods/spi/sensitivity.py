"""The Jacobians of the clips' errors, and the elimination of their unknown initial states."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization
from simreal_deploy.sysid.methods.spi.objective import STUDENT_DOF, WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS

STEP = 1e-5
"""For finite differences, as a fraction of a parameter's range or of an entry of `START_SIGMAS`.

It is too short to move a touchdown by a tick. That would make the errors jump, and a noisy
Jacobian passes for information and slows the fit to a crawl.
"""
MIN_HESSIAN_RATIO = 0.1  # to the information: a lower estimate would itself be noise


class Jacobians(NamedTuple):
    """The errors of `WalkingObjective` at one point, and their Jacobians."""

    errors: Floats
    """(clips, blocks, channels)."""
    by_value: Floats
    """(clips, parameters, blocks, channels), with respect to the normalised parameters."""
    by_start: Floats
    """(clips, 6, blocks, channels), with respect to the shift of the clip's initial state."""


def error_jacobians(
    objective: WalkingObjective, values: Floats, shifts: Floats | None = None
) -> Jacobians:
    """By one-sided differences: each clip is replayed once a parameter, and seven times more."""
    space = objective.space
    shifts = np.zeros((len(objective.clips), len(START_SIGMAS))) if shifts is None else shifts
    found = start_jacobians(objective, values, shifts)
    directions = np.where(space.to_unit(values) < 0.5, 1.0, -1.0)
    perturbed = values + np.diag(STEP * directions * (space.high - space.low))
    changes = objective.errors(perturbed[:, None], shifts) - found.errors
    by_value = _derivatives(objective, changes * directions[:, None, None, None])
    return found._replace(by_value=by_value)


def start_jacobians(objective: WalkingObjective, values: Floats, shifts: Floats) -> Jacobians:
    """As `slopes`, but for the initial states alone: `by_value` has no parameters."""
    perturbations = STEP * np.eye(1 + len(START_SIGMAS), len(START_SIGMAS), k=-1)
    errors = objective.errors(values, shifts + perturbations[:, None])
    by_start = _derivatives(objective, errors[1:] - errors[0])
    return Jacobians(errors[0], by_start[:, :0], by_start)


def _derivatives(objective: WalkingObjective, changes: Floats) -> Floats:
    """From (perturbations, clips, blocks, channels) to (clips, perturbations, blocks, channels).

    A change above a sensor's floor means that a touchdown moved after all. The derivative is
    taken to be zero from that block on.
    """
    jumped = (np.abs(changes) > objective.floors).any(axis=-1)
    changes[np.logical_or.accumulate(jumped, axis=-1)] = 0.0
    return changes.swapaxes(0, 1) / STEP


class ReducedProblem(NamedTuple):
    """Least squares in the parameters alone, with each initial state at its optimum.

    For a step du of the parameters, a clip's best shift changes by start_step + start_gain du.
    """

    linearization: Linearization
    start_step: Floats
    """(clips, 6)."""
    start_gain: Floats
    """(clips, 6, parameters)."""


def eliminate_starts(
    jacobians: Jacobians, weights: Weights, offsets: Floats | None = None
) -> ReducedProblem:
    """Marginalise each clip's initial state by the Schur complement.

    With weighted Jacobians S of the shift and J of the parameters, and a unit normal prior on the
    shift, a clip's Fisher information on the parameters is

        J'J - J'S inv(S'S + I) S'J

    so whatever a wrong initial state could imitate is no information. `offsets`, (clips, 6), are
    the present shifts minus their prior mean.
    """
    clips = len(jacobians.errors)
    rows = _weighted(jacobians, weights).reshape(clips, -1, jacobians.errors[0].size)
    normal = rows @ rows.swapaxes(1, 2)
    size = len(START_SIGMAS)
    normal[:, :size, :size] += np.eye(size)
    if offsets is not None:
        normal[:, :size, -1] += offsets
        normal[:, -1, :size] += offsets
        normal[:, -1, -1] += np.square(offsets).sum(axis=1)
    best = -np.asarray(np.linalg.solve(normal[:, :size, :size], normal[:, :size, size:]), float)
    schur = normal[:, size:, size:] + normal[:, size:, :size] @ best
    linearization = Linearization(schur[:, :-1, :-1], schur[:, :-1, -1], schur[:, -1, -1])
    return ReducedProblem(linearization, best[..., -1], best[..., :-1])


def robust_hessian(jacobians: Jacobians, weights: Weights, reduced: ReducedProblem) -> Floats:
    """(clips, parameters, parameters) each clip's part of the Hessian of the Student's t cost.

    It is less than the information, as a block's weight falls when its error grows. With g the
    weighted gradient of one block, the sum over clips is

        information - 2 sum_blocks g g' / (STUDENT_DOF + channels)

    and one linear map shrinks every clip's information to give that sum.
    """
    rows = _weighted(jacobians, weights)
    size = len(START_SIGMAS)
    information = reduced.linearization.information
    gradients = (rows[:, :-1] * rows[:, -1:]).sum(axis=-1)
    gradients = gradients[:, size:] + reduced.start_gain.swapaxes(1, 2) @ gradients[:, :size]
    lost = 2 * (gradients @ gradients.swapaxes(1, 2)).sum(axis=0) / (STUDENT_DOF + rows.shape[-1])
    root = np.linalg.cholesky(information.sum(axis=0) + PRIOR * np.eye(len(lost)))
    inverse = np.linalg.inv(root)
    lost_fractions, axes = np.linalg.eigh(inverse @ lost @ inverse.T)
    scales = np.sqrt(np.maximum(1.0 - lost_fractions, MIN_HESSIAN_RATIO))
    shrink = root @ (axes * scales) @ axes.T @ inverse
    return np.asarray(shrink @ information @ shrink.T)


def _weighted(jacobians: Jacobians, weights: Weights) -> Floats:
    """(clips, 6 + parameters + 1, blocks, channels): S, J and the residuals, all weighted."""
    errors = jacobians.errors
    rows = np.concatenate([jacobians.by_start, jacobians.by_value, errors[:, None]], axis=1)
    rows = weights.residuals(rows.swapaxes(0, 1)) * weights.robust_factors(errors)[..., None]
    return np.nan_to_num(rows.swapaxes(0, 1))
