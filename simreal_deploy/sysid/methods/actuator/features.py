"""Each joint's segments of a log, and the input histories that a network reads from them.

A segment here is of one joint. It has `joint_pos`, `joint_vel` and `joint_torque`, each (T, 1),
and `PREVIOUS_COMMAND`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segments import (
    Dataset,
    Holdout,
    Segment,
    split_at_gaps,
    train_validation_split,
)
from simreal_deploy.robot.command import COMMAND_ROWS, KD, KP, TARGET_POS, TARGET_VEL, TORQUE
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.net_file import CHANNELS
from simreal_deploy.sysid.methods.actuator.perceptron import RIDGE

PREVIOUS_COMMAND = "previous_command"
"""(T, 5): the command in force up to each sample, which is what made that sample's torque.

The gains are NaN if neither the log nor the model has them.
"""
WARM_UP = 2  # samples at a segment's start that serve only as history
MIN_SAMPLES = 8  # of a segment
MIN_PARTS = 8  # into which a joint's data are divided, if it has fewer segments
VALIDATION_ONE_IN = 4
# With one kd in the logs, the damper's torque and the speed are collinear. A stronger ridge on
# the speed makes the law use the damper's torque, so that it follows a change of the gains.
SPEED_RIDGE = 1e-4

ByJoint = dict[str, list[Segment]]


def command_of(segment: Segment) -> Floats:
    """(5, T) the previous command, with the rows of `MotorCommand.data`."""
    return segment.measured[PREVIOUS_COMMAND].T


def with_gains(segment: Segment, kp: float, kd: float) -> Segment:
    """The segment with these gains wherever it has none."""
    command = command_of(segment).copy()
    command[KP:] = np.where(np.isnan(command[KP:]), [[kp], [kd]], command[KP:])
    return replace(segment, measured=segment.measured | {PREVIOUS_COMMAND: command.T})


def tracking_errors(segment: Segment) -> tuple[Floats, Floats]:
    """Target minus measured, each (T,): of the position in rad, and of the speed in rad/s."""
    command = command_of(segment)
    return (
        command[TARGET_POS] - segment.measured["joint_pos"][:, 0],
        command[TARGET_VEL] - segment.measured["joint_vel"][:, 0],
    )


def pd_terms(segment: Segment) -> Floats:
    """(3, T) N m: kp (target_pos - pos), kd (target_vel - vel), and the feedforward torque."""
    command = command_of(segment)
    position_error, speed_error = tracking_errors(segment)
    return np.array([command[KP] * position_error, command[KD] * speed_error, command[TORQUE]])


def lagged(segment: Segment, signals: Sequence[Floats], ages: Floats) -> Floats:
    """(T - WARM_UP, signals x ages) each signal, (T,), as it was `ages` seconds before.

    The first sample stands for all earlier ones.
    """
    times = segment.time[WARM_UP:, None] - ages
    return np.hstack([np.interp(times, segment.time, signal) for signal in signals])


def history(segment: Segment, ages: Floats) -> Floats:
    """(T - WARM_UP, 3 x ages) a network's input: the PD torque, the damper's, and the speed."""
    terms = pd_terms(segment)
    return lagged(segment, [terms.sum(axis=0), terms[1], segment.measured["joint_vel"][:, 0]], ages)


def torques(segments: Sequence[Segment]) -> Floats:
    """N m: the measured torque for each row of these segments' histories."""
    return np.concatenate([segment.measured["joint_torque"][WARM_UP:, 0] for segment in segments])


def history_ridge(depth: int) -> Floats:
    """(3 x depth,) the ridge on each column of a history."""
    return np.repeat([RIDGE, RIDGE, SPEED_RIDGE], depth)


def history_scaling(histories: Floats) -> Floats:
    """The matrix that gives each signal's newest sample and its differences, each of unit RMS."""
    depth = histories.shape[1] // CHANNELS
    differences = np.kron(np.eye(CHANNELS), np.eye(depth) - np.eye(depth, k=1))
    rms = np.sqrt(np.mean((histories @ differences) ** 2, axis=0))
    floor = 0.02 * rms[::depth].repeat(depth)  # a signal that hardly changed may do so in use
    return np.asarray(differences / np.where(floor > 1e-9, np.maximum(rms, floor), np.inf))


