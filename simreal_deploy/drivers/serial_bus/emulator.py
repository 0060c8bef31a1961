"""A chain of emulated servos on a pseudo-terminal."""

import random
from collections.abc import Mapping
from typing import Any

from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.emulation.firmware import Firmware, flip_bit
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.terminal import PseudoTerminal
from simreal_deploy.drivers.serial_bus.device import Device
from simreal_deploy.drivers.serial_bus.layout import BusLayout
from simreal_deploy.drivers.serial_bus.protocol import BROADCAST, Code, Packet, Parser, StatusPacket
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings


class BusFirmware(Firmware[bytes]):
    device: type[Device]
    settings_format: type[SerialBusSettings] = SerialBusSettings

    def __init__(self, machine: Machine, settings: Mapping[str, Any]) -> None:
        super().__init__(machine, settings)
        options = parse(self.settings_format, dict(settings))
        family = self.device.family
        seats = BusLayout(self.robot, options, family).seats
        self.devices = {seat.id: self.device(machine, seat, options) for seat in seats}
        self._protocol = family.protocol
        self._parser = Parser(family.protocol)
        self.terminal = PseudoTerminal()

    def open(self) -> dict[str, Any]:
        return {"port": self.terminal.path}

    def receive(self, timeout: float) -> list[bytes]:
        packets = self._parser.feed(self.terminal.read(timeout))
        return [self._protocol.encode(packet) for packet in packets]

    def handle(self, packet: bytes) -> None:
        present = {id: one for id, one in self.devices.items() if not self.machine.muted[one.at]}
        for request in Parser(self._protocol).feed(packet):
            for device in present.values():
                device.hear()
            if request.id == BROADCAST and request.code in (Code.SYNC_READ, Code.SYNC_WRITE):
                self._sync(request, present)
                continue
            for servo, device in present.items():
                if request.id in (servo, BROADCAST):
                    status = self._execute(request, device)
                    if request.id == servo or request.code == Code.PING:
                        self._answer(status)

    def tick(self) -> None:
        for device in self.devices.values():
            device.tick()

    def transmit(self, packet: bytes) -> None:
        self.terminal.write(packet)

    def corrupt(self, packet: bytes, dice: random.Random) -> bytes:
        return flip_bit(packet, dice)

    def close(self) -> None:
        self.terminal.close()

    def _execute(self, request: Packet, device: Device) -> StatusPacket | None:
        address, rest = self._protocol.take_number(request.body)
        if request.code == Code.READ:
            return device.read(address, self._protocol.take_number(rest)[0])
        if request.code == Code.WRITE:
            return device.status(device.write(address, rest))
        return device.instruct(request.code)

    def _sync(self, request: Packet, present: Mapping[int, Device]) -> None:
        address, rest = self._protocol.take_number(request.body)
        size, rest = self._protocol.take_number(rest)
        if request.code == Code.SYNC_READ:
            for servo in rest:
                if servo not in present:  # those behind it wait for their turn in vain
                    break
                self._answer(present[servo].read(address, size))
        elif len(rest) % (size + 1) == 0:
            for at in range(0, len(rest), size + 1):
                if rest[at] in present:
                    present[rest[at]].write(address, rest[at + 1 : at + 1 + size])

    def _answer(self, status: StatusPacket | None) -> None:
        if status:
            self.send(self._protocol.encode(self._protocol.answer(status)))
