"""When a joint counts as at its torque limit, for the diagnosis and the report alike."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.robot.command import COMMAND_ROWS, MotorCommand
from simreal_deploy.robot.state import RobotState

AT_LIMIT = 0.95  # of a torque limit; a clamped torque stays a little under it
_PD_LAW = ("joint_pos", "joint_vel", "target_pos", "kp", "kd")


def commanded_torque(log: Log) -> Floats | None:
    """(rows, joints) N m, or None if the log lacks a term of the PD law."""
    columns = log.columns
    if not all(name in columns for name in _PD_LAW):
        return None if "target_pos" in columns else columns.get("torque")
    state = RobotState.zeros(log, (len(log),))
    state.joint_pos[:] = columns["joint_pos"]
    state.joint_vel[:] = columns["joint_vel"]
    command = MotorCommand.zeros(*columns["joint_pos"].shape)
    for name in COMMAND_ROWS:
        setattr(command, name, columns.get(name, 0.0))
    torque: Floats = command.total_torque(state) * columns.get("torque_enable", 1.0)
    return torque


def at_torque_limit(log: Log, limits: Floats) -> Flags:
    """(rows, joints) where the measured or the commanded torque reaches `limits`.

    The commanded torque still shows the limit under noise and delay.
    """
    flags = np.zeros((len(log), len(log.joint_names)), bool)
    for torque in (log.columns.get("joint_torque"), commanded_torque(log)):
        if torque is not None:
            flags |= np.abs(torque) >= AT_LIMIT * limits
    return flags
