"""The final fit to all data, with the delays rounded to ticks, and its uncertainty."""

import functools
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.replayer import DELAYS
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Uncertainty, jackknife
from simreal_deploy.sysid.methods.least_squares.budget import MIN_STEPS, Budget
from simreal_deploy.sysid.methods.least_squares.levenberg_marquardt import (
    PRIOR_WEIGHT,
    levenberg_marquardt,
)
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective

RESET_TOLERANCE = 0.02  # of the squared error: what resetting unexcited parameters may add
_ARRAYS = ("deviation", "unexcited", "correlation")


def final_fit(
    objective: JointObjective, exact_objective: JointObjective, point: Floats, budget: Budget
) -> tuple[Floats, Uncertainty, list[str]]:
    """The values, in their own units, their uncertainty, and notes for the user.

    `objective` is minimised from `point`. `exact_objective` differs only in its more accurate
    Jacobian, from which the uncertainty comes.
    """
    space = objective.space
    work = objective.work
    period = objective.clips.period
    after_step = functools.partial(budget.report, "all clips")
    spare = budget.steps(1.0, objective) - round(exact_objective.replays / objective.replays)
    steps = max(spare - MIN_STEPS, MIN_STEPS)
    point = levenberg_marquardt(objective, point, steps, after_step=after_step)
    unrounded = space.from_unit(point)
    delays = np.isin(space.labels, DELAYS)
    ticks = np.clip(
        np.rint(unrounded / period),
        np.ceil(space.low / period - 1e-9),
        np.floor(space.high / period + 1e-9),
    )
    values = np.where(delays, np.clip(ticks * period, space.low, space.high), unrounded)
    rounding = np.abs(values - unrounded)
    notes = []
    if rounding.max(initial=0.0) > 0.02 * period:
        rest = np.flatnonzero(~delays)
        point = levenberg_marquardt(objective, space.to_unit(values), MIN_STEPS, rest, after_step)
        values = np.where(delays, values, space.from_unit(point))
        notes.append(
            f"a delay of {1e3 * unrounded[delays].sum():.1f} ms fits best; it was rounded to servo "
            f"periods of {1e3 * period:g} ms, and the rest fitted again"
        )
    found = work.remember(functools.partial(_uncertainty, exact_objective, values))
    values = np.where(found["unexcited"], space.nominal, values)
    groups = [np.flatnonzero(row).tolist() for row in found["groups"]]
    deviation = np.hypot(found["deviation"], rounding / DEVIATIONS)
    uncertainty = Uncertainty.of(space, values, deviation, found["unexcited"], groups)
    return values, replace(uncertainty, correlation=found["correlation"]), notes


def _uncertainty(objective: JointObjective, values: Floats) -> dict[str, object]:
    """The jackknife's result, as arrays that a checkpoint can hold."""
    space = objective.space
    point = objective.space.to_unit(values)
    found = jackknife(space, values, objective.linearize(point)[0], PRIOR_WEIGHT)
    # A zero gradient does not prove that the nominal value fits: a joint may just be stuck here.
    unexcited = found.unexcited.copy()
    nominal = space.to_unit(space.nominal)
    if (
        unexcited.any()
        and np.diff(objective(np.array([point, np.where(unexcited, nominal, point)])))
        > RESET_TOLERANCE
    ):
        indices = np.flatnonzero(unexcited)
        points = np.tile(point, (len(indices) + 1, 1))
        points[np.arange(len(indices)), indices] = nominal[indices]
        costs = objective(points)
        unexcited[indices] = costs[:-1] - costs[-1] < RESET_TOLERANCE / len(indices)
    members = np.zeros((len(found.groups), len(space)), bool)
    for row, group in zip(members, found.groups, strict=True):
        row[group] = True
    return {name: getattr(found, name) for name in _ARRAYS} | {
        "unexcited": unexcited,
        "groups": members,
    }
