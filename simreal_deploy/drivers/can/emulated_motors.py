"""The motors' side of both protocols."""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence

from simreal_deploy.drivers.can import damiao, robstride
from simreal_deploy.drivers.can.make import TIMEOUT_COUNTS, CanFrame, MotorRegister, Ranges
from simreal_deploy.drivers.can.settings import MotorAddress
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.robot.command import TARGET_POS, TARGET_VEL, TORQUE

# For a Damiao whose ranges are not stated: those of a DM4310, or more where the joint needs it.
DAMIAO_POSITION = 12.5
DAMIAO_SPEED = 30.0
DAMIAO_TORQUE = 10.0
REPLY_OFFSET = 0x10  # the master id that Damiao recommends


class EmulatedMotor(ABC):
    """Where firmware is not documented, it does the more dangerous thing.

    It resumes its last command when enabled, and only a command holds off its timeout.
    """

    overcurrent: int

    def __init__(self, machine: Machine, place: MotorAddress) -> None:
        self.machine = machine
        self.place = place
        self.id = place.id
        self.joint = machine.robot.index(place.joint)
        self.registers: dict[int, float] = {}
        self.power_on()

    def power_on(self) -> None:
        self.on = False
        self.fault = 0
        self.offset = 0.0
        self.command = [0.0] * 5
        """As last received, with its own count of position."""
        self._commanded = self.machine.now
        self._apply()

    @property
    @abstractmethod
    def ranges(self) -> Ranges: ...

    @abstractmethod
    def setting(self, register: MotorRegister) -> float: ...

    @abstractmethod
    def hear(self, frame: CanFrame) -> CanFrame | None:
        """Act on any frame on its bus. Returns the reply."""

    def tick(self) -> None:
        timeout = self.setting(MotorRegister.TIMEOUT) / TIMEOUT_COUNTS
        if self.machine.state.joint_fault[self.joint]:
            self.fault = self.overcurrent
            self.switch(on=False)
        elif self.on and 0 < timeout < self.machine.now - self._commanded:
            self.fault = max(self.place.make.timed_out, 0)
            self.switch(on=False)

    def switch(self, *, on: bool) -> None:
        self.on = on and not self.fault
        self._commanded = self.machine.now
        self._apply()

    def _clear(self) -> None:
        self.fault = self.overcurrent if self.machine.state.joint_fault[self.joint] else 0

    def _store(self, number: int, value: float) -> None:
        if self.registers[number] != value:  # or a new timeout would expire at once
            self.registers[number] = value
            self._commanded = self.machine.now

    def _set_zero(self) -> None:
        self.offset = -float(self.machine.state.joint_pos[self.joint])
        self._apply()

    def _take_command(self, codes: Sequence[int]) -> None:
        if self.setting(MotorRegister.MODE) != self.place.make.mit_mode:
            return
        scales = self.place.make.scales(self.ranges)
        self.command = [scale.value(code) for scale, code in zip(scales, codes, strict=True)]
        for row in (TARGET_VEL, TORQUE):  # zero falls between two codes; both stand for it
            if abs(self.command[row]) < scales[row].step:
                self.command[row] = 0.0
        self._commanded = self.machine.now
        self._apply()

    def _apply(self) -> None:
        data = self.machine.command.data
        data[:, self.joint] = self.command if self.on else 0.0
        data[TARGET_POS, self.joint] -= self.offset * self.on

    def _measure(self) -> tuple[list[int], float]:
        """The codes of position, speed and torque, and the temperature."""
        state = self.machine.state
        at = self.joint
        values = (state.joint_pos[at] + self.offset, state.joint_vel[at], state.joint_torque[at])
        pairs = zip(self.place.make.scales(self.ranges), map(float, values), strict=False)
        codes = [scale.code(value + scale.step / 2) for scale, value in pairs]
        return codes, float(state.joint_temperature[at])


