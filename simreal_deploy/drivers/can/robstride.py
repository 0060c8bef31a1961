"""RobStride's protocol, on 29-bit identifiers: a type, a 16-bit field and a target."""

import struct
from collections.abc import Container

from simreal_deploy.drivers.can.make import (
    CanFrame,
    Codes,
    CommandFrame,
    Feedback,
    Make,
    MotorAlarm,
    MotorMessage,
    MotorRegister,
    RegisterReply,
)

HOST = 0xFF
GET_ID = 0
COMMAND = 1
FEEDBACK = 2
ENABLE = 3
STOP = 4
SET_ZERO = 6
READ = 17
WRITE = 18
ALARM = 21
RUNNING = 2
OVERCURRENT = 0x2
PARAMETERS = {
    MotorRegister.MODE: 0x7005,
    MotorRegister.TIMEOUT: 0x7028,
    MotorRegister.TORQUE_LIMIT: 0x700B,  # a float
}
FAULTS = ("undervoltage", "overcurrent", "heat", "an encoder fault", "a stall", "no calibration")
ALARM_SHIFT = 16  # an alarm's bits are numbered differently, so they go above the others
_NUMBERED = {number: register for register, number in PARAMETERS.items()}


def framed(kind: int, field: int, target: int, data: bytes = bytes(8)) -> CanFrame:
    return CanFrame(kind << 24 | field << 8 | target, data, extended=True)


def split(frame: CanFrame) -> tuple[int, int, int]:
    """Its type, field and target."""
    return frame.id >> 24, frame.id >> 8 & 0xFFFF, frame.id & 0xFF


class RobStride(Make):
    name = "robstride"
    ids = range(1, 0xFD)  # the rest are hosts'
    bits = (16, 16, 16, 16, 16)
    frame_bits = 160
    registers = (MotorRegister.MODE, MotorRegister.TIMEOUT)
    mit_mode = 0
    wakes_within_a_turn = True

    def command(self, motor: int, codes: Codes) -> CanFrame:
        position, speed, torque, kp, kd = codes
        return framed(COMMAND, torque, motor, struct.pack(">4H", position, speed, kp, kd))

    def enable(self, motor: int) -> CanFrame:
        return framed(ENABLE, HOST, motor)

    def clear(self, motor: int) -> CanFrame:
        return framed(STOP, HOST, motor, b"\x01" + bytes(7))

    def poll(self, motor: int, timeout: int) -> CanFrame:
        # There is no request for feedback, and `stop` would drop a joint that is being held.
        # A write is answered with feedback, so write what is already there.
        return self.set_timeout(motor, timeout)

    def read(self, motor: int, register: MotorRegister) -> CanFrame:
        return framed(READ, HOST, motor, struct.pack("<II", PARAMETERS[register], 0))

    def set_timeout(self, motor: int, counts: int) -> CanFrame:
        return framed(
            WRITE, HOST, motor, struct.pack("<II", PARAMETERS[MotorRegister.TIMEOUT], counts)
        )

    def limit_torque(self, motor: int, limit: float) -> list[CanFrame]:
        data = struct.pack("<If", PARAMETERS[MotorRegister.TORQUE_LIMIT], limit)
        return [framed(WRITE, HOST, motor, data), self.read(motor, MotorRegister.TORQUE_LIMIT)]

    def parse(self, frame: CanFrame, present: Container[int]) -> tuple[int, MotorMessage] | None:
        if not frame.extended or len(frame.data) != 8:
            return None
        kind, field, target = split(frame)
        source = field & 0xFF
        if kind == FEEDBACK:
            position, speed, torque, tenths = struct.unpack(">3Hh", frame.data)
            on = field >> 14 == RUNNING
            fault = field >> 8 & 0x3F
            return source, Feedback((position, speed, torque), tenths / 10, on, fault)
        if kind == ALARM:
            fault, _warnings = struct.unpack("<II", frame.data)
            return source if source in present else target, MotorAlarm(fault << ALARM_SHIFT)
        if kind == READ and target == HOST:
            number, _, value = struct.unpack("<HHI", frame.data)
            if field >> 8 or number not in _NUMBERED:  # the upper byte tells of a failed read
                return None
            register = _NUMBERED[number]
            if register is MotorRegister.TORQUE_LIMIT:
                (value,) = struct.unpack("<4xf", frame.data)
            return source, RegisterReply(
                register, value & 0xFF if register is MotorRegister.MODE else value
            )
        return None if kind in (GET_ID, READ) else (target, CommandFrame())

    def describe(self, fault: int) -> str:
        words = [word for bit, word in enumerate(FAULTS) if fault >> bit & 1]
        if alarm := fault >> ALARM_SHIFT:
            words.append(f"the fault word {alarm:#x}")
        return " and ".join(words)
