"""Damiao's protocol, on 11-bit identifiers."""

import struct
from collections.abc import Container

from simreal_deploy.drivers.can.make import (
    CanFrame,
    Codes,
    CommandFrame,
    Feedback,
    Make,
    MotorMessage,
    MotorRegister,
    Receipt,
    RegisterReply,
)

MAX_KP = 500.0
MAX_KD = 5.0
SPECIAL = b"\xff" * 7
CLEAR = 0xFB
ENABLE = 0xFC
DISABLE = 0xFD
SET_ZERO = 0xFE
REGISTER_ID = 0x7FF
READ = 0x33
WRITE = 0x55
SAVE = 0xAA
REFRESH = 0xCC
OFF = 0x0
ON = 0x1
OVERCURRENT = 0xA
LINK_LOST = 0xD
REGISTERS = {
    MotorRegister.REPLY_ID: 7,
    MotorRegister.TIMEOUT: 9,
    MotorRegister.MODE: 10,
    MotorRegister.POSITION: 21,
    MotorRegister.SPEED: 22,
    MotorRegister.TORQUE: 23,
}
FAULTS = {
    0x8: "overvoltage",
    0x9: "undervoltage",
    OVERCURRENT: "overcurrent",
    0xB: "a hot driver",
    0xC: "a hot coil",
    LINK_LOST: "a timeout",
    0xE: "overload",
}
_NUMBERED = {number: register for register, number in REGISTERS.items()}


def register_layout(number: int) -> str:
    """Motor, operation, register and value."""
    return "<HBBI" if 7 <= number <= 10 else "<HBBf"


def commanded(can_id: int) -> int:
    """The motor that would take this identifier as a command in one of its modes, or 0."""
    return can_id & 0xFF if can_id < 0x400 else 0


class Damiao(Make):
    name = "damiao"
    ids = range(1, 16)  # feedback has four bits for the id; more would run into the status
    bits = (16, 12, 12, 12, 12)
    frame_bits = 135
    registers = tuple(REGISTERS)
    mit_mode = 1
    timed_out = LINK_LOST

    def command(self, motor: int, codes: Codes) -> CanFrame:
        position, speed, torque, kp, kd = codes
        data = (position << 48 | speed << 36 | kp << 24 | kd << 12 | torque).to_bytes(8, "big")
        if data[:7] == SPECIAL and data[7] != 0xFF:  # it could read as enable, or set zero
            return self.command(motor, (position - 1, speed, torque, kp, kd))
        return CanFrame(motor, data)

    def enable(self, motor: int) -> CanFrame:
        return CanFrame(motor, SPECIAL + bytes([ENABLE]))

    def clear(self, motor: int) -> CanFrame:
        return CanFrame(motor, SPECIAL + bytes([CLEAR]))

    def poll(self, motor: int, timeout: int) -> CanFrame:
        return _request(motor, REFRESH)

    def read(self, motor: int, register: MotorRegister) -> CanFrame:
        return _request(motor, READ, REGISTERS[register])

    def set_timeout(self, motor: int, counts: int) -> CanFrame:
        return _request(motor, WRITE, REGISTERS[MotorRegister.TIMEOUT], counts)

    def parse(self, frame: CanFrame, present: Container[int]) -> tuple[int, MotorMessage] | None:
        data = frame.data
        if frame.extended or len(data) < 4:
            return None
        if frame.id == REGISTER_ID:
            return (data[0] | data[1] << 8, CommandFrame()) if data[2] in (WRITE, SAVE) else None
        if (motor := commanded(frame.id)) in present:
            return motor, CommandFrame()
        # Nothing marks a register's reply. Feedback looks the same only from a motor that is
        # off, at the very end of its position range.
        if len(data) == 8 and data[0] < 16 and data[1] == 0 and data[2] in (READ, WRITE, SAVE):
            if data[2] != READ or data[3] not in _NUMBERED:
                return data[0], Receipt()
            value = struct.unpack(register_layout(data[3]), data)[3]
            return data[0], RegisterReply(_NUMBERED[data[3]], value)
        if len(data) != 8:
            return None
        status = data[0] >> 4
        fields = int.from_bytes(data[1:6], "big")
        codes = (fields >> 24, fields >> 12 & 0xFFF, fields & 0xFFF)
        fault = status if status > ON else 0
        return data[0] & 0xF, Feedback(codes, max(data[6:]), status == ON, fault)

    def describe(self, fault: int) -> str:
        return FAULTS.get(fault, f"status {fault:#x}")


def _request(motor: int, operation: int, register: int = 0, value: int = 0) -> CanFrame:
    return CanFrame(REGISTER_ID, struct.pack("<HBBI", motor, operation, register, value))
