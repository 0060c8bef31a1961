"""What the makes have in common: frames, scaled fields, and the codec that each offers."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Container
from enum import Enum
from typing import NamedTuple

TIMEOUT_COUNTS = 20_000  # a second, in either make

Codes = tuple[int, int, int, int, int]
"""A command as unsigned fields: position, speed, torque, kp, kd."""


class CanFrame(NamedTuple):
    id: int
    data: bytes
    extended: bool = False
    fd: bool = False
    """A CAN FD frame. Ours switch to the data bitrate."""


class Ranges(NamedTuple):
    """The largest size of each field, in the order of a `MotorCommand`'s rows."""

    position: float
    speed: float
    torque: float
    kp: float
    kd: float


class Scale(NamedTuple):
    """Maps `low` to `high` onto 0 to `top`."""

    low: float
    high: float
    top: int

    def code(self, value: float) -> int:
        """Rounded down, as the vendors do. What lies outside goes to the nearer end."""
        low, high, top = self
        if not low < value < high:
            return top if value >= high else 0
        return int((value - low) / (high - low) * top)

    def value(self, code: int) -> float:
        return self.low + (self.high - self.low) * code / self.top

    @property
    def step(self) -> float:
        return (self.high - self.low) / self.top


Scales = tuple[Scale, ...]


@functools.lru_cache
def _scales(ranges: Ranges, widths: Codes) -> Scales:
    lows = (-ranges.position, -ranges.speed, -ranges.torque, 0.0, 0.0)
    fields = zip(lows, ranges, widths, strict=True)
    return tuple(Scale(low, high, (1 << bits) - 1) for low, high, bits in fields)


class Feedback(NamedTuple):
    codes: tuple[int, int, int]
    """Position, speed and torque."""
    temperature: float
    """Degrees Celsius."""
    on: bool
    fault: int
    """The make's own code; 0 is healthy."""


class MotorRegister(Enum):
    REPLY_ID = "reply id"
    MODE = "mode"
    TIMEOUT = "timeout"
    POSITION = "position"
    SPEED = "speed"
    TORQUE = "torque"
    TORQUE_LIMIT = "torque limit"


class RegisterReply(NamedTuple):
    register: MotorRegister
    value: float


class MotorAlarm(NamedTuple):
    """A fault that a motor reports unasked."""

    fault: int


class Receipt(NamedTuple):
    """A write has arrived. Only reading the register back shows that it took."""


class CommandFrame(NamedTuple):
    """A frame that changes a motor. We never hear our own, so another commander sent it."""


MotorMessage = Feedback | RegisterReply | MotorAlarm | Receipt | CommandFrame


class Make(ABC):
    """The host's side of a protocol. It cannot set a zero, nor save to a motor's flash."""

    name: str
    ids: range
    bits: Codes
    frame_bits: int
    """On the wire, with the most stuffing and the gap that follows."""
    registers: tuple[MotorRegister, ...]
    """Those that must be read before `poll`."""
    mit_mode: int
    timed_out = -1
    """The fault code that says only that commands stopped."""
    wakes_within_a_turn = False
    """Its position starts between 0 and 2 pi at power-on, wherever the joint is."""

    def scales(self, ranges: Ranges) -> Scales:
        return _scales(ranges, self.bits)

    @abstractmethod
    def command(self, motor: int, codes: Codes) -> CanFrame: ...

    @abstractmethod
    def enable(self, motor: int) -> CanFrame: ...

    @abstractmethod
    def clear(self, motor: int) -> CanFrame:
        """Clears the faults of a motor that is off."""

    @abstractmethod
    def poll(self, motor: int, timeout: int) -> CanFrame:
        """Asks for feedback and changes nothing. `timeout` is what that register holds."""

    @abstractmethod
    def read(self, motor: int, register: MotorRegister) -> CanFrame: ...

    @abstractmethod
    def set_timeout(self, motor: int, counts: int) -> CanFrame:
        """Until the power goes off; 0 is none."""

    def limit_torque(self, motor: int, limit: float) -> list[CanFrame]:
        """Sets the motor's own limit in N m, and reads it back. Empty if the make has none."""
        return []

    @abstractmethod
    def parse(self, frame: CanFrame, present: Container[int]) -> tuple[int, MotorMessage] | None:
        """Which motor a frame is from or for, and what it says. None if it does not matter.

        `present` are the ids of our motors of this make on that bus.
        """

    @abstractmethod
    def describe(self, fault: int) -> str: ...
