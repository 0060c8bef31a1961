"""Emulated X series servos. Where the manual is unclear, they do the more harmful thing."""

import math

from simreal_deploy.drivers.dynamixel import table
from simreal_deploy.drivers.dynamixel.table import X
from simreal_deploy.drivers.serial_bus.device import Device
from simreal_deploy.drivers.serial_bus.emulator import BusFirmware
from simreal_deploy.drivers.serial_bus.family import TURN
from simreal_deploy.drivers.serial_bus.protocol import Code, Register, StatusPacket
from simreal_deploy.drivers.serial_bus.settings import DynamixelSettings, SerialBusSettings

FAILURE = 1
INSTRUCTION = 2
RANGE = 4
LENGTH = 5
LIMIT = 6
ACCESS = 7
OVERLOAD = 1 << 5
FULL = 885  # of `effort`
FIRMWARE = 52
EXTENDED = 4  # the mode of many turns
WRITABLE = {*range(X.id.address, 66), 68, *range(76, X.goal.span.stop)}
REGISTERS = [each for each in vars(table.XSeries).values() if isinstance(each, Register)]
INNER_BYTES = {address for each in REGISTERS if each.size <= 4 for address in each.span[1:]}


class DynamixelDevice(Device):
    family = X
    size = 148

    def install(self, settings: SerialBusSettings) -> None:
        entry = self.seat.entry
        self.set(X.firmware, FIRMWARE)
        self.set(X.id, self.seat.id)
        self.set(X.return_delay, min(round(settings.return_delay / table.DELAY_UNIT), 254))
        self.set(X.max_effort, FULL)
        if entry:
            self.set(X.drive_mode, entry.drive_mode)
            one_turn = entry.range_min >= 0 and entry.range_max < TURN
            if abs(entry.homing_offset) > table.SINGLE_TURN_OFFSET or not one_turn:
                self.set(X.mode, EXTENDED)  # no other could have given this file

    def power_on(self) -> None:
        self.set(X.torque.through(X.goal), 0)
        self.set(X.p_gain, 400)
        self.set(X.effort, self.get(X.max_effort))
        self.fold()
        self.set(X.goal, self.reading())  # and there it stays if the joint is moved by hand
        self.hear()

    def shift(self) -> int:
        offset = self.get(X.homing_offset)
        one_turn = self.get(X.mode) == table.SINGLE_TURN
        return 0 if one_turn and abs(offset) > table.SINGLE_TURN_OFFSET else offset

    def hear(self) -> None:
        self._heard = self.machine.now

    def status(self, error: int = 0, data: bytes = b"") -> StatusPacket:
        alert = table.ALERT if self.get(X.hardware_error) else 0
        return StatusPacket(self.seat.id, error | alert, data)

    def instruct(self, code: int) -> StatusPacket:
        if code == Code.PING:
            return self.status(data=X.model.encode(self.get(X.model)) + bytes([FIRMWARE]))
        if code != Code.REBOOT:
            return self.status(INSTRUCTION)
        self.power_on()
        self._protect()
        return self.status()

    def read(self, address: int, size: int) -> StatusPacket | None:
        return self.status(ACCESS) if address + size > self.size else super().read(address, size)

    def write(self, address: int, data: bytes) -> int:
        span = range(address, address + len(data))
        if not WRITABLE.issuperset(span) or (address < X.torque.address and self.get(X.torque)):
            return ACCESS
        after = self.memory.copy()
        after[address : span.stop] = data
        if refusal := self._refusal(span, after):
            return refusal
        was_on = self.get(X.torque)
        self.memory = after
        self.eeprom_writes += address < X.torque.address
        if X.goal.address in span and self.get(X.drive_mode) & table.TORQUE_BY_GOAL:
            self.set(X.torque, 1)
        if self.get(X.torque) and not was_on and self.get(X.mode) == table.SINGLE_TURN:
            self.fold()
        self._protect()
        return 0

    def tick(self) -> None:
        self._protect()
        allowed = self.get(X.watchdog) * table.WATCHDOG_UNIT
        if self.get(X.torque) and 0 < allowed < self.machine.now - self._heard:
            self.set(X.watchdog, table.EXPIRED)
            self.set(X.goal, self.reading())
        speed = self.get(X.speed) * X.speed_unit(self.table) or math.inf
        self.drive(self.get(X.goal), speed, abs(self.get(X.effort)) / FULL)

    def _protect(self) -> None:
        if self.failed:
            self.set(X.hardware_error, OVERLOAD)
        if self.get(X.hardware_error):
            self.set(X.torque, 0)

    def _refusal(self, span: range, after: bytearray) -> int:
        if not span or span.start in INNER_BYTES or span.stop in INNER_BYTES:
            return LENGTH
        goals = any(each.address in span for each in (X.effort, X.goal_current, X.goal))
        if goals and self.get(X.watchdog) == table.EXPIRED:
            return ACCESS
        if X.watchdog.address in span:
            value = X.watchdog.decode(after)
            if value < 0 or (value and self.get(X.watchdog) == table.EXPIRED):
                return RANGE
        if X.torque.decode(after) > 1:
            return RANGE
        if X.torque.decode(after) and self.get(X.hardware_error):
            return FAILURE
        low, high = X.goal_range(self.table)
        if X.goal.address in span and not low <= X.goal.decode(after) <= high:
            return LIMIT
        return LIMIT if abs(X.effort.decode(after)) > self.get(X.max_effort) else 0


class DynamixelFirmware(BusFirmware):
    device = DynamixelDevice
    settings_format = DynamixelSettings
