"""What robot_node and the servo process say to each other. Arrays travel as their bytes."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.real_time import RealTime
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.safety.modes import Fault, Mode

SERVICES = ("stand", "start", "stop", "estop", "reset", "release")
GANTRY = ("gantry/lower", "gantry/slacken", "gantry/hoist")
"""The services of a simulated robot with legs."""
SWITCH = "switch/"
"""With a policy's name, a service too."""


class Setup(NamedTuple):
    """The first message to the servo process."""

    config: DriverConfig
    autostart: bool = False
    duration: float | None = None
    """s of running policy."""
    lockstep: bool = False
    first_run: float = 1.0
    """The fraction of each torque limit and velocity command that is used."""
    real_time: RealTime = RealTime()


class Request(NamedTuple):
    number: int
    service: str
    """Or "next" or "previous", for a switch."""
    button: str = ""
    """The device whose button asks. It gets no `ServiceReply`; a refusal comes as a `Note`."""


class PolicyProfile(NamedTuple):
    profile: str
    """JSON."""


class Alive(NamedTuple):
    token: int
    """A policy's."""


class PolicyCommand(NamedTuple):
    stamp: int
    """ns: that of the state which it answers."""
    command: bytes


class Heartbeat(NamedTuple):
    ready: bool = True
    """An automatic start may go ahead."""


class Hello(NamedTuple):
    """The first message from the servo process, unless that is `Ended`."""

    joint_names: list[str]
    signals: list[str]
    period: float
    simulated: bool
    base_frame: str
    emulated: bool
    reads: list[str]
    """ROS topics, which robot_node must leave to others."""


class ServoFrame(NamedTuple):
    """One servo tick."""

    stamp: int
    values: bytes
    """The state, the applied command and, from a simulator, the truth."""
    asked: bool
    """It was also a policy tick."""


class PolicyRequest(NamedTuple):
    """A state for the policy to answer."""

    stamp: int
    token: int
    episode: int
    """0 before `start`; after it, a new number for each start and each switch."""
    values: bytes
    """The state, then the extra inputs."""
    inputs: dict[str, int]
    pace: float = 1.0
    """The share of its velocity command that the policy is to be given."""

    def request(self) -> Floats:
        """The numbers of policy/request."""
        head = (*divmod(self.stamp, NANOSECONDS), self.token, self.episode)
        return np.concatenate([head, np.frombuffer(self.values), [self.pace]])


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
