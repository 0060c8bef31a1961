"""Gauss-Newton refinement of the parameters and of every clip's initial state together.

This is multiple shooting without continuity constraints. `shifts`, (clips, 6), are the
corrections of the initial states, in multiples of `START_SIGMAS`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization
from simreal_deploy.sysid.methods.spi.coordinates import InertialCoordinates
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.sensitivity import (
    Jacobians,
    ReducedProblem,
    eliminate_starts,
    error_jacobians,
    robust_hessian,
    start_jacobians,
)
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS
from simreal_deploy.sysid.optimisers.bounded_step import bounded_step

# One clip's cost jumps when a touchdown moves by a tick, so a step may raise the median cost.
ACCEPTED_RISE = 0.02
STRONG_PRIOR = 0.03**-2  # a precision: what a few clips hardly show stays near nominal


class Phase(NamedTuple):
    """The settings of one refinement, which takes the Jacobians once."""

    weigh: Callable[[Floats, Floats], Weights]
    """Estimates the weights from the errors and their floors."""
    prior: float
    """The precision of the prior about nominal, in normalised parameters."""
    steps: int
    averaged: int = 0
    """Further steps, whose mean is the result: with contact, iterates wander about the optimum."""

    def replays(self, parameters: int) -> int:
        """How often each clip is replayed."""
        return 1 + len(START_SIGMAS) + parameters + self.steps + self.averaged + bool(self.averaged)


# Far from the optimum, a steady gait's error repeats, and a whitening filter would remove it.
FAR = Phase(Weights.diagonal, STRONG_PRIOR, 4)
NEAR = Phase(Weights.crossed, STRONG_PRIOR, 4)
CLOSE = Phase(Weights.crossed, PRIOR, 4)
FINAL = Phase(Weights.crossed, PRIOR, 1, averaged=7)


class Refined(NamedTuple):
    values: Floats
    """(parameters,) in their own units."""
    shifts: Floats
    """(clips, 6)."""
    linearization: Linearization
    """With the initial states eliminated, and the robust cost's Hessian as its information."""
    next_step: Floats
    """(parameters,) the step that would come next, in the parameters' own units."""


def settle_starts(
    objective: WalkingObjective, values: Floats, shifts: Floats, steps: int
) -> Floats:
    """The shifts after Gauss-Newton steps on the initial states alone, at fixed `values`."""
    jacobians = start_jacobians(objective, values, shifts)
    for _ in range(steps):
        weights = Weights.crossed(jacobians.errors, objective.floors)
        trial = shifts + _reduce(jacobians, weights, shifts).start_step
        errors = objective.errors(values, trial)[0]
        better = weights.cost(errors) < weights.cost(jacobians.errors)
        shifts = np.where(better[:, None], trial, shifts)
        errors = np.where(better[:, None, None], errors, jacobians.errors)
        jacobians = jacobians._replace(errors=errors)
    return shifts


def refine(objective: WalkingObjective, values: Floats, shifts: Floats, phase: Phase) -> Refined:
    """Several steps with one Jacobian (the chord method), so that a step costs one replay.

    A step that is rejected halves the length of all later ones.
    """
    coordinates = InertialCoordinates(objective.robot, objective.space)
    jacobians = error_jacobians(objective, values, shifts)
    to_inertial = np.linalg.inv(coordinates.jacobian(values))
    by_value = np.einsum("qp,cpbk->cqbk", to_inertial, jacobians.by_value)
    jacobians = jacobians._replace(by_value=by_value)
    nominal = coordinates.to_unit(objective.space.nominal)
    step_length = 1.0
    iterates = []
    for _ in range(phase.steps + phase.averaged):
        weights = phase.weigh(jacobians.errors, objective.floors)
        reduced = _reduce(jacobians, weights, shifts)
        point = coordinates.to_unit(values)
        step = _step(reduced.linearization, point, nominal, phase.prior)
        trial_values = coordinates.from_unit(point + step_length * step)
        taken = coordinates.to_unit(trial_values) - point
        trial_shifts = shifts + step_length * reduced.start_step + reduced.start_gain @ taken
        errors = objective.errors(trial_values, trial_shifts)[0]
        old_cost = np.median(weights.cost(jacobians.errors))
        if np.median(weights.cost(errors)) < (1 + ACCEPTED_RISE) * old_cost:
            values = trial_values
            shifts = trial_shifts
            jacobians = jacobians._replace(errors=errors)
        else:
            step_length /= 2
        iterates.append((coordinates.to_unit(values), shifts))
    if phase.averaged:
        averaged = iterates[phase.steps :]
        values = coordinates.from_unit(np.mean([point for point, _ in averaged], axis=0))
        shifts = np.mean([shifts for _, shifts in averaged], axis=0)
        jacobians = jacobians._replace(errors=objective.errors(values, shifts)[0])
    weights = phase.weigh(jacobians.errors, objective.floors)
    point = coordinates.to_unit(values)
    reduced = _reduce(jacobians, weights, shifts)
    to_space = coordinates.jacobian(values)
    linearization = Linearization(
        to_space @ robust_hessian(jacobians, weights, reduced) @ to_space.T,
        reduced.linearization.gradient @ to_space.T,
        reduced.linearization.cost,
    )
    next_values = coordinates.from_unit(
        point + _step(reduced.linearization, point, nominal, phase.prior)
    )
    return Refined(values, shifts, linearization, next_values - values)


def linearize(objective: WalkingObjective, values: Floats, shifts: Floats) -> Linearization:
    """The normal equations at this point, with the initial states eliminated."""
    jacobians = error_jacobians(objective, values, shifts)
    weights = Weights.crossed(jacobians.errors, objective.floors)
    return _reduce(jacobians, weights, shifts).linearization


def _reduce(jacobians: Jacobians, weights: Weights, shifts: Floats) -> ReducedProblem:
    """Feet sink in by an unknown depth, so the prior on height is centred on the median shift."""
    offsets = shifts.copy()
    offsets[:, 0] -= np.median(shifts[:, 0])
    return eliminate_starts(jacobians, weights, offsets)


def _step(linearization: Linearization, point: Floats, nominal: Floats, prior: float) -> Floats:
    """The Gauss-Newton step within the bounds. What the data leave open returns to nominal."""
    hessian = linearization.information.sum(axis=0) + prior * np.eye(len(point))
    gradient = linearization.gradient.sum(axis=0) + prior * (point - nominal)
    return bounded_step(hessian, gradient, -point, 1.0 - point)
