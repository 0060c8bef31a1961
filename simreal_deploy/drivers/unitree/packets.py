"""Reads and writes a tick's numbers where they lie in the packets, without building a struct."""

from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.drivers.unitree.codec import LAW
from simreal_deploy.drivers.unitree.crc import BYTES, PLACES, crc
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import Variant
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState

_MOTION = ("q", "dq", "tau_est")
_IMU = ("quaternion", "gyroscope", "accelerometer")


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
    packet.view(np.uint32)[-1] = crc(packet, order)


def _condition_bytes(variant: Variant) -> Indices:
    """Those of a state from which temperatures and faults follow."""
    codec = variant.state

    def spread(name: str, size: int) -> Indices:
        return np.asarray(np.add.outer(codec.offsets("motor_state", name), range(size)))

    if variant.go:
        errors = spread("reserve", 4)[:, 0]
        own = [spread("temperature", 1), spread("lost", 4), errors, codec.offsets("bit_flag")]
    else:
        own = [spread("temperature", 2), spread("motorstate", 4)]
    return np.concatenate([spread("mode", 1), *own], axis=None)


class StateFields:
    def __init__(self, variant: Variant, motors: MotorMap) -> None:
        codec = variant.state
        starts = [codec.offsets("motor_state", name)[motors.slots] for name in _MOTION]
        starts += [codec.offsets("imu_state", name) for name in _IMU]
        watched = _condition_bytes(variant)
        self._condition = np.zeros(2 * len(motors.slots))
        self._arguments = (
            np.concatenate(starts).astype(np.uint16),
            watched.astype(np.uint16),
            np.zeros(len(watched), np.uint8),
            np.zeros(4, np.uint8),
            self._condition,
        )
        self._read = compiled(
            _read, bytes, PLACES, PLACES, BYTES, BYTES, Array(1), Array(1, written=True)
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
        self._seal = compiled(_seal, Array(2), Array(2, np.uint16), PLACES, BYTES)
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
