"""Segments that can be replayed: they have a command for every one of the robot's joints."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segments import Segment, split_at_gaps
from simreal_deploy.robot.command import COMMAND_ROWS, KD, KP, TARGET_POS, TORQUE
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.sysid.core.passive import split_passive


def replayable_segments(log: Log, robot: Robot) -> tuple[list[Segment], list[str]]:
    """The log's unbroken segments in the robot's joint order, and what was assumed."""
    log, passive = split_passive(log, robot)
    log = log.for_robot(robot)
    log.require("joint_pos")
    notes = list(log.assumptions)
    joints = [robot.index(name) for name in log.joint_names]

    def all_joints(values: Floats) -> Floats:
        full = np.full((len(log), len(robot.joint_names)), np.nan)
        full[:, joints] = values
        return full

    measured = {
        name: all_joints(values) if name.startswith("joint") else values
        for name, values in log.columns.items()
        if name in SIGNALS
    } | passive
    commands = np.stack(
        [all_joints(log.columns.get(name, np.full(1, np.nan))) for name in COMMAND_ROWS], axis=1
    )
    commanded = np.asarray(~np.isnan(commands[:, [TARGET_POS, TORQUE]]).all(axis=(1, 2)))
    if not commanded.any():
        problem = "is missing, and so is torque; log the commands too"
        raise InputError(problem, file=log.path, field="target_pos")
    notes += _complete_commands(commands, commanded, robot, log)
    if "torque_enable" in log.columns:
        commands[:, TORQUE:, joints] *= log.columns["torque_enable"][:, None]
    modes = log.columns.get("mode")
    return [
        Segment(
            log.path,
            rows,
            log.time[rows],
            commands[rows],
            {name: values[rows] for name, values in measured.items()},
            None if modes is None else modes[rows],
        )
        for rows in split_at_gaps(log.time, commanded, labels=log.columns.get("segment"))
    ], notes


def _complete_commands(commands: Floats, commanded: Flags, robot: Robot, log: Log) -> Iterator[str]:
    """Fill in, in place, what the log's commands leave out, and yield each assumption.

    `commands` is (T, 5, joints), and `commanded` is (T,).
    """
    names = np.array(robot.joint_names)
    absent = ~np.isin(names, log.joint_names)
    untargeted = np.isnan(commands[:, TARGET_POS])
    gains = np.array([robot.source.gains(joint) for joint in robot.joint_ids]).T
    if (unstated := (np.isnan(commands[commanded, KP]) & ~untargeted[commanded]).any(axis=0)).any():
        if (limp := unstated & (gains[0] == 0)).any():
            problem = (
                f"is missing, and the model has no position actuator on {listed(names[limp])}; "
                "log kp and kd, or give the model such actuators"
            )
            raise InputError(problem, file=log.path, field="kp")
        yield f"{listed(names[unstated])}: the gains are the model's, as the log has none"
    if absent.any():
        yield f"{listed(names[absent])}: not in the log, so held at rest with the model's gains"
    for row, values in ((KP, gains[0]), (KD, gains[1])):
        np.copyto(
            commands[:, row], values * (absent | ~untargeted), where=np.isnan(commands[:, row])
        )
    commands[:, KP][untargeted & ~absent] = 0.0
    commands[:, TARGET_POS, absent] = robot.resting_pose()[absent]
    np.nan_to_num(commands, copy=False)
