"""Limits for servos that take nothing but a position."""

import numpy as np

from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.limits import KINDS


class TargetLimits:
    """In place of `Limits`, whose weakened gains such a servo would ignore."""

    def __init__(self, robot: Robot, servo_period: float) -> None:
        self._low, self._high = robot.joint_range.T
        self._max_step = robot.max_speed * servo_period
        self._max_torque = robot.max_torque
        self._stiffness = robot.safe_kp  # where it is stated: the servo ignores a policy's kp
        self._last = np.full(len(robot.joint_names), np.nan)  # NaN where the servo is limp
        self.clamps = np.zeros((len(KINDS), len(robot.joint_names)), dtype=np.int64)

    def apply(
        self,
        command: MotorCommand,
        state: RobotState,
        strength: float = 1.0,
        *,
        torque_only: bool = False,
    ) -> MotorCommand:
        """A target keeps to its range and speed, and within max_torque / kp of its joint."""
        on = command.kp > 0
        pos = state.joint_pos
        wanted = command.target_pos
        last = np.where(np.isnan(self._last), pos, self._last)
        in_range = paced = wanted
        if not torque_only:  # a joint that starts outside its range is not pulled in
            in_range = np.clip(wanted, np.minimum(self._low, last), np.maximum(self._high, last))
            paced = np.clip(in_range, last - self._max_step, last + self._max_step)
        stiffness = np.where(self._stiffness > 0, self._stiffness, np.maximum(command.kp, 1e-9))
        lead = strength * self._max_torque / stiffness
        target = np.clip(paced, pos - lead, pos + lead)
        if not torque_only:
            self.clamps += on & np.array([target != paced, in_range != wanted, paced != in_range])
            self._last = np.where(on, target, np.nan)
        limited = command.copy()
        limited.target_pos = np.where(on, target, pos)
        limited.target_vel = 0.0
        limited.torque = 0.0
        return limited
