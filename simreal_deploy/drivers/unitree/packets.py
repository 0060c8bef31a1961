"""Reads and writes a tick's numbers where they lie in the packets, without building a struct."""

import numpy as np

from simreal_deploy.common.arrays import Indices
from simreal_deploy.drivers.unitree.codec import LAW
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import Variant
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState

_SINGLE = np.dtype("<f4")
_MOTION = ("q", "dq", "tau_est")
_IMU = ("quaternion", "gyroscope", "accelerometer")
_CONDITION = ("mode", "temperature", "lost", "motorstate")


class StateFields:
    def __init__(self, variant: Variant, motors: MotorMap) -> None:
        codec = variant.state
        starts = [codec.offsets("motor_state", name)[motors.slots] for name in _MOTION]
        starts += [codec.offsets("imu_state", name) for name in _IMU]
        self._motion = np.concatenate(starts) // _SINGLE.itemsize
        motor = codec.struct["motor_state"].base
        condition = [
            np.add.outer(codec.offsets("motor_state", name), range(motor[name].base.itemsize))
            for name in _CONDITION
            if name in (motor.names or ())
        ]
        self._condition = np.concatenate([each.ravel() for each in condition])
        remote = codec.offsets("wireless_remote")
        self.remote = slice(int(remote[0]), int(remote[-1]) + 1)

    def read_motion(self, packet: bytes, state: RobotState) -> None:
        """The joints' positions, speeds and torques, and the IMU: the beginning of a state."""
        state.data[: len(self._motion)] = np.frombuffer(packet, _SINGLE).take(self._motion)

    def condition(self, packet: bytes) -> bytes:
        """All that tells of the motors' temperatures and faults, which seldom changes."""
        return np.frombuffer(packet, np.uint8).take(self._condition).tobytes()


class CommandPacket:
    def __init__(self, variant: Variant, motors: MotorMap) -> None:
        self._codec = codec = variant.command
        self._packet = bytearray(codec.encode(variant.idle_command()))
        self._bytes = np.frombuffer(self._packet, np.uint8)
        self._singles = np.frombuffer(self._packet, _SINGLE)
        law: Indices = np.array([codec.offsets("motor_cmd", name) for name in LAW])
        self._law = law[:, motors.slots] // _SINGLE.itemsize
        self._spare = law[:, motors.spare] // _SINGLE.itemsize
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
        self._singles[self._spare] = command.data

    def sealed(self, command: MotorCommand, state: bytes | None) -> bytes:
        """The packet with this command and its CRC. `state` is the newest one's packet."""
        self.echo(state)
        self._singles[self._law] = command.data
        self._packet[-4:] = self._codec.packet_crc(self._bytes).to_bytes(4, "little")
        return bytes(self._packet)
