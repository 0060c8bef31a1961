"""The interface between the servo loop and a robot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.input_spec import Sensor
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot


class Driver(ABC):
    """Speaks SI units in the robot's joint order; the wiring's signs and orders stay inside.

    Making one checks its settings and touches no hardware. `read` and `write` are called once
    a tick and must not block. Raise `DriverError` for a failure that should latch a fault.
    """

    signals: frozenset[str] = frozenset({"joint_pos", "joint_vel"})
    """The fields of `RobotState` that `read` fills."""
    inputs: Mapping[str, int] = {}
    """The size of each entry of `RobotState.inputs` that `read` fills."""

    def __init__(self, robot: "Robot", settings: Mapping[str, Any]) -> None:
        """`settings` is this driver's entry under `drivers` in the robot file."""
        self.robot, self.settings = robot, settings
        self.period = 1.0 / robot.file.servo_rate
        """s between ticks."""
        self.assumptions: list[str] = []
        """Printed before the run."""

    def open(self) -> None:  # noqa: B027 - optional
        """Connect, with no torque on."""

    @abstractmethod
    def read(self, state: RobotState) -> bool:
        """Fill in the newest measurement. False if none has come since the last call."""

    @abstractmethod
    def write(self, command: MotorCommand) -> None:
        """Send a command, which stays in force until the next."""

    def close(self) -> None:  # noqa: B027 - optional
        """Disconnect. The last command written was the safe state; leave it in force."""


class Simulator(Driver):
    """A driver whose time passes in `write`, one period a call."""

    @property
    @abstractmethod
    def truth(self) -> Floats:
        """(13,) the root's position and quaternion, and its velocities in its own frame."""

    @abstractmethod
    def lift(self, pose: Floats) -> None:
        """Pick the robot up, upright, high enough to move to this joint pose."""

    @abstractmethod
    def lower(self, duration: float) -> None:
        """Set it down in that pose over this many seconds, and keep hold of it."""

    @abstractmethod
    def release(self) -> None:
        """Let go of it."""

    def sensors(self, specs: Mapping[str, Sensor]) -> Callable[[], dict[str, Floats]]:
        """A function that measures these extra inputs, for the state last read."""
        raise InputError(f"this driver cannot simulate {', '.join(specs)}", field="inputs")
