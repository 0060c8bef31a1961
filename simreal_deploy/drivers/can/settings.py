"""`drivers.can` in a robot file."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, StrictInt, field_validator, model_validator

from simreal_deploy.common.errors import InputError, listed, located, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.common.schema import Positive, Section
from simreal_deploy.drivers.can.damiao import MAX_KD, MAX_KP, Damiao
from simreal_deploy.drivers.can.make import Make, Ranges
from simreal_deploy.drivers.can.robstride import RobStride
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import merged
from simreal_deploy.robot.wiring import Wiring

DAMIAO = Damiao()
ROBSTRIDE = RobStride()
MAX_LOAD = 0.8  # of a bus; the rest is for frames that are sent again, and for jitter
PERIOD_STEP = 0.0005  # s
# A CAN FD frame with an 11-bit id and 8 bytes, with the most stuffing (ISO 11898-1).
FD_NOMINAL_BITS = 17 + 4 + 13  # up to the rate switch, its stuffing, and from the CRC's delimiter
FD_DATA_BITS = 69 + 17 + 27  # ESI, length and data, their stuffing, and the CRC field
SLCAN_DATA_BITRATES = (2_000_000, 5_000_000)


class CanBusSettings(Section):
    interface: str = "socketcan"
    """python-can's name for the kind of adapter."""
    channel: str | None = None
    """Such as can0 or /dev/ttyACM0. Unset: the bus's name."""
    bitrate: Annotated[StrictInt, Field(ge=10_000, le=1_000_000)] = 1_000_000
    """bit/s. SocketCAN takes its own from `ip link`; state the same here."""
    data_bitrate: Annotated[StrictInt, Field(ge=10_000, le=12_000_000)] | None = None
    """bit/s of the data phase, which makes it a CAN FD bus. Unset: classic CAN."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Further arguments for python-can's `Bus`."""
    damiao: dict[str, StrictInt] = Field(default_factory=dict)
    """A joint: its motor's id."""
    robstride: dict[str, StrictInt] = Field(default_factory=dict)
    """A joint: its motor's id."""

    @field_validator("options")
    @classmethod
    def _not_ours(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key in ("interface", "channel", "bitrate", "ignore_config", "receive_own_messages"):
            if key in options:
                raise ValueError(f"the driver sets {key} itself; take it out of the options")
        return options

    @model_validator(mode="after")
    def _can_be_fd(self) -> "CanBusSettings":
        if self.data_bitrate is None:
            return self
        if self.data_bitrate < self.bitrate:
            raise ValueError(f"data_bitrate is under the bitrate of {self.bitrate}; raise it")
        if self.robstride:
            raise ValueError(
                "RobStride motors are driven over classic CAN, whose nodes destroy CAN FD frames; "
                "put them on a bus without data_bitrate"
            )
        if self.interface == "slcan" and self.data_bitrate not in SLCAN_DATA_BITRATES:
            rates = " or ".join(map(str, SLCAN_DATA_BITRATES))
            raise ValueError(f"an slcan adapter has no such data_bitrate; use {rates}")
        return self

    @property
    def rates(self) -> str:
        if self.data_bitrate:
            return f"{self.bitrate} bit/s with CAN FD data at {self.data_bitrate}"
        return f"{self.bitrate} bit/s"


class StatedRanges(Section):
    """The largest size of each field in a frame. They are the firmware's, and no limits."""

    position: Positive | None = None
    """rad."""
    speed: Positive | None = None
    """rad/s."""
    torque: Positive | None = None
    """N m."""
    kp: Positive | None = None
    """N m/rad."""
    kd: Positive | None = None
    """N m s/rad."""


class CanSettings(Section):
    buses: dict[str, CanBusSettings]
    """By a name of your choice."""
    ranges: dict[str, StatedRanges] = Field(default_factory=dict)
    """By joint or pattern. RobStride needs all five; a Damiao's are checked against its own."""
    excess_gains: Literal["fault", "clamp"] = "fault"
    """What a policy's kp or kd above a motor's range leads to. The guard's own are clamped."""
    on_close: Literal["time_out", "keep"] | None = None
    """Whether the safe state stays on after the run. Unset: `keep` for a fixed base."""


class MotorAddress(NamedTuple):
    """Where a joint's motor is."""

    joint: str
    bus: str
    make: Make
    id: int
    stated: Mapping[str, float]
    """Those of its `Ranges` that are known without asking it."""

    def __str__(self) -> str:
        return f"{self.joint} ({self.make.name} {self.id} on {self.bus})"


def place(robot: Robot, settings: CanSettings) -> list[MotorAddress]:
    """In the robot's joint order."""
    stated = _stated_ranges(robot, settings)
    placed: dict[str, MotorAddress] = {}
    for name, bus in settings.buses.items():
        if not (bus.damiao or bus.robstride):
            problem = "has no motors; add `damiao: {JOINT: ID}` or `robstride: {JOINT: ID}`"
            raise InputError(problem, field=f"buses.{name}")
        for make, ids in ((DAMIAO, bus.damiao), (ROBSTRIDE, bus.robstride)):
            for joint, number in ids.items():
                new = MotorAddress(joint, name, make, number, stated.get(joint, {}))
                with located(field=f"buses.{name}.{make.name}"):
                    _check_place(robot, new, placed)
                placed[joint] = new._replace(stated=_complete(new))
    if missing := [joint for joint in robot.joint_names if joint not in placed]:
        raise InputError(f"no motor for {listed(missing)}; put each on a bus", field="buses")
    channels = (f"{bus.interface} {bus.channel or name}" for name, bus in settings.buses.items())
    if twice := repeated(channels):
        raise InputError(f"two buses are {twice}; make them one", field="buses")
    return [placed[joint] for joint in robot.joint_names]


def _stated_ranges(robot: Robot, settings: CanSettings) -> dict[str, dict[str, float]]:
    names = robot.joint_names
    pairs = zip(names, merged(StatedRanges(), settings.ranges, names, "ranges"), strict=True)
    return {name: ranges.model_dump(exclude_none=True) for name, ranges in pairs}


def _check_place(robot: Robot, new: MotorAddress, placed: Mapping[str, MotorAddress]) -> None:
    if new.joint not in robot.joint_names:
        raise InputError(unknown("joint", new.joint, robot.joint_names))
    if new.joint in placed:
        raise InputError(f"{placed[new.joint]} already has a motor; keep one of the two")
    if new.id not in (ids := new.make.ids):
        raise InputError(f"{new.joint} has id {new.id}; give it one from {ids[0]} to {ids[-1]}")
    for old in placed.values():
        if (old.bus, old.make, old.id) == (new.bus, new.make, new.id):
            raise InputError(f"{old.joint} and {new.joint} both have id {new.id}; change one")


def _complete(motor: MotorAddress) -> Mapping[str, float]:
    if motor.make is DAMIAO:
        fixed = {"kp": MAX_KP, "kd": MAX_KD}
        for key, value in fixed.items():
            if motor.stated.get(key, value) != value:
                problem = f"{key} of {motor} always goes up to {value:g}; leave it out"
                raise InputError(problem, field="ranges")
        return {**motor.stated, **fixed}
    if missing := [key for key in Ranges._fields if key not in motor.stated]:
        raise InputError(
            f"{motor} cannot be asked for its ranges, and a wrong one rescales its torque; "
            f"state {', '.join(missing)} from the manual of its firmware",
            field="ranges",
        )
    return motor.stated


def beyond_ranges(robot: Robot, joint: str, ranges: Mapping[str, float]) -> str:
    """Describes the first limit or gain of a joint that its motor's frames cannot carry."""
    at = robot.index(joint)
    ratio = Wiring(robot).ratio[at]
    for key, values, field, to_joint in (
        ("max_torque", robot.max_torque, "torque", ratio),
        ("max_speed", robot.max_speed, "speed", 1 / ratio),  # the guard would never see it reached
        ("safe_kp", robot.safe_kp, "kp", ratio**2),
        ("safe_kd", robot.safe_kd, "kd", ratio**2),
    ):
        reach = to_joint * ranges.get(field, math.inf)
        if values[at] > reach * (1 + 1e-6):  # registers are float32
            most = f"its motor's {field} range of {ranges[field]:g}"
            if ratio != 1:
                most += f", which is {reach:g} at the joint"
            return f"{key} of {joint} is {values[at]:g}, above {most}; lower it under `joints`"
    return ""


def cycle_time(bus: CanBusSettings) -> float:
    """s that a command and a reply for each motor take on the wire, at worst."""
    if bus.data_bitrate:
        frame = FD_NOMINAL_BITS / bus.bitrate + FD_DATA_BITS / bus.data_bitrate
        return 2 * len(bus.damiao) * frame
    bits = len(bus.damiao) * DAMIAO.frame_bits + len(bus.robstride) * ROBSTRIDE.frame_bits
    return 2 * bits / bus.bitrate


def shortest_period(bus: CanBusSettings) -> float:
    return math.ceil(cycle_time(bus) / MAX_LOAD / PERIOD_STEP - 1e-9) * PERIOD_STEP
