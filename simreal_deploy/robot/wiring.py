"""Between a motor's own zero and direction, and the model's."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState


class Wiring:
    """A motor reads `zero + direction * q` when its joint is at q."""

    def __init__(self, robot: Robot) -> None:
        self.zero = np.zeros(len(robot.joint_names))
        self.direction = np.ones(len(robot.joint_names))
        for name, stated in robot.file.calibration.items():
            self.zero[robot.index(name)] = stated.zero
            self.direction[robot.index(name)] = stated.direction
        self._plain = not self.zero.any() and bool((self.direction > 0).all())
        self.motor_range: Floats = np.sort(self.zero + self.direction * robot.joint_range.T, 0).T
        """(joints, 2) each joint's range, as its motor reads it."""

    def state_to_joints(self, state: RobotState) -> None:
        """In place."""
        if not self._plain:
            state.joint_pos -= self.zero
            self._turn(state)

    def state_to_motors(self, state: RobotState) -> None:
        """In place."""
        if not self._plain:
            self._turn(state)
            state.joint_pos += self.zero

    def command_to_motors(self, command: MotorCommand) -> MotorCommand:
        if not self._plain:
            command = command.copy()
            command.data[:KP] *= self.direction
            command.target_pos += self.zero
        return command

    def command_to_joints(self, command: MotorCommand) -> MotorCommand:
        if not self._plain:
            command = command.copy()
            command.target_pos -= self.zero
            command.data[:KP] *= self.direction
        return command

    def _turn(self, state: RobotState) -> None:
        for values in (state.joint_pos, state.joint_vel, state.joint_torque):
            values *= self.direction
