"""The command that a robot gets when nothing may move it."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

# With no damping stated or used yet: the torque limit at 30 rad/s, and never so much that a
# light link could oscillate.
FALLBACK_SPEED = 30.0
FALLBACK_MAX_KD = 1.0


class SafeState:
    """Damping, or holding a position. Gains are the robot file's, or else the last ones in use."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._kp = np.zeros(len(robot.joint_names))
        self._kd = np.minimum(robot.max_torque / FALLBACK_SPEED, FALLBACK_MAX_KD)

    def note_gains(self, command: MotorCommand) -> None:
        """Zero is never noted: a policy that commands torques says nothing about holding."""
        np.copyto(self._kp, command.kp, where=command.kp > 0)
        np.copyto(self._kd, command.kd, where=command.kd > 0)

    def command(self, position: Floats | None) -> MotorCommand:
        """`position` is the last good one. Without one, even `hold` can only damp."""
        robot, safe = self._robot, MotorCommand.zeros(self._kp.size)
        safe.kd = np.where(np.isnan(robot.safe_kd), self._kd, robot.safe_kd)
        if position is not None:
            safe.target_pos = position
            if robot.safe_state == "hold":
                safe.kp = np.where(np.isnan(robot.safe_kp), self._kp, robot.safe_kp)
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
