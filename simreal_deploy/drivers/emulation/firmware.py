"""The robot's end of a wire protocol."""

import collections
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from simreal_deploy.drivers.emulation.machine import Machine

Packet = TypeVar("Packet")


def flip_bit(packet: bytes, dice: random.Random) -> bytes:
    damaged = bytearray(packet)
    damaged[dice.randrange(len(packet))] ^= 1 << dice.randrange(8)
    return bytes(damaged)


class Firmware(ABC, Generic[Packet]):
    """Packets pass through the machine's mishaps: `receive` to `handle`, `send` to `transmit`."""

    def __init__(self, machine: Machine, settings: Mapping[str, Any]) -> None:
        """`settings` are the driver's, from the robot file."""
        self.machine = machine
        self.robot = machine.robot
        self.settings = settings
        self._random = random.Random(0)
        self._lost = 0
        self._lose_for = machine.mishaps
        self._in_flight: collections.deque[tuple[float, Callable[[Packet], None], Packet]]
        self._in_flight = collections.deque()

    @abstractmethod
    def open(self) -> dict[str, Any]:
        """Make a wire that leads to no real robot. Returns the driver settings that reach it."""

    @abstractmethod
    def receive(self, timeout: float) -> Iterable[Packet]:
        """What has come in, waiting at most `timeout` seconds for it."""

    @abstractmethod
    def handle(self, packet: Packet) -> None:
        """Act on a packet, as the device would."""

    def tick(self) -> None:
        """Once a machine period: timeouts, and what the robot sends unasked."""

    @abstractmethod
    def transmit(self, packet: Packet) -> None:
        """Put a packet on the wire, without blocking."""

    @abstractmethod
    def corrupt(self, packet: Packet, dice: random.Random) -> Packet | None:
        """The packet, damaged; None where the link layer would discard it."""

    def close(self) -> None:
        """Also called if `open` failed."""

    def send(self, packet: Packet) -> None:
        mishaps = self.machine.mishaps
        if mishaps is not self._lose_for:
            self._lose_for = mishaps
            self._lost = 0
        if self._lost < mishaps.lose:
            self._lost += 1
        else:
            self._carry(packet, self.transmit)

    def serve(self, deadline: float) -> None:
        """Attend to the wire until this time on the monotonic clock, and at least once."""
        machine = self.machine
        in_flight = self._in_flight
        while True:
            until = min(deadline, in_flight[0][0]) if in_flight else deadline
            packets = list(self.receive(max(0.0, until - time.monotonic())))
            machine.now = time.monotonic()
            for packet in packets:
                self._carry(packet, self.handle)
            while in_flight and in_flight[0][0] <= machine.now:
                _, deliver, packet = in_flight.popleft()
                deliver(packet)
            if machine.now >= deadline:
                return

    def _carry(self, packet: Packet, deliver: Callable[[Packet], None]) -> None:
        mishaps = self.machine.mishaps
        dice = self._random
        if mishaps.silent or dice.random() < mishaps.drop:
            return
        arrived = self.corrupt(packet, dice) if dice.random() < mishaps.corrupt else packet
        if arrived is None:
            return
        if mishaps.delay or self._in_flight:
            self._in_flight.append((self.machine.now + mishaps.delay, deliver, arrived))
        else:
            deliver(arrived)
