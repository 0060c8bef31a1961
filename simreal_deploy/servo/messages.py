"""What the servo process and its peers say to each other. Arrays travel as their bytes."""

import enum
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.link import plain
from simreal_deploy.common.real_time import RealTime
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Fault, Mode
from simreal_deploy.servo.payloads import Parts, join_stamp, split_stamp, state_parts

SERVICES = ("stand", "start", "stop", "estop", "reset", "release")
GANTRY = ("gantry/lower", "gantry/slacken", "gantry/hoist")
"""The services of a simulated robot with legs."""
STOPS = ("stop", "estop", "release")
"""The services that a console on this host also asks of the servo process directly."""
SWITCH = "switch/"
"""With a policy's name, a service too."""
_MAX_TOKEN_DIGITS = 20
_REQUEST_HEAD = 4  # numbers before the state in policy/request: stamp (2), token and episode


class Setup(NamedTuple):
    """The first message to the servo process."""

    config: DriverConfig
    autostart: bool = False
    duration: float | None = None
    """s of running policy."""
    lockstep: bool = False
    first_run: float = 1.0
    """The fraction of each torque limit, speed limit and velocity command that is used."""
    real_time: RealTime = RealTime()
    address: str = ""
    """At which policies, recorders and consoles on this host may connect."""
    stop_lock: str = ""
    """The address of a lock that keeps them alive, should robot_node die."""


class Request(NamedTuple):
    number: int
    service: str
    """Or a policy's chord, after `pad.PRESSED` or `pad.HELD`."""
    button: str = ""
    """The device whose button asks. It gets no `ServiceReply`; a refusal comes as a `Note`."""


class PolicyProfile(NamedTuple):
    profile: str
    """JSON."""
    token: int = 0
    reads_only_needs: bool = False
    """It is known to read no signal but those of its profile's `needs`."""


@plain(4)
class Alive(NamedTuple):
    token: int
    """A policy's."""

    def encode(self) -> str:
        """The text of policy/alive."""
        return str(self.token)

    @classmethod
    def decode(cls, text: str) -> "Alive | None":
        """None if the text is no token."""
        return cls(int(text)) if text.isdecimal() and len(text) < _MAX_TOKEN_DIGITS else None


@plain(1)
class PolicyCommand(NamedTuple):
    stamp: int
    """ns: that of the state which it answers."""
    command: bytes
    goals: bytes = b""
    """Those of a `GoalCommand`."""


class Interest(enum.IntEnum):
    """The frames that robot_node wants to be told of, for its subscribers."""

    NONE = enum.auto()
    SAMPLED = enum.auto()
    ALL = enum.auto()


@plain(6)
class Heartbeat(NamedTuple):
    ready: bool = True
    """An automatic start may go ahead."""
    frames: int = Interest.NONE.value
    """The value of an `Interest`."""
    requests: bool = False
    """policy/request has a subscriber."""
    estimate: bool = False
    """Some topic that has the base's velocity or position has one."""


class Relay(NamedTuple):
    needed: bool
    """Some policy answers on joint_command alone."""


class WantFrames(NamedTuple):
    """A recorder asks for the `Hello`."""


class WantScene(NamedTuple):
    """The process of a policy's simulated cameras asks for the `Scene`."""


class Scene(NamedTuple):
    """It brings the ring of the simulation's snapshots."""

    config: DriverConfig | None
    """Unset: there is no MuJoCo plant behind this driver."""


class Hello(NamedTuple):
    """The first message to robot_node, unless that is `Ended`. It brings the ring of frames."""

    joint_names: list[str]
    signals: list[str]
    period: float
    simulated: bool
    base_frame: str
    emulated: bool
    reads: list[str]
    """ROS topics, which robot_node must leave to others."""
    gantry: bool = False
    """The robot has legs, and is simulated or emulated."""
    late_estimate: bool = False
    """The base's velocity and position are estimated in the loop only when they are needed."""
    lockstep: bool = False
    robot_files: tuple[str, str] = ("", "")
    """The absolute paths of the robot file and of its model."""
    imu_mount: ImuMount = ImuMount()
    foreign_joints: bool = False
    """The driver itself reads topics, so the robot belongs to another ROS stack."""


@plain(3)
class NewFrames(NamedTuple):
    written: int
    """How many there have been so far."""


@plain(2)
class PolicyRequest(NamedTuple):
    """A state for the policy to answer."""

    stamp: int
    token: int
    episode: int
    """0 before `start`; after it, a new number for each start and each switch."""
    values: bytes
    """The state, then the extra inputs."""
    inputs: dict[str, int]
    """The size of each extra input."""
    pace: float = 1.0
    """The fraction of its velocity command that the policy is to be given."""

    def parts(self, joints: int) -> Parts:
        """The layout of policy/request."""
        head = {"stamp": 2, "token": 1, "episode": 1}
        return head | state_parts(joints, self.inputs) | {"pace": 1}

    @staticmethod
    def size(state_size: int, inputs: dict[str, int]) -> int:
        """How many numbers policy/request has."""
        return _REQUEST_HEAD + state_size + sum(inputs.values()) + 1

    def encode(self) -> Floats:
        head = (*split_stamp(self.stamp), self.token, self.episode)
        return np.concatenate([head, np.frombuffer(self.values), [self.pace]])

    @classmethod
    def decode(cls, values: Floats, token: int, inputs: dict[str, int]) -> "PolicyRequest | None":
        """The request, if it is for the policy that has this token and these inputs."""
        seconds, nanoseconds, addressee, episode = values[:_REQUEST_HEAD].tolist()
        if addressee != token:
            return None
        body = values[_REQUEST_HEAD:-1].tobytes()
        stamp = join_stamp(seconds, nanoseconds)
        return cls(stamp, token, int(episode), body, inputs, float(values[-1]))

    def read_into(self, state: RobotState) -> None:
        """Fill in the state's signals and time, and add the extra inputs."""
        values = np.frombuffer(self.values)
        start = state.data.size
        state.data = values[:start]
        state.time = self.stamp / NANOSECONDS
        for name, size in self.inputs.items():
            state.inputs[name] = values[start : start + size]
            start += size


class ModeChange(NamedTuple):
    mode: Mode
    fault: Fault | None


class InControl(NamedTuple):
    name: str
    """Of the policy; empty in passive and fault."""
    twist_range: list[tuple[float, float]] | None = None


class Sticks(NamedTuple):
    deflection: tuple[float, float, float] | None
    """Of the robot's own remote; None when it is lost."""


class PressRemote(NamedTuple):
    remote: Remote | None
    """What an emulated robot's remote is to send; None switches it off."""


class ServiceReply(NamedTuple):
    number: int
    success: bool
    text: str


OK, WARN, ERROR = range(3)


class Report(NamedTuple):
    """One entry of /diagnostics."""

    name: str
    level: int
    text: str
    values: dict[str, str]


class ServoStatus(NamedTuple):
    reports: list[Report]


class Note(NamedTuple):
    """A warning for the log."""

    text: str


class Ended(NamedTuple):
    status: int
    text: str