def joint_segments(logs: Sequence[Log], robot: Robot | None) -> tuple[ByJoint, list[str]]:
    """Each joint's segments in which its motor is on, and what was assumed."""
    found: ByJoint = {}
    notes = []
    for log in logs:
        own, assumptions = _segments_of_log(log.for_robot(robot) if robot else log, robot)
        notes += assumptions
        for joint, segments in own.items():
            found.setdefault(joint, []).extend(segments)
    return found, list(dict.fromkeys(notes))


def _segments_of_log(log: Log, robot: Robot | None) -> tuple[ByJoint, list[str]]:
    notes = list(log.assumptions)
    columns = log.columns
    if "joint_torque" not in columns:
        problem = "is missing, and an actuator network learns from it; log it too"
        raise InputError(problem, file=log.path, field="joint_torque")
    if "target_pos" not in columns and "torque" not in columns:
        problem = "is missing, and so is torque; log the commands too"
        raise InputError(problem, file=log.path, field="target_pos")
    if "joint_vel" not in columns:
        notes.append("joint_vel is the derivative of joint_pos, as the log has none")
    found = {}
    for index, name in enumerate(log.joint_names):
        gains = robot.source.gains(robot.joint_ids[robot.index(name)]) if robot else (0.0, 0.0)
        if segments := list(_segments_of_joint(log, index, gains)):
            found[name] = segments
    first_gains = [command_of(segment)[KP, 0] for own in found.values() for segment in own]
    if robot and "kp" not in columns and np.isfinite(first_gains).any():
        notes.append("the gains are the model's, as the log has none")
    if unused := [name for name in log.joint_names if name not in found]:
        notes.append(f"{listed(unused)}: never driven with its torque known in {log.path}")
    return found, notes


def _segments_of_joint(log: Log, index: int, gains: tuple[float, float]) -> Iterator[Segment]:
    def column(name: str) -> Floats:
        return log.columns[name][:, index] if name in log.columns else np.full(len(log), np.nan)

    command = np.array([column(name) for name in COMMAND_ROWS])
    pos, vel, torque = map(column, ("joint_pos", "joint_vel", "joint_torque"))
    untargeted = np.isnan(command[TARGET_POS])
    usable: Flags = np.isfinite(torque) & ~np.isinf(command).any(axis=0)
    usable &= ~(untargeted & np.isnan(command[TORQUE])) & (column("torque_enable") != 0)
    if "joint_vel" in log.columns:
        usable &= np.isfinite(vel)
    command[:KP] = np.nan_to_num(command[:KP])
    command[KD, untargeted] = np.nan_to_num(command[KD, untargeted])
    command[KP, untargeted] = 0.0
    if gains[0]:
        command[KP:] = np.where(np.isnan(command[KP:]), np.reshape(gains, (2, 1)), command[KP:])
    usable &= (command[TORQUE:] != 0).any(axis=0)
    for rows in split_at_gaps(log.time, usable, labels=log.columns.get("segment")):
        time = log.time[rows]
        if len(time) < MIN_SAMPLES:
            continue
        speed = vel[rows] if "joint_vel" in log.columns else np.gradient(pos[rows], time)
        measured = {
            "joint_pos": pos[rows, None],
            "joint_vel": speed[:, None],
            "joint_torque": torque[rows, None],
            PREVIOUS_COMMAND: command[:, rows][:, np.maximum(np.arange(len(time)) - 1, 0)].T,
        }
        yield Segment.of_signals(log.path, time, measured, rows.start)


def joint_dataset(by_joint: ByJoint) -> Dataset[ByJoint]:
    """Hold out whole segments, or long parts of them: neighbouring samples are nearly the same."""
    dataset: Dataset[ByJoint] = Dataset({}, {})
    for joint, segments in by_joint.items():
        length = max(sum(map(len, segments)) // MIN_PARTS, MIN_SAMPLES)
        parts = [part for each in segments for part in each.divide(round(len(each) / length))]
        split = train_validation_split(len(parts), VALIDATION_ONE_IN, Holdout.PERIODIC)
        dataset.training[joint] = [parts[index] for index in split.training]
        dataset.validation[joint] = [parts[index] for index in split.validation]
    return dataset
