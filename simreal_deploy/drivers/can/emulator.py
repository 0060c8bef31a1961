"""CAN actuators behind slcan adapters, with a pseudo-terminal for each bus."""

import random
import select
from collections.abc import Iterator, Mapping
from typing import Any

from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.can import slcan
from simreal_deploy.drivers.can.emulated_motors import (
    EmulatedDamiao,
    EmulatedMotor,
    EmulatedRobStride,
)
from simreal_deploy.drivers.can.make import CanFrame
from simreal_deploy.drivers.can.settings import DAMIAO, SLCAN_DATA_BITRATES, CanSettings, place
from simreal_deploy.drivers.emulation.firmware import Firmware
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.terminal import PseudoTerminal

Packet = tuple[str, CanFrame]
"""A bus's name, and a frame on it."""
SLCAN_BITRATES = (10_000, 20_000, 50_000, 100_000, 125_000, 250_000, 500_000, 750_000, 1_000_000)


class Adapter:
    """It passes frames only while its channel is open, and CAN FD only at the bus's data rate."""

    def __init__(self, bus_data_bitrate: int | None = None) -> None:
        self._bus_data_bitrate = bus_data_bitrate
        self._data_bitrate = 0
        self.terminal = PseudoTerminal()
        self._lines = slcan.Lines()
        self._open = False

    def fileno(self) -> int:
        return self.terminal.fileno()

    def receive(self) -> Iterator[CanFrame]:
        for line in self._lines.feed(self.terminal.read()):
            if (frame := slcan.decode(line)) and self._open:
                if self._carries(frame):
                    yield frame
            elif line in (b"Y2", b"Y5") and not self._open:
                self._data_bitrate = int(line[1:]) * 1_000_000
                self.terminal.write(slcan.DONE)
            elif line in (b"O", b"C"):
                self._open = line == b"O"
                self.terminal.write(slcan.DONE)
            else:
                self.terminal.write(slcan.DONE if line[:1] in (b"", b"S") else slcan.REFUSED)

    def transmit(self, frame: CanFrame) -> None:
        if self._open and self._carries(frame):
            self.terminal.write(slcan.encode(frame))

    def _carries(self, frame: CanFrame) -> bool:
        return not frame.fd or self._data_bitrate == self._bus_data_bitrate


class CanFirmware(Firmware[Packet]):
    def __init__(self, machine: Machine, settings: Mapping[str, Any]) -> None:
        super().__init__(machine, settings)
        self._config = parse(CanSettings, settings)
        self.motors: list[EmulatedMotor] = [
            (EmulatedDamiao if each.make is DAMIAO else EmulatedRobStride)(machine, each)
            for each in place(self.robot, self._config)
        ]
        self._on_bus = {
            name: [motor for motor in self.motors if motor.place.bus == name]
            for name in self._config.buses
        }
        self._adapters: dict[str, Adapter] = {}

    def open(self) -> dict[str, Any]:
        buses: dict[str, Any] = {}
        for name, bus in self._config.buses.items():
            data_bitrate = None
            if bus.data_bitrate:
                slow, fast = SLCAN_DATA_BITRATES
                data_bitrate = slow if bus.data_bitrate <= slow else fast
            self._adapters[name] = adapter = Adapter(data_bitrate)
            buses[name] = bus.model_dump() | {
                "interface": "slcan",
                "channel": adapter.terminal.path,
                "bitrate": min(rate for rate in SLCAN_BITRATES if rate >= bus.bitrate),
                "data_bitrate": data_bitrate,
                "options": {},
            }
        return {"buses": buses}

    def receive(self, timeout: float) -> Iterator[Packet]:
        ready, _, _ = select.select(list(self._adapters.values()), [], [], timeout)
        for name, adapter in self._adapters.items():
            if adapter in ready:
                yield from ((name, frame) for frame in adapter.receive())

    def handle(self, packet: Packet) -> None:
        """The motors of a CAN FD bus always reply in that format. Others cannot read it."""
        name, frame = packet
        fd = self._config.buses[name].data_bitrate is not None
        if frame.fd and not fd:
            return
        for motor in self._on_bus[name]:
            if not self.machine.muted[motor.joint] and (reply := motor.hear(frame)):
                self.send((name, reply._replace(fd=fd)))

    def tick(self) -> None:
        for motor in self.motors:
            motor.tick()

    def transmit(self, packet: Packet) -> None:
        self._adapters[packet[0]].transmit(packet[1])

    def corrupt(self, packet: Packet, dice: random.Random) -> None:
        """A frame with a bad checksum reaches no one."""

    def close(self) -> None:
        for adapter in self._adapters.values():
            adapter.terminal.close()
