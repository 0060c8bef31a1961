"""What a policy's loop and its bridge say to each other. Times are of the monotonic clock."""

from typing import NamedTuple

from simreal_deploy.robot.input_spec import InputSpec
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.ros.messages.topic_inputs import Reading
from simreal_deploy.servo.messages import Report
from simreal_deploy.servo.payloads import TickLayout


class Options(NamedTuple):
    """The bridge's first message."""

    options: NodeOptions
    namespace: str
    remapped: bool
    """A topic between policy and robot has another name, so something may stand between them."""


class Description(NamedTuple):
    """The loop's first message."""

    name: str
    token: int
    command_kind: str
    inputs: dict[str, tuple[InputSpec, int]]
    """Each extra input that has a topic, with its size."""
    layout: TickLayout
    base_frame: str = "base_link"
    camera_topics: tuple[str, ...] = ()


# From the bridge, besides a `RobotInfo` and a `PolicyRequest`.


class Resolved(NamedTuple):
    """The full name of each of the `camera_topics`. It comes before any `RobotInfo`."""

    names: dict[str, str]
    remapped: set[str]


class Twist(NamedTuple):
    time: float
    vx: float
    vy: float
    wz: float


class Goal(NamedTuple):
    frame: str
    pose: list[float]


class Present(NamedTuple):
    time: float
    control: str


class InputReading(NamedTuple):
    name: str
    reading: Reading


class Subscribed(NamedTuple):
    """Whether any topic of the answers has a subscriber, apart from the latched gains."""

    wanted: bool


# From the loop, besides an `Answer`, a `PolicyProfile`, an `Alive` and a `Note`.


class UseTopics(NamedTuple):
    """Listen on policy/request, which is the only way to this robot."""

    inputs: dict[str, int]
    state_size: int


class Status(NamedTuple):
    reports: list[Report]


class Info(NamedTuple):
    """A line for the log."""

    text: str


class CallStop(NamedTuple):
    """Call the service stop."""


class End(NamedTuple):
    """The loop's last message."""
