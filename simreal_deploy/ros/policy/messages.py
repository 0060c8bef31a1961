"""What a policy's loop and its bridge say to each other. Times are of the monotonic clock."""

from typing import NamedTuple

from simreal_deploy.robot.input_spec import InputSpec
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.ros.messages.topic_inputs import Reading
from simreal_deploy.servo.messages import Report
from simreal_deploy.servo.payloads import Parts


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
    joint_names: list[str]
    command_kind: str
    inputs: dict[str, tuple[InputSpec, int]]
    """Each extra input that has a topic, with its size."""
    records: tuple[Parts, Parts, Parts]
    """The layouts of policy/input, policy/observation and policy/action, before their label."""
    follows_twin: bool


# From the bridge, besides a `RobotInfo` and a `PolicyRequest`.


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


# From the loop, besides a `PolicyProfile`, an `Alive` and a `Note`.


class Answer(NamedTuple):
    stamp: int
    command: bytes
    fresh: bool
    """It is the first of its episode."""
    record: bytes = b""
    """After `start`: the tick's records end to end, its label, and any followed twin's joints."""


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
