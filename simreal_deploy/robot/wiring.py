"""Between a motor's own zero, direction and units, and those of the model's joint."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState


def require_transmissions(robot: Robot) -> None:
    """For a driver of rotary motors, which would take a sliding joint's metres for radians."""
    joints = zip(robot.joint_names, robot.slides, robot.settings, strict=True)
    if bare := [name for name, slides, stated in joints if slides and stated.transmission is None]:
        raise InputError(
            f"a rotary motor moves the sliding joint {listed(bare)}; give each a `transmission`, "
            "the rad that its motor turns for one m, such as 100 for a pinion of 10 mm radius",
            file=robot.path,
            field="joints",
        )


class Wiring:
    """A lossless, linear transmission. With n = direction * ratio, the motor has:

        position = zero + n q       speed = n dq       torque = joint torque / n
        kp = joint kp / n^2         kd = joint kd / n^2

    So power is the same on both sides, and so is the PD law.
    """

    def __init__(self, robot: Robot) -> None:
        self.zero = np.zeros(len(robot.joint_names))
        self.direction = np.ones(len(robot.joint_names))
        for name, stated in robot.file.calibration.items():
            self.zero[robot.index(name)] = stated.zero
            self.direction[robot.index(name)] = stated.direction
        self.ratio = np.array([stated.transmission or 1.0 for stated in robot.settings])
        """(joints,) rad of each motor for one rad or m of its joint."""
        n = self.direction * self.ratio
        self._n = n
        self._scales = np.array([n, n, 1 / n, 1 / n**2, 1 / n**2])  # for a command's rows
        self.plain = not self.zero.any() and bool((n == 1).all())
        """Every motor reads just what its joint does."""
        self.motor_range: Floats = np.sort(self.zero + n * robot.joint_range.T, 0).T
        """(joints, 2) each joint's range, as its motor reads it."""
        self.motor_max_speed: Floats = robot.max_speed * self.ratio
        self.motor_max_torque: Floats = robot.max_torque / self.ratio

    def state_to_joints(self, state: RobotState) -> None:
        """In place."""
        if not self.plain:
            state.joint_pos -= self.zero
            state.joint_pos /= self._n
            state.joint_vel /= self._n
            state.joint_torque *= self._n

    def state_to_motors(self, state: RobotState) -> None:
        """In place."""
        if not self.plain:
            state.joint_pos *= self._n
            state.joint_pos += self.zero
            state.joint_vel *= self._n
            state.joint_torque /= self._n

    def command_to_motors(self, command: MotorCommand) -> MotorCommand:
        if not self.plain:
            command = command.copy()
            _rows(command)[...] *= self._scales
            command.target_pos += self.zero
        return command

    def command_to_joints(self, command: MotorCommand) -> MotorCommand:
        if not self.plain:
            command = command.copy()
            command.target_pos -= self.zero
            _rows(command)[...] /= self._scales
        return command


def _rows(command: MotorCommand) -> Floats:
    """A view as (..., 5, joints), with or without a batch."""
    return command.data.swapaxes(0, -2)