class EmulatedDamiao(EmulatedMotor):
    overcurrent = damiao.OVERCURRENT

    def power_on(self) -> None:
        max_speed = self.machine.wiring.motor_max_speed[self.joint]
        max_torque = self.machine.wiring.motor_max_torque[self.joint]
        stated = self.place.stated
        values = {
            MotorRegister.REPLY_ID: self.id + REPLY_OFFSET,
            MotorRegister.TIMEOUT: 0,
            MotorRegister.MODE: self.place.make.mit_mode,
            MotorRegister.POSITION: DAMIAO_POSITION,
            MotorRegister.SPEED: max(DAMIAO_SPEED, math.ceil(max_speed)),
            MotorRegister.TORQUE: max(DAMIAO_TORQUE, math.ceil(max_torque)),
        }
        self.registers = {damiao.REGISTERS[r]: stated.get(r.value, v) for r, v in values.items()}
        super().power_on()

    @property
    def ranges(self) -> Ranges:
        held = self.registers
        return Ranges(held[21], held[22], held[23], damiao.MAX_KP, damiao.MAX_KD)

    def setting(self, register: MotorRegister) -> float:
        return self.registers[damiao.REGISTERS[register]]

    def hear(self, frame: CanFrame) -> CanFrame | None:
        data = frame.data
        if frame.extended or len(data) != 8:
            return None
        if frame.id == damiao.REGISTER_ID and int.from_bytes(data[:2], "little") == self.id:
            return self._feedback() if data[2] == damiao.REFRESH else self._access(data)
        if frame.id != self.id:
            return None
        special = data[7] if data[:7] == damiao.SPECIAL else None
        if special in (damiao.ENABLE, damiao.DISABLE):
            self.switch(on=special == damiao.ENABLE)
        elif special == damiao.CLEAR:
            self._clear()
        elif special == damiao.SET_ZERO:
            self._set_zero()
        else:
            digits = data.hex()
            spans = ((0, 4), (4, 7), (13, 16), (7, 10), (10, 13))
            self._take_command([int(digits[start:end], 16) for start, end in spans])
        return self._feedback()

    def _access(self, data: bytes) -> CanFrame | None:
        layout = damiao.register_layout(data[3])
        _, operation, number, value = struct.unpack(layout, data)
        if operation not in (damiao.READ, damiao.WRITE) or number not in self.registers:
            return None
        if operation == damiao.WRITE:
            self._store(number, value)
        return self._reply(struct.pack(layout, self.id, operation, number, self.registers[number]))

    def _feedback(self) -> CanFrame:
        (position, speed, torque), temperature = self._measure()
        status = self.fault or (damiao.ON if self.on else damiao.OFF)
        fields = bytes.fromhex(f"{status:x}{self.id:x}{position:04x}{speed:03x}{torque:03x}")
        return self._reply(fields + bytes([min(max(round(temperature), 0), 255)] * 2))

    def _reply(self, data: bytes) -> CanFrame:
        return CanFrame(int(self.setting(MotorRegister.REPLY_ID)), data)


class EmulatedRobStride(EmulatedMotor):
    overcurrent = robstride.OVERCURRENT

    def power_on(self) -> None:
        self.registers = dict.fromkeys(robstride.PARAMETERS.values(), 0)
        limit = robstride.PARAMETERS[MotorRegister.TORQUE_LIMIT]  # stored, but not obeyed
        (self.registers[limit],) = struct.unpack("<I", struct.pack("<f", self.ranges.torque))
        self._host = robstride.HOST
        super().power_on()
        self.offset = -math.tau * math.floor(self.machine.state.joint_pos[self.joint] / math.tau)

    @property
    def ranges(self) -> Ranges:
        return Ranges(**self.place.stated)

    def setting(self, register: MotorRegister) -> float:
        return self.registers[robstride.PARAMETERS[register]]

    def hear(self, frame: CanFrame) -> CanFrame | None:
        kind, field, target = robstride.split(frame)
        data = frame.data
        if not frame.extended or target != self.id or len(data) != 8:
            return None
        if kind == robstride.COMMAND:
            position, speed, kp, kd = struct.unpack(">4H", data)
            self._take_command([position, speed, field, kp, kd])
            return self._feedback()
        self._host = field & 0xFF
        number, _, value = struct.unpack("<HHI", data)
        if kind == robstride.GET_ID:
            return robstride.framed(kind, self.id, 0xFE, self.id.to_bytes(8, "big"))
        if kind == robstride.READ:
            held = struct.pack("<HHI", number, 0, self.registers.get(number, 0))
            failed = number not in self.registers
            return robstride.framed(kind, failed << 8 | self.id, self._host, held)
        if kind in (robstride.ENABLE, robstride.STOP):
            self.switch(on=kind == robstride.ENABLE)
            if kind == robstride.STOP and data[0] == 1:
                self._clear()
        elif kind == robstride.SET_ZERO and data[0] == 1:
            self._set_zero()
        elif kind == robstride.WRITE and number in self.registers:
            self._store(number, value)
        return self._feedback()

    def _feedback(self) -> CanFrame:
        codes, temperature = self._measure()
        field = robstride.RUNNING * self.on << 14 | self.fault << 8 | self.id
        data = struct.pack(">3Hh", *codes, min(round(10 * temperature), 0x7FFF))
        return robstride.framed(robstride.FEEDBACK, field, self._host, data)
