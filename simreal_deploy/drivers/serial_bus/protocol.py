"""Packets and registers, as both families have them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

BROADCAST = 0xFE


class Code(IntEnum):
    PING = 1
    READ = 2
    WRITE = 3
    REBOOT = 8
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83


class Packet(NamedTuple):
    id: int
    code: int
    body: bytes = b""


class StatusPacket(NamedTuple):
    """A servo's answer."""

    id: int
    error: int
    data: bytes = b""


class Register(NamedTuple):
    """Little-endian bytes of a servo's table: one value, or a block that holds several."""

    address: int
    size: int = 1
    signed: bool = False
    """Two's complement."""
    sign_bit: int = 0
    """Unless 0: this bit is the sign, and those below it are the magnitude."""

    @property
    def span(self) -> range:
        return range(self.address, self.address + self.size)

    def through(self, last: "Register") -> "Register":
        return Register(self.address, last.span.stop - self.address)

    def encode(self, value: int) -> bytes:
        if self.sign_bit:
            if abs(value) >> self.sign_bit:
                raise OverflowError(f"{value} does not fit register {self.address}")
            value = abs(value) | (value < 0) << self.sign_bit
        return value.to_bytes(self.size, "little", signed=self.signed)

    def decode(self, data: bytes | bytearray, start: int = 0) -> int:
        """From bytes that begin at the address `start`."""
        at = self.address - start
        value = int.from_bytes(data[at : at + self.size], "little", signed=self.signed)
        if not self.sign_bit:
            return value
        magnitude = value & ((1 << self.sign_bit) - 1)
        return -magnitude if value >> self.sign_bit & 1 else magnitude


class Protocol(ABC):
    header: bytes
    width: int
    """Bytes of an address, a size or a frame's length."""

    @abstractmethod
    def encode(self, packet: Packet) -> bytes: ...

    @abstractmethod
    def decode(self, frame: bytes) -> Packet | None:
        """None if the frame is damaged."""

    @abstractmethod
    def answer(self, status: StatusPacket) -> Packet: ...

    @abstractmethod
    def status(self, packet: Packet) -> StatusPacket | None:
        """None if the packet is no answer."""

    def read(self, servo: int, register: Register) -> Packet:
        return Packet(servo, Code.READ, self._numbers(register.address, register.size))

    def write(self, servo: int, register: Register, value: int) -> Packet:
        return Packet(servo, Code.WRITE, self._numbers(register.address) + register.encode(value))

    def sync_read(self, register: Register, ids: Iterable[int]) -> Packet:
        where = self._numbers(register.address, register.size)
        return Packet(BROADCAST, Code.SYNC_READ, where + bytes(ids))

    def sync_write(self, register: Register, values: Mapping[int, int]) -> Packet:
        where = self._numbers(register.address, register.size)
        each = (bytes([servo]) + register.encode(value) for servo, value in values.items())
        return Packet(BROADCAST, Code.SYNC_WRITE, where + b"".join(each))

    def take_number(self, body: bytes) -> tuple[int, bytes]:
        """The address or size that comes first, and the rest."""
        return int.from_bytes(body[: self.width], "little"), body[self.width :]

    def _numbers(self, *numbers: int) -> bytes:
        return b"".join(number.to_bytes(self.width, "little") for number in numbers)


class Parser:
    """Finds the valid packets in a stream that comes in pieces and may hold noise."""

    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._pending = b""

    def feed(self, data: bytes) -> list[Packet]:
        protocol = self._protocol
        stream = self._pending + data
        header = protocol.header
        packets = []
        at = 0
        unfinished = None
        while (start := stream.find(header, at)) >= 0:
            body = start + len(header) + 1 + protocol.width
            end = body + int.from_bytes(stream[body - protocol.width : body], "little")
            if end > len(stream):
                # Its length may be damaged, so a valid packet further on overrules it.
                unfinished = start if unfinished is None else unfinished
                at = start + 1
            elif packet := protocol.decode(stream[start:end]):
                packets.append(packet)
                # A length that is 1 or 2 too high passes Feetech's sum, by taking the next header.
                unfinished = None
                at = end - len(header)
            else:
                at = start + 1
        tail = max(at, len(stream) - len(header) + 1)
        self._pending = stream[tail if unfinished is None else unfinished :]
        return packets
