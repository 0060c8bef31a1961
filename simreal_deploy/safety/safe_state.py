"""The command that a robot gets when nothing may move it."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.hands import finger_joints
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

# With no damping stated or used yet: the torque limit at 30 rad/s, and never so much that a
# light link could oscillate.
FALLBACK_SPEED = 30.0
FALLBACK_MAX_KD = 1.0
GRIP_TIME = 0.2  # s of the low-pass filter, so that a torque that only starts a move is no grip


class SafeState:
    """Damping, or holding a position. Gains are the robot file's, or else the last ones in use."""

    def __init__(self, robot: Robot, batch: tuple[int, ...] = ()) -> None:
        self._robot = robot
        self._gains = np.zeros((2, *batch, len(robot.joint_names)))  # kp, then kd
        self._gains[1] = np.minimum(robot.max_torque / FALLBACK_SPEED, FALLBACK_MAX_KD)
        self._fingers = finger_joints(robot)
        self.has_fingers = bool(self._fingers.any())
        self._mean_torque = np.zeros_like(self._gains[0])
        self._grip = np.zeros_like(self._gains[0])

    def note_grip(self, torque: Floats, period: float) -> None:
        """Take a tick's torque. A hold keeps as much of a finger's as has lasted."""
        mean = self._mean_torque
        mean += (torque - mean) * period / (period + GRIP_TIME)
        self._grip = self._fingers * np.clip(torque, np.minimum(mean, 0.0), np.maximum(mean, 0.0))

    def note_gains(self, command: MotorCommand) -> None:
        """Zero is never noted: a policy that commands torques says nothing about holding."""
        gains = command.data[KP:]
        np.copyto(self._gains, gains, where=gains > 0)

    def command(self, position: Floats | None) -> MotorCommand:
        """`position` is the last good one. Without one, even `hold` can only damp."""
        robot = self._robot
        kp, kd = self._gains
        safe = MotorCommand.zeros(*kp.shape)
        safe.kd = np.where(np.isnan(robot.safe_kd), kd, robot.safe_kd)
        if position is not None:
            safe.target_pos = position
            if robot.safe_state == "hold":
                safe.kp = np.where(np.isnan(robot.safe_kp), kp, robot.safe_kp)
                safe.target_pos += self._grip / np.where(safe.kp > 0, safe.kp, np.inf)
        return safe

    def give_way(self, safe: MotorCommand, state: RobotState) -> MotorCommand:
        """A hold slips when overpowered, and follows a failed motor, so that none springs back."""
        if not safe.kp.any():
            return safe
        reach = np.where(state.joint_fault, 0.0, self._robot.max_torque / np.maximum(safe.kp, 1e-9))
        slipped = safe.copy()
        slipped.target_pos = np.clip(
            safe.target_pos, state.joint_pos - reach, state.joint_pos + reach
        )
        return slipped
