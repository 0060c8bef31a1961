"""The messages between an emulator and its parent process, outside the emulated protocol."""

from typing import Any, NamedTuple

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import MotorCommand


class Ready(NamedTuple):
    """It brings the memory in which the emulator keeps its ground truth."""

    settings: dict[str, Any]
    """The driver settings that reach the emulator."""


class SnapshotRing(NamedTuple):
    """It follows `Ready`, and brings the memory from which cameras are rendered."""


class ControlRequest(NamedTuple):
    """A call of the emulator's handler of this name."""

    name: str
    arguments: tuple[Any, ...] = ()


class Snapshot(NamedTuple):
    """The emulated robot at an instant, with the model's zeros and directions."""

    time: float
    """s on the monotonic clock."""
    truth: Floats
    joint_pos: Floats
    joint_vel: Floats
    command: MotorCommand
    """What the motors are acting on."""
