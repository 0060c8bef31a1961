"""What is sent to the motors."""

from typing import cast

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.state import RobotState

TARGET_POS, TARGET_VEL, TORQUE, KP, KD = range(5)
COMMAND_ROWS = ("target_pos", "target_vel", "torque", "kp", "kd")


def motor_torque(command: Floats, joint: int, pos: float, vel: float) -> float:
    """`MotorCommand.total_torque` of one joint, for compiled code. `command` is (5, joints)."""
    spring = command[KP, joint] * (command[TARGET_POS, joint] - pos)
    damper = command[KD, joint] * (command[TARGET_VEL, joint] - vel)
    torque: float = spring + damper + command[TORQUE, joint]
    return torque


class _Row:
    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, command: "MotorCommand", owner: object = None) -> Floats:
        return cast(Floats, command.data[self._index])

    def __set__(self, command: "MotorCommand", value: Floats | float) -> None:
        command.data[self._index] = value


class MotorCommand:
    """Each motor gives `kp (target_pos - q) + kd (target_vel - dq) + torque`.

    The five are the rows of `data`, (5, joints) or (5, batch, joints), in the robot's order.
    """

    __slots__ = ("data",)

    target_pos = _Row(TARGET_POS)
    """rad or m."""
    target_vel = _Row(TARGET_VEL)
    """rad/s or m/s."""
    torque = _Row(TORQUE)
    """N m or N, fed forward."""
    kp = _Row(KP)
    """N m/rad or N/m."""
    kd = _Row(KD)
    """N m s/rad or N s/m."""

    def __init__(self, data: Floats) -> None:
        self.data = data

    @classmethod
    def zeros(cls, *shape: int) -> "MotorCommand":
        """No torque at all."""
        return cls(np.zeros((5, *shape)))

    def copy(self) -> "MotorCommand":
        return MotorCommand(self.data.copy())

    def blend(self, other: "MotorCommand", fraction: float) -> "MotorCommand":
        """The command that lies `fraction` of the way to `other`."""
        return MotorCommand((1.0 - fraction) * self.data + fraction * other.data)

    def total_torque(self, state: RobotState) -> Floats:
        """The motors' law at a state."""
        data = self.data  # unpacking its rows would take twice as long as indexing them
        spring = data[KP] * (data[TARGET_POS] - state.joint_pos)
        damper = data[KD] * (data[TARGET_VEL] - state.joint_vel)
        total: Floats = spring + damper + data[TORQUE]
        return total


class GoalCommand(MotorCommand):
    """A policy's answer whose targets are steps towards goals in task space.

    The control loop takes further steps. A copy, or any command made from this, has no goals.
    """

    __slots__ = ("goals",)

    def __init__(self, data: Floats, goals: Floats) -> None:
        super().__init__(data)
        self.goals = goals
        """(*batch, 7 for each `ik` action) positions and quaternions in the root's frame."""
