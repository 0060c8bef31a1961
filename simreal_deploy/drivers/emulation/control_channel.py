"""What an emulator and the process that started it say to each other, beside the wire."""

from typing import Any, NamedTuple

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.command import MotorCommand


class Ready(NamedTuple):
    settings: dict[str, Any]
    """The driver's, for reaching the emulator."""
    sight: "Sight"


class Cue(NamedTuple):
    """A call of one of the emulator's `cues`."""

    name: str
    arguments: tuple[Any, ...] = ()


class Sight(NamedTuple):
    """The emulated robot at an instant, with the model's zeros and directions."""

    time: float
    """s on the monotonic clock."""
    truth: Floats
    joint_pos: Floats
    joint_vel: Floats
    command: MotorCommand
    """What the motors are acting on."""
