"""Reads and writes a tick's numbers where they lie in the packets, without building a struct."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.drivers.unitree.codec import LAW, POLYNOMIAL
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import Variant
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState

_MOTION = ("q", "dq", "tau_est")
_IMU = ("quaternion", "gyroscope", "accelerometer")
_CONDITION = ("mode", "temperature", "lost", "motorstate")
_PLACES = Array(1, np.uint16)
_BYTES = Array(1, np.uint8, written=True, contiguous=True)
MISFIT, DAMAGED, UNSEALED, INTACT = range(4)
"""A packet has another length or encoding, a wrong CRC, a CRC of zero, or the right one."""
_WORD = 0xFFFFFFFF


def _remainder(byte: int) -> int:
    value = byte << 24
    for _ in range(8):
        value = (value << 1 ^ POLYNOMIAL * (value >> 31)) & _WORD
    return value


_REMAINDERS = np.array([_remainder(byte) for byte in range(256)], np.uint32)


def _crc(packet: Any, order: Any) -> int:
    """`codec.crc`, a byte at a time."""
    value = _WORD
    for at in order:
        value = (value << 8 & _WORD) ^ int(_REMAINDERS[value >> 24 ^ int(packet[at])])
    return value


def _read(
    packet: Any,
    motion: Any,
    watched: Any,
    last: Any,
    scratch: Any,
    condition: Floats,
    state: Floats,
) -> bool:
    """Tells whether any of the `watched` bytes differs from the `last`."""
    single = scratch.view(np.float32)
    for at in range(len(motion)):
        for byte in range(4):
            scratch[byte] = packet[motion[at] + byte]
        state[at] = single[0]
    for at in range(len(condition)):
        state[len(state) - len(condition) + at] = condition[at]
    changed = False
    for at in range(len(watched)):
        changed |= last[at] != packet[watched[at]]
        last[at] = packet[watched[at]]
    return changed


def _seal(command: Floats, law: Any, order: Any, packet: Any) -> None:
    singles = packet.view(np.float32)
    for row in range(len(law)):
        for joint in range(law.shape[1]):
            singles[law[row, joint]] = command[row, joint]
    packet.view(np.uint32)[-1] = _crc(packet, order)


def _check(packet: Any, size: int, order: Any) -> int:
    if len(packet) != size or packet[0] != 0 or packet[1] != 1:  # plain CDR, little-endian
        return MISFIT
    stated = 0
    for at in range(4):
        stated |= int(packet[size - 4 + at]) << 8 * at
    if stated == _crc(packet, order):
        return INTACT
    return DAMAGED if stated else UNSEALED


def seal_checker() -> Callable[[bytes, int, Any], int]:
    """A function that judges a packet, given its codec's `size` and `crc_order`."""
    return compiled(_check, bytes, int, _PLACES)


class StateFields:
    def __init__(self, variant: Variant, motors: MotorMap) -> None:
        codec = variant.state
        starts = [codec.offsets("motor_state", name)[motors.slots] for name in _MOTION]
        starts += [codec.offsets("imu_state", name) for name in _IMU]
        motor = codec.struct["motor_state"].base
        watched = np.concatenate(
            [
                np.add.outer(codec.offsets("motor_state", name), range(motor[name].base.itemsize))
                for name in _CONDITION
                if name in (motor.names or ())
            ],
            axis=None,
        )
        self._condition = np.zeros(2 * len(motors.slots))
        self._arguments = (
            np.concatenate(starts).astype(np.uint16),
            watched.astype(np.uint16),
            np.zeros(len(watched), np.uint8),
            np.zeros(4, np.uint8),
            self._condition,
        )
        self._read = compiled(
            _read, bytes, _PLACES, _PLACES, _BYTES, _BYTES, Array(1), Array(1, written=True)
        )
        remote = codec.offsets("wireless_remote")
        self.remote = slice(int(remote[0]), int(remote[-1]) + 1)

    def read(self, packet: bytes, state: RobotState) -> bool:
        """Fill in the joints' motion, the IMU, and the last `set_condition`.

        Tells whether anything has changed from which the motors' condition follows.
        """
        return self._read(packet, *self._arguments, state.data)

    def set_condition(self, state: RobotState, degrees: Floats, faults: Floats) -> None:
        state.joint_temperature = self._condition[: len(degrees)] = degrees
        state.joint_fault = self._condition[len(degrees) :] = faults


class CommandPacket:
    def __init__(self, variant: Variant, motors: MotorMap) -> None:
        codec = variant.command
        self._packet = bytearray(codec.encode(variant.idle_command()))
        self._bytes = np.frombuffer(self._packet, np.uint8)
        self._order = codec.crc_order
        law = np.array([codec.offsets("motor_cmd", name) // 4 for name in LAW], np.uint16)
        self._law = law[:, motors.slots]
        self._spare = law[:, motors.spare]
        self._seal = compiled(_seal, Array(2), Array(2, np.uint16), _PLACES, _BYTES)
        self._machine = None
        if not variant.go:
            self._machine = [int(each.offsets("mode_machine")) for each in (codec, variant.state)]
        self.complete = variant.go
        """It has the robot's mode_machine, or needs none."""

    def echo(self, state: bytes | None) -> None:
        """A humanoid obeys only commands that repeat its mode_machine."""
        if self._machine and state:
            ours, theirs = self._machine
            self._packet[ours] = state[theirs]
            self.complete = True

    def set_spare(self, command: MotorCommand) -> None:
        self._bytes.view(np.float32)[self._spare] = command.data

    def sealed(self, command: MotorCommand, state: bytes | None) -> bytes:
        """The packet with this command and its CRC. `state` is the newest one's packet."""
        self.echo(state)
        self._seal(command.data, self._law, self._order, self._bytes)
        return bytes(self._packet)
