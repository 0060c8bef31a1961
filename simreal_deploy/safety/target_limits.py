"""Limits for servos that take nothing but a position."""

import numpy as np

from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.limits import KINDS


class TargetLimits:
    """Takes the place of `Limits`, whose weakened gains such a servo would ignore.

    The target `q*` of a joint at `q` is clipped three times, in this order:

        low <= q* <= high                                    position
        |q* - last q*| <= first_run * max_speed * period     speed
        |q* - q| <= first_run * max_torque / stiffness       torque
    """

    def __init__(self, robot: Robot, servo_period: float, batch: tuple[int, ...] = ()) -> None:
        shape = (*batch, len(robot.joint_names))
        self._low, self._high = robot.joint_range.T
        self._max_step = robot.max_speed * servo_period
        self._max_torque = robot.max_torque
        self._stiffness = robot.safe_kp  # where it is stated: the servo ignores a policy's kp
        self._last = np.full(shape, np.nan)  # NaN where the servo is limp
        self.clamps = np.zeros((len(KINDS), *shape), dtype=np.int64)

    def apply(
        self,
        command: MotorCommand,
        state: RobotState,
        first_run: float = 1.0,
        *,
        torque_only: bool = False,
        at_rest: bool = False,
    ) -> MotorCommand:
        """As `Limits.apply`. Nothing is ever added to a command, so `at_rest` changes nothing."""
        on = command.kp > 0
        pos = state.joint_pos
        wanted = command.target_pos
        last = np.where(np.isnan(self._last), pos, self._last)
        in_range = paced = wanted
        if not torque_only:  # a joint that starts outside its range is not pulled in
            in_range = np.clip(wanted, np.minimum(self._low, last), np.maximum(self._high, last))
            step = first_run * self._max_step
            paced = np.clip(in_range, last - step, last + step)
        stiffness = np.where(self._stiffness > 0, self._stiffness, np.maximum(command.kp, 1e-9))
        lead = first_run * self._max_torque / stiffness
        target = np.clip(paced, pos - lead, pos + lead)
        if not torque_only:
            self.clamps += on & np.array([target != paced, in_range != wanted, paced != in_range])
            self._last = np.where(on, target, np.nan)
        limited = command.copy()
        limited.target_pos = np.where(on, target, pos)
        limited.target_vel = 0.0
        limited.torque = 0.0
        return limited
