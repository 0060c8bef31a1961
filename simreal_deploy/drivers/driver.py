"""The interface between the servo loop and a robot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.finding import Finding
from simreal_deploy.drivers.alerts import Pulse
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.imu_mount import ImuReading
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.state import RobotState

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot

TRUTH_SIZE = 13  # position, quaternion, and linear and angular velocity
GANTRY_TIME = 2.0  # s in which a simulated gantry lowers or hoists


class Remote(NamedTuple):
    """A remote control that reaches us through the robot."""

    sticks: tuple[float, float, float, float]
    """Left x, left y, right x, right y, each from -1 to 1; right and forward are positive."""
    buttons: frozenset[str]
    """Those that are down, in lower case: a, b, x, y, l1, l2, r1, r2, start, select, up, ..."""


class SecondImu(ABC):
    """An IMU besides the robot's own. Only a policy whose `root` is its body reads it."""

    name: str
    remedy: str
    """What to do when it is silent."""

    @abstractmethod
    def read(self) -> ImuReading | None:
        """The newest reading, in the body's frame. None if none has come since the last call."""


class Driver(ABC):
    """Speaks SI units in the robot's joint order, with each motor's own zero and direction.

    States and commands are the motor's, on its side of any `transmission`.

    Making one checks its settings and touches no hardware. Then come `open`, reads for the
    preflight, `inspect`, `engage`, a `read` and a `write` at each tick, and `close`. Raise
    `DriverError` for a failure that should latch a fault.
    """

    signals: frozenset[str] = frozenset({"joint_pos", "joint_vel"})
    """The fields of `RobotState` that `read` fills."""
    inputs: Mapping[str, int] = {}
    """The size of each entry of `RobotState.inputs` that `read` fills."""
    position_only = False
    """The motors follow `target_pos` with a stiffness of their own, and go limp where kp is 0."""
    times_out = False
    """The motors stop by themselves when commands do. If not, a takeover process stands by."""
    found_holding = False
    """As of `engage`: the motors were on already, and `joint_torque` is the load that they bear."""
    writes_at_once = False
    """The link has room for a `write` between ticks, so an answer need not wait for the next."""
    topics: tuple[str, ...] = ()
    """The ROS topics that it reads. robot_node does not publish on them."""
    emulator = ""
    """Its `Firmware`, as "module:Class"."""
    operator_settings: Mapping[str, Any] = {}
    """The settings by which a person vouches for the robot. `--emulate --start` plays them."""
    remote: Remote | None = None
    """As of the last `read`. None while there is no remote, or it is lost."""

    def __init__(self, robot: "Robot", settings: Mapping[str, Any]) -> None:
        """`settings` is this driver's entry under `drivers` in the robot file."""
        self.robot = robot
        self.settings = settings
        self.period = 1.0 / robot.file.servo_rate
        """s between ticks."""
        self.assumptions: list[str] = []
        """Printed before the run."""
        self.arm_takeover: Callable[[MotorCommand], None] = lambda command: None
        """For an `engage` that takes a while: from this call on, our death sends that command."""

    @property
    def address(self) -> str:
        """Tells this robot from others on the same computer, and from its emulator."""
        return repr(dict(self.settings))

    def open(self) -> None:  # noqa: B027 - optional
        """Connect so that `read` works. Change nothing on the robot."""

    def inspect(self) -> list[Finding]:
        """This driver's part of the preflight, such as the variant and other commanders."""
        return []

    def end_stops(self) -> Floats:
        """(joints, 2) how far a limp joint may go, with the model's zeros and directions."""
        return self.robot.joint_range

    def engage(self) -> None:  # noqa: B027 - optional
        """Take control, without moving anything. It may block. The first `write` follows."""

    @abstractmethod
    def read(self, state: RobotState) -> bool:
        """Fill in the newest measurement. False if none has come since the last call.

        Like `write`, it takes no longer than the bus needs, and never waits for a silent robot.
        """

    @abstractmethod
    def write(self, command: MotorCommand) -> None:
        """Send a command, which stays in force until the next."""

    def second_imu(self, body: int) -> SecondImu | None:
        """The IMU on this body of the model, if there is one. Asking touches no hardware."""
        return None

    def refusal(self, command: MotorCommand) -> str:
        """Why a policy must not ask this of the motors, such as for a gain beyond their range.

        The guard's own commands are never refused, so `write` must make any of them fit.
        `command` is the policy's, before the calibration and any transmission.
        """
        return ""

    def lasting_torque(self) -> Floats | None:
        """(joints,) N m or N, at the joints, that an arm's motors can go on giving after `close`.

        An arm that needs more is parked first. None: it is never parked.
        """
        return None

    def recover(self) -> None:  # noqa: B027 - optional
        """An operator has called `reset`: clear what the motors have latched, within 30 ms."""

    def telemetry(self) -> dict[str, float]:
        """For /diagnostics, such as battery_percent and lost_packets."""
        return {}

    def indicate(self, pulse: Pulse) -> None:  # noqa: B027 - optional
        """Show an alert by the robot's light or sound. It never waits, and never raises."""

    def close(self) -> None:  # noqa: B027 - optional
        """Disconnect, at any point after `open` was called. Leave the last command in force."""

    def stand_by(self) -> None:  # noqa: B027 - optional
        """In the takeover process, in place of `open`: prepare what is slow, and send nothing."""

    def take_over(self) -> None:
        """The servo process is dead. Get ready at once for `read` and `write`."""
        self.open()
        self.engage()


class Stage(ABC):
    """What only a simulated robot offers: the truth, and a gantry that holds it up."""

    @property
    @abstractmethod
    def truth(self) -> Floats:
        """(13,) the root's position and quaternion, and its velocities in its own frame."""

    @abstractmethod
    def lift(self, pose: Floats, hang: bool = False) -> None:
        """Pick the robot up, upright, high enough to move to this joint pose.

        With `hang`, it stays out of the ground's reach until the next `lift`.
        """

    @abstractmethod
    def lower(self, duration: float) -> None:
        """Set it down in that pose over this many seconds, and keep hold of it."""

    @abstractmethod
    def release(self) -> None:
        """Let go of it."""

    @abstractmethod
    def place(self, pose: Floats, hanging: bool) -> None:
        """Before a run, put the robot on the ground in this joint pose, or hang it up for it."""

    @abstractmethod
    def winch(self, pose: Floats, down: bool) -> None:
        """Take hold of it where it is, and hoist it upright or lower it onto this joint pose."""


class Simulator(Driver, Stage):
    """A driver whose time passes in `write`, one period a call."""

    batch: tuple[int, ...] = ()
    """The leading axes of its states and commands, if it simulates several robots."""

    @property
    def fresh(self) -> Flags:
        """(*batch,) the robots for which the last `read` had a new state."""
        return np.ones(self.batch, bool)

    def sensors(self, specs: Mapping[str, Sensor]) -> Callable[[], dict[str, Floats]]:
        """A function that measures these extra inputs, for the state last read."""
        raise InputError(f"this driver cannot simulate {', '.join(specs)}", field="inputs")
