"""Minimises the objective in the unit box: a coarse grid search, then Levenberg-Marquardt.

The cost is the objective plus a weak prior: f(u) + PRIOR_WEIGHT |u - nominal|^2. A `point` is u,
(parameters,), with each parameter normalised to its range.
"""

import functools
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Linearization
from simreal_deploy.sysid.methods.least_squares.objective import TRIAL_STEPS, JointObjective
from simreal_deploy.sysid.optimisers.bounded_step import bounded_step

# The objective is a logarithm, so each of these two is a fraction of the squared error.
PRIOR_WEIGHT = 0.01  # what a parameter must remove, to leave nominal by its whole range
TOLERANCE = 2e-3  # a smaller decrease counts as a stall
DAMPING_FACTORS = np.geomspace(0.03, 30.0, TRIAL_STEPS)  # on the last damping; all tried at once
GRID = np.array([0.03, 0.08, 0.2, 0.5])  # fractions of a range


def cost(objective: JointObjective, points: Floats) -> Floats:
    """(sets,) for points of shape (sets, parameters)."""
    return objective(points) + _prior_cost(objective.space, points)


def _prior_cost(space: Space, points: Floats) -> Floats:
    return np.asarray(PRIOR_WEIGHT * np.square(points - space.to_unit(space.nominal)).sum(axis=-1))


def grid_search(objective: JointObjective, point: Floats, free: Indices) -> Floats:
    """Try each kind of free parameter across its range, for all joints at once.

    A gradient cannot lead to a limit that does not bind yet, nor far from a wrong gain or delay.
    """
    for indices in _kinds(objective.space, free):
        points = np.tile(point, (len(GRID) + 1, 1))
        points[1:, indices] = GRID[:, None]
        point = objective.work.remember(functools.partial(_best, objective, points))["point"]
    return point


def _kinds(space: Space, free: Indices) -> list[list[int]]:
    kinds: dict[str, list[int]] = {}
    for index in free.tolist():
        if space.low[index] >= 0:  # a signed one starts in the middle, where it has a gradient
            kinds.setdefault(space.parameters[index].entry.key, []).append(index)
    return list(kinds.values())


def _best(objective: JointObjective, points: Floats) -> dict[str, Floats]:
    return {"point": points[np.argmin(cost(objective, points))]}


def levenberg_marquardt(
    objective: JointObjective,
    point: Floats,
    steps: int,
    free: Indices | None = None,
    after_step: Callable[[], None] = lambda: None,
) -> Floats:
    """Take at most `steps` steps in the `free` parameters. No step raises the cost.

    It stops after two stalls in a row, or after one that the quadratic model predicted.
    """
    free = np.arange(len(point)) if free is None else free
    damping = 1.0
    stalls = 0
    for _ in range(steps if free.size else 0):
        step = objective.work.remember(functools.partial(_step, objective, point, free, damping))
        after_step()
        point = step["point"]
        damping = float(step["damping"])
        stalls = stalls + 1 if step["decrease"] < TOLERANCE else 0
        if stalls > 1 or (stalls and step["predicted_decrease"] < TOLERANCE):
            break
    return point


def quadratic_model(
    space: Space, linearization: Linearization, point: Floats
) -> tuple[Floats, Floats]:
    """H and g of the Gauss-Newton model, cost(u + d) = cost(u) + 2 g'd + d'Hd.

    H = J'J + PRIOR_WEIGHT I is (parameters, parameters), and g = J'r + PRIOR_WEIGHT (u - nominal).
    """
    hessian = linearization.information.sum(axis=0) + PRIOR_WEIGHT * np.eye(len(space))
    offset = point - space.to_unit(space.nominal)
    return hessian, linearization.gradient.sum(axis=0) + PRIOR_WEIGHT * offset


def damped_step(hessian: Floats, gradient: Floats, point: Floats, damping: float) -> Floats:
    """The d that minimises 2 g'd + d'(H + damping I)d, with point + d in the unit box."""
    damped = hessian + (damping + 1e-12 * np.trace(hessian)) * np.eye(len(point))
    step = bounded_step(damped, gradient, -point, 1.0 - point)
    return np.asarray(np.clip(point + step, 0.0, 1.0) - point)


def _step(
    objective: JointObjective, point: Floats, free: Indices, damping: float
) -> dict[str, object]:
    """Linearise once, try several dampings in one batch of replays, and keep the best."""
    linearization, value = objective.linearize(point, free)
    hessian, gradient = quadratic_model(objective.space, linearization, point)
    hessian = hessian[np.ix_(free, free)]
    gradient = gradient[free]
    dampings = damping * DAMPING_FACTORS
    trials = np.tile(point, (TRIAL_STEPS, 1))
    trials[:, free] += [damped_step(hessian, gradient, point[free], each) for each in dampings]
    decreases = value + _prior_cost(objective.space, point) - cost(objective, trials)
    least_damped = (trials[0] - point)[free]
    best = int(np.argmax(decreases))
    improved = decreases[best] > 0
    next_damping = dampings[best] if improved else 10 * dampings[-1]
    return {
        "point": trials[best] if improved else point,
        "damping": np.clip(next_damping, 10 * PRIOR_WEIGHT, 1e9),
        "decrease": decreases[best],
        "predicted_decrease": -least_damped @ (2.0 * gradient + hessian @ least_damped),
    }
