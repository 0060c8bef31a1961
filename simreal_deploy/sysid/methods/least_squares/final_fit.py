"""The final fit to all data, with the delays rounded to ticks, and its uncertainty."""

import functools
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.segment_batch import SegmentBatch, evenly_spaced
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply
from simreal_deploy.sim.world import KEYS
from simreal_deploy.sysid.core.consider import ModelError, model_error
from simreal_deploy.sysid.core.left_out import augment, uncertain_words
from simreal_deploy.sysid.core.replayer import DELAYS
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Uncertainty, jackknife
from simreal_deploy.sysid.methods.least_squares.budget import MIN_STEPS, Budget
from simreal_deploy.sysid.methods.least_squares.levenberg_marquardt import (
    PRIOR_WEIGHT,
    levenberg_marquardt,
)
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective

RESET_TOLERANCE = 0.02  # of the squared error: what resetting unexcited parameters may add
LEFT_OUT_BUDGET = 0.1  # on top of the fit's own
OFF_THE_GROUND = [key for key in KEYS if not key.startswith("ground_")]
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


def left_out_error(
    robot: Robot, objective: JointObjective, values: Floats, budget: Budget
) -> ModelError:
    """The consider analysis, from one more Jacobian, on as many clips as its budget allows."""
    # The IMU tells which way gravity pulls on a robot that hangs. Its other errors move no joint.
    keys = [key for key in OFF_THE_GROUND if not key.startswith("imu.")]
    keys += ["imu.rotation_error"] if robot.floating else []
    augmented = augment(robot, objective.space, values, uncertain_words(keys))
    whole = objective.with_space(augmented.space)
    limit = budget.further_clips(LEFT_OUT_BUDGET, whole.replays, whole.clips)
    whole = whole.with_clips(
        _oriented(robot, whole.clips.take(evenly_spaced(len(whole.clips), limit)))
    )

    def compute() -> dict[str, Floats]:
        linearization, _ = whole.linearize(augmented.space.to_unit(augmented.values))
        return model_error(augmented, linearization, PRIOR_WEIGHT)._asdict()

    return ModelError(**objective.work.remember(compute))


def _oriented(robot: Robot, clips: SegmentBatch) -> SegmentBatch:
    """Without an IMU a base is taken to hang as in its model, which is no surer than a reading."""
    if not robot.floating or "base_quat" in clips.measured:
        return clips
    quat = multiply(robot.source.model.body_quat[robot.root_body], inverse(robot.root_in_imu))
    quats = np.tile(quat, (*clips.measured["joint_pos"].shape[:2], 1))
    return replace(clips, measured=clips.measured | {"base_quat": quats})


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
