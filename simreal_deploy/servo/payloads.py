"""What the nodes publish to each other as JSON or as labelled arrays. Recordings hold it too.

A labelled array is a Float64MultiArray of parts laid end to end. Its layout gives the name and size
of each part, as the `parts` here do.
"""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, NamedTuple

import numpy as np
import pydantic

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.link import plain
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.policy.images.record import FrameRecord, ImageChannel
from simreal_deploy.robot.command import COMMAND_ROWS
from simreal_deploy.robot.state import SIGNALS, state_layout

Parts = dict[str, int]
_INPUT = "input."
IMAGE_PART = "image."


def state_parts(joints: int, inputs: Mapping[str, int]) -> Parts:
    """The parts of a state, followed by its extra inputs."""
    parts = {name: where.stop - where.start for name, where in state_layout(joints).items()}
    return parts | {_INPUT + name: size for name, size in inputs.items()}


def split_stamp(stamp: int) -> tuple[int, int]:
    """Seconds and nanoseconds, since one double cannot hold the nanoseconds since 1970."""
    return divmod(stamp, NANOSECONDS)


def join_stamp(seconds: float, nanoseconds: float) -> int:
    return int(seconds) * NANOSECONDS + int(nanoseconds)


class RobotInfo(pydantic.BaseModel):
    """robot/info. A key that is missing has its most cautious value: the robot is then hardware."""

    model_config = pydantic.ConfigDict(frozen=True, strict=True, populate_by_name=True)

    joint_names: list[str] = []
    signals: list[str] = []
    """Those that are measured or estimated."""
    period: float = 0.0
    """s of a servo tick."""
    simulated: bool = False
    base_frame: str = ""
    emulated: bool = False
    reads: list[str] = []
    """The topics that the driver reads."""
    gantry: bool = False
    """The services gantry/* are offered."""
    late_estimate: bool = False
    """Unless a policy needs them, base_lin_vel and base_pos are in odom, not in policy/input."""
    driver: str = ""
    lockstep: bool = False
    first_run: Annotated[float, pydantic.Field(alias="torque_share", gt=0, le=1)] = 1.0
    stamped_cmd_vel: bool = False
    needs_operator: bool = True
    """A velocity that is not live on cmd_vel is followed only while somebody is present."""
    started: int | None = None
    """ns of wall time at which robot_node started."""

    def encode(self) -> str:
        return json.dumps(self.model_dump(by_alias=True))

    @classmethod
    def decode(cls, text: str) -> "RobotInfo":
        try:
            return cls.model_validate_json(text)
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
        field = ".".join(map(str, ("robot/info", *error["loc"])))
        raise InputError(f"{error['msg']}; see docs/nodes.md", field=field)


class RobotFrame(NamedTuple):
    """robot/frame: the state at one servo tick, and the command that the guard applied at it."""

    stamp: int
    """ns."""
    running: bool
    state: Floats
    """`RobotState.data`."""
    command: Floats
    """(5, joints), `MotorCommand.data`."""

    @staticmethod
    def parts(joints: int) -> Parts:
        command = dict.fromkeys(COMMAND_ROWS, joints)
        return {"stamp": 2, "running": 1} | state_parts(joints, {}) | command

    def encode(self) -> Floats:
        head = (*split_stamp(self.stamp), self.running)
        return np.concatenate([head, self.state, self.command.ravel()])

    @classmethod
    def decode(cls, values: Floats, joints: int) -> "RobotFrame":
        seconds, nanoseconds, running = values[:3].tolist()
        command_start = values.size - len(COMMAND_ROWS) * joints
        command = values[command_start:].reshape(len(COMMAND_ROWS), joints)
        stamp = join_stamp(seconds, nanoseconds)
        return cls(stamp, bool(running), values[3:command_start], command)


class TickLabel(NamedTuple):
    """The last parts of policy/input, policy/observation and policy/action."""

    token: int
    """The policy's."""
    stamp: int
    """ns: that of the state which the policy answered."""
    episode: int
    tick: int
    """Counted from 0 in each episode."""

    @staticmethod
    def parts() -> Parts:
        return {"token": 1, "stamp": 2, "episode": 1, "tick": 1}

    def encode(self) -> Floats:
        return np.array([self.token, *split_stamp(self.stamp), self.episode, self.tick], float)

    @classmethod
    def decode(cls, parts: Mapping[str, Floats]) -> "TickLabel":
        token, episode, tick = (int(parts[name][0]) for name in ("token", "episode", "tick"))
        return cls(token, join_stamp(*parts["stamp"].tolist()), episode, tick)


class PolicyInput(NamedTuple):
    """policy/input, before its `TickLabel`: all that one policy tick consumed."""

    state: Floats
    """`RobotState.data`."""
    inputs: dict[str, Floats]
    command: Floats
    chunk: float | None = None
    """Negative, unless an action chunk arrived at this tick. None: the policy has no chunks."""
    twin_leash: float | None = None
    """rad. None: the policy drove no twin."""
    frames: Mapping[str, FrameRecord] = MappingProxyType({})
    """By the image's name. Each is its number, its age, and its stamp in s and ns."""

    def parts(self, joints: int) -> Parts:
        sizes = {name: len(values) for name, values in self.inputs.items()}
        scalars = dict.fromkeys(self._scalars(), 1)
        frames = {IMAGE_PART + name: 4 for name in self.frames}
        return state_parts(joints, sizes) | {"command": len(self.command)} | scalars | frames

    def encode(self) -> Floats:
        scalars = list(self._scalars().values())
        for number, age, stamp in self.frames.values():
            scalars += [number, age, *split_stamp(stamp)]
        return np.concatenate([self.state, *self.inputs.values(), self.command, scalars])

    @classmethod
    def decode(cls, parts: Mapping[str, Floats]) -> "PolicyInput":
        def scalar(name: str) -> float | None:
            return float(parts[name][0]) if name in parts else None

        state = np.concatenate([parts[name] for name in SIGNALS])
        inputs = {
            name.removeprefix(_INPUT): values
            for name, values in parts.items()
            if name.startswith(_INPUT)
        }
        frames = {
            name.removeprefix(IMAGE_PART): FrameRecord(
                int(values[0]), float(values[1]), join_stamp(*values[2:].tolist())
            )
            for name, values in parts.items()
            if name.startswith(IMAGE_PART)
        }
        return cls(state, inputs, parts["command"], scalar("chunk"), scalar("twin_leash"), frames)

    def _scalars(self) -> dict[str, float]:
        given = {"chunk": self.chunk, "twin_leash": self.twin_leash}
        return {name: value for name, value in given.items() if value is not None}


class TickLayout(NamedTuple):
    """What it takes to turn a policy's `Answer` into messages."""

    joint_names: list[str]
    records: tuple[Parts, Parts, Parts]
    """Of policy/input, policy/observation and policy/action, before their `TickLabel`."""
    follows_twin: bool
    images: Sequence[ImageChannel] = ()
    """With any, the descriptor of their ring comes with this message."""


@plain(5)
class Answer(NamedTuple):
    """One tick of a policy, as its process hands it on."""

    stamp: int
    clock: int
    """ns on the monotonic clock."""
    number: int
    """Counts the policy's answers."""
    command: bytes
    fresh: bool
    """It is the first of its episode."""
    record: bytes = b""
    """After `start`: the records end to end, their label, and any followed twin's joints."""
