"""Emulated STS3215 servos. Where the manual is unclear, they do the more harmful thing."""

import math

from simreal_deploy.drivers.feetech.table import (
    FINE_SPEED,
    MULTI_TURN,
    OVERLOAD,
    STS,
    ZERO_IS_FASTEST,
)
from simreal_deploy.drivers.serial_bus.device import Device
from simreal_deploy.drivers.serial_bus.emulator import BusFirmware
from simreal_deploy.drivers.serial_bus.family import TURN
from simreal_deploy.drivers.serial_bus.protocol import Code, StatusPacket
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings

FULL = 1000  # 0.1 % of the duty cycle
RECENTRE = 128  # in `torque`
OVERCURRENT = 1 << 3
OVERLOAD_TIME = 2.0
OVERLOADED_EFFORT = 0.2
FIRMWARE = (3, 10)


class FeetechDevice(Device):
    family = STS
    size = 87

    def install(self, settings: SerialBusSettings) -> None:
        self.set(STS.id, self.seat.id)
        self.set(STS.phase, FINE_SPEED | ZERO_IS_FASTEST)
        self.set(STS.firmware_major, FIRMWARE[0])
        self.set(STS.firmware_minor, FIRMWARE[1])
        # LeRobot stores these lower limits in the motor that it calls `gripper`.
        gripper = self.seat.joint == self.machine.robot.file.aliases.get("gripper", "gripper")
        self.set(STS.max_effort, 500 if gripper else FULL)
        self.set(STS.overload_effort, 25 if gripper else 80)
        self.set(STS.p_gain, 32)
        self.set(STS.d_gain, 32)
        self._eeprom = self.memory[: STS.torque.address]

    def power_on(self) -> None:
        ram = STS.torque.through(STS.lock)
        self.memory[: ram.span.stop] = self._eeprom + bytes(ram.size)  # the goal is count 0
        self.set(STS.effort, self.get(STS.max_effort))
        self.set(STS.lock, 1)
        self._overload_time = 0.0

    def shift(self) -> int:
        return -self.get(STS.homing_offset)

    def reading(self) -> int:
        if self.get(STS.phase) & MULTI_TURN:
            return min(max(round(self.counts), -STS.max_counts), STS.max_counts)
        return round(self.counts) % TURN

    def status(self, error: int = 0, data: bytes = b"") -> StatusPacket:
        return StatusPacket(self.seat.id, self.get(STS.status), data)

    def instruct(self, code: int) -> StatusPacket | None:
        return self.status() if code == Code.PING else None

    def write(self, address: int, data: bytes) -> int:
        span = range(address, address + len(data))
        torque = self.get(STS.torque)
        if address < STS.id.address or span.stop > STS.position.address:
            return 0
        self.memory[address : span.stop] = data
        if address < len(self._eeprom) and not self.get(STS.lock):
            end = min(span.stop, len(self._eeprom))
            self._eeprom[address:end] = self.memory[address:end]
            self.eeprom_writes += 1
        if self.get(STS.torque) == RECENTRE:
            offset = (self.get(STS.homing_offset) + self.reading()) % TURN - TURN // 2
            self.set(STS.torque, torque)
            self.write(STS.homing_offset.address, STS.homing_offset.encode(max(offset, -2047)))
        elif STS.goal.address in span and STS.torque.address not in span:
            self.set(STS.torque, 1)
        if self.failed:
            self.set(STS.torque, 0)
        return 0

    def tick(self) -> None:
        table = self.table
        effort = min(self.get(STS.effort), FULL) / FULL
        loaded = min(abs(self.demand), effort) > self.get(STS.overload_effort) / 100
        self._overload_time = self._overload_time + self.machine.period if loaded else 0.0
        overloaded = self._overload_time > OVERLOAD_TIME
        effort = min(effort, OVERLOADED_EFFORT) if overloaded else effort
        status = (OVERLOAD if overloaded else 0) | (OVERCURRENT if self.failed else 0)
        self.set(STS.status, status)
        if self.failed:
            self.set(STS.torque, 0)
        speed = abs(self.get(STS.speed)) * STS.speed_unit(table)
        if not speed and self.get(STS.phase) & ZERO_IS_FASTEST:
            speed = math.inf
        low, high = STS.goal_range(table)
        self.drive(min(max(self.get(STS.goal), low), high), speed, effort)
        self.set(STS.load, round(FULL * min(max(self.demand, -effort), effort)))


class FeetechFirmware(BusFirmware):
    device = FeetechDevice
