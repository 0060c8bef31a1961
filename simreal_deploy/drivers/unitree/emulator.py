"""A Unitree robot's end of DDS, on loopback."""

import math
import os
import random
import socket
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.errors import DriverError
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.emulation.firmware import Firmware, flip_bit
from simreal_deploy.drivers.emulation.machine import ROOM_TEMPERATURE, Machine
from simreal_deploy.drivers.unitree import rpc
from simreal_deploy.drivers.unitree.bus import (
    BATTERY,
    COMMAND,
    LOOPBACK,
    STATE,
    TORSO_IMU,
    DdsBus,
    Reader,
    Writer,
    rpc_topics,
)
from simreal_deploy.drivers.unitree.codec import HEADER, HG_BATTERY, HG_IMU, LAW, Message
from simreal_deploy.drivers.unitree.crc import INTACT, seal_checker
from simreal_deploy.drivers.unitree.emulated_condition import EmulatedCondition
from simreal_deploy.drivers.unitree.emulated_controller import EmulatedController
from simreal_deploy.drivers.unitree.emulated_indicator import EmulatedIndicator
from simreal_deploy.drivers.unitree.imu_frame import ImuFrame, at_torso
from simreal_deploy.drivers.unitree.indicators import VOICE, VUI, indicator_of
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.remote import SWITCHED_OFF, encode_remote
from simreal_deploy.drivers.unitree.settings import UnitreeSettings
from simreal_deploy.drivers.unitree.variants import GO_HEAD, GO_LOW_LEVEL, VARIANTS
from simreal_deploy.robot.imu_mount import ImuReading
from simreal_deploy.robot.rotations import gravity_direction, heading, multiply, yawed
from simreal_deploy.robot.wiring import Wiring

LYING = np.tile((0.0, 1.26, -2.81), 4)  # rad, by a Go2's slot; the knees are past their range
SPEED_NOISE = 0.06  # rad/s at most
GAP_EVERY, GAP = 500, 2  # ticks; a G1's states are up to 6.4 ms apart
TORSO_NORTH = 1.0  # rad; neither IMU has a compass, so their headings differ
GO_VOLTS = 29.0
HG_VOLTS = 50.0
H1_2_MODE_MACHINE = 6  # not documented; any but 0 shows whether a command copies it
CONTROLLER_EVERY, BATTERY_EVERY = 5, 100  # ticks
# These domains' ports lie outside Linux's ephemeral range. The low numbers are left to ROS.
FREE_DOMAINS = (*range(70, 102), *range(215, 232))
PORT_BASE, PORTS_PER_DOMAIN, FIRST_PARTICIPANT = 7400, 250, 10  # from the RTPS standard


class DdsSample(NamedTuple):
    topic: str
    sample: Any
    """CDR bytes, or an RPC message."""


class UnitreeFirmware(Firmware[DdsSample]):
    """It has no timeout: the last command stays in force, as must be assumed of the robots."""

    def __init__(self, machine: Machine, settings: Mapping[str, Any]) -> None:
        super().__init__(machine, settings)
        name = parse(UnitreeSettings, dict(settings)).variant
        self._variant = variant = VARIANTS[name]
        self._motors = MotorMap(self.robot, variant)
        self._imu = ImuFrame(self.robot, self._motors)
        self.controller = EmulatedController(self._lie_down, self._brake)
        services = [rpc.SWITCHER] if variant.waist else [rpc.SWITCHER, rpc.SPORT]
        if kind := indicator_of(name):
            services.append(kind.service)
        self.indicator = EmulatedIndicator()
        self._services = {rpc_topics(service)[0]: service for service in services}
        self._state = self._first_state()
        self._battery = HG_BATTERY.blank()
        self._torso = HG_IMU.blank()
        self._own_command = variant.idle_command()
        if not variant.go:
            self._own_command["mode_machine"] = self._state["mode_machine"]
        modes = self._own_command["motor_cmd"]["mode"][self._motors.slots]
        self._condition = EmulatedCondition(machine, self._motors.slots, modes, go=variant.go)
        self._noise = np.random.default_rng(0)
        self._check = seal_checker()
        variant.state.encode(self._state)  # compiles the CRC before the first tick
        self._ticks = 0
        self._bus: DdsBus | None = None
        self._claim: socket.socket | None = None
        self._readers: dict[str, Reader] = {}
        self._writers: dict[str, Writer] = {}
        self._measure(np.ones(self._motors.slots.size, bool))

    def open(self) -> dict[str, Any]:
        domain, self._claim = claim_domain()
        self._bus = bus = DdsBus(LOOPBACK, domain, self._variant, self._services.values())
        self._readers = {topic: bus.reader(topic, depth=16) for topic in (COMMAND, *self._services)}
        topics = [STATE, COMMAND] if self._variant.go else [STATE, COMMAND, BATTERY]
        if self._variant.has_second_imu:
            topics.append(TORSO_IMU)
        self._writers = {topic: bus.writer(topic) for topic in topics}
        for _, responses in map(rpc_topics, self._services.values()):
            self._writers[responses] = bus.writer(responses, depth=16)
        return {"interface": LOOPBACK, "domain": domain, "motion_switcher": True}

    def receive(self, timeout: float) -> Iterable[DdsSample]:
        time.sleep(timeout)  # a command takes effect at the next step, however early it comes
        return [
            DdsSample(topic, sample.packet if topic == COMMAND else sample)
            for topic, reader in self._readers.items()
            for sample in reader.take()
        ]

    def handle(self, packet: DdsSample) -> None:
        if service := self._services.get(packet.topic):
            if service in (VOICE, VUI):
                response = self.indicator.answer(service, packet.sample, self.machine.now)
            else:
                response = self.controller.answer(service, packet.sample)
            if not packet.sample.header.policy.noreply:
                self.send(DdsSample(rpc_topics(service)[1], response))
            return
        codec = self._variant.command
        condition = self._condition
        intact = self._check(packet.sample, codec.size, codec.crc_order) == INTACT
        message = codec.decode(packet.sample) if intact else None
        deaf = self.controller.name or condition.waking
        if message is None or deaf or not self._acceptable(message):
            return
        motors = message["motor_cmd"][self._motors.slots]
        values = np.array([motors[member] for member in LAW], float)
        if np.isfinite(values).all():
            on = (motors["mode"] != 0) & ~condition.switched_off
            np.copyto(self.machine.command.data, values * on, where=~self.machine.muted)
            condition.note_command(motors["mode"])

    def tick(self) -> None:
        self._ticks += 1
        self.indicator.tick(self.machine.now)
        self._state["tick"] = round(1e3 * self._ticks * self.machine.period) % 2**32
        self._measure(~self.machine.muted)
        self._condition.report(self._state, controlled=bool(self.controller.name))
        remote = self.machine.remote
        sent = encode_remote(remote) if remote else SWITCHED_OFF
        self._state["wireless_remote"] = np.frombuffer(sent, np.uint8)
        battery = self._state["bms_state"] if self._variant.go else self._battery
        battery["soc"] = round(self.machine.charge)
        if self._variant.go or -self._ticks % GAP_EVERY >= GAP:
            self.send(DdsSample(STATE, self._variant.state.encode(self._state)))
        if self.controller.name and self._ticks % CONTROLLER_EVERY == 0:
            self.send(DdsSample(COMMAND, self._variant.command.encode(self._own_command)))
        if not self._variant.go and self._ticks % BATTERY_EVERY == 0:
            self.send(DdsSample(BATTERY, HG_BATTERY.encode(self._battery)))
        if (writer := self._writers.get(TORSO_IMU)) and writer.has_been_heard:
            self._send_torso()

    def _send_torso(self) -> None:
        mishap = self.machine.mishaps.torso_imu
        if not mishap:
            quat, rate, force = at_torso(self._motors, self._state)
            _report(self._torso, ImuReading(multiply(yawed(TORSO_NORTH), quat), rate, force))
        if mishap != "silent":
            packet = HG_IMU.encode(self._torso)
            self.send(DdsSample(TORSO_IMU, packet + bytes(-len(packet) % 4)))

    def transmit(self, packet: DdsSample) -> None:
        self._writers[packet.topic].write(packet.sample)

    def corrupt(self, packet: DdsSample, dice: random.Random) -> DdsSample | None:
        """Only messages with a CRC arrive damaged. UDP's checksum discards the others."""
        if packet.topic not in (STATE, COMMAND):
            return None
        return DdsSample(packet.topic, HEADER + flip_bit(packet.sample[len(HEADER) :], dice))

    def close(self) -> None:
        for part in (self._bus, self._claim):
            if part:
                part.close()

    def _acceptable(self, command: Message) -> bool:
        if self._variant.go:
            return tuple(command["head"]) == GO_HEAD and command["level_flag"] == GO_LOW_LEVEL
        return bool(
            command["mode_machine"] == self._state["mode_machine"] and not command["mode_pr"]
        )

    def _first_state(self) -> Message:
        """Motors that the model lacks stay as they are here: on, cool and at zero."""
        variant = self._variant
        state = self._variant.state.blank()
        motors = state["motor_state"]
        motors["mode"][variant.slots] = 1
        motors["temperature"][variant.slots] = state["imu_state"]["temperature"] = ROOM_TEMPERATURE
        if variant.go:
            state["head"] = GO_HEAD
            state["power_v"] = GO_VOLTS
        else:
            state["mode_machine"] = (*variant.mode_machines, H1_2_MODE_MACHINE)[0]
            motors["vol"][variant.slots] = HG_VOLTS
        return state

    def _measure(self, answering: Flags) -> None:
        """A motor that does not answer keeps its last values."""
        now = self.machine.state
        motors = self._state["motor_state"]
        slots = self._motors.slots[answering]
        motors["q"][slots] = now.joint_pos[answering]
        noise = self._noise.uniform(-SPEED_NOISE, SPEED_NOISE, slots.size)
        motors["dq"][slots] = now.joint_vel[answering] + noise
        motors["tau_est"][slots] = now.joint_torque[answering]
        motors["temperature"].T[..., slots] = now.joint_temperature[answering].clip(1, 199).round()
        declared = ImuReading(
            now.base_quat.tolist(), now.base_ang_vel.tolist(), now.base_lin_acc.tolist()
        )
        _report(self._state["imu_state"], self._imu.measured(declared, self._state))

    def _lie_down(self) -> None:
        spare = self._motors.spare
        self._state["motor_state"]["q"][spare] = LYING[spare]
        lying = self.machine.state.copy()
        lying.joint_pos = LYING[self._motors.slots]
        Wiring(self.robot).state_to_joints(lying)
        pose = lying.joint_pos
        # The real end stops lie beyond the model's.
        plant = self.machine.simulator.plant
        joints = [plant.model.joint(name).id for name in self.robot.joint_names]
        stops = plant.batch.expand("jnt_range")[0]
        stops[joints, 0] = np.minimum(stops[joints, 0], pose)
        stops[joints, 1] = np.maximum(stops[joints, 1], pose)
        self.machine.simulator.pose(pose)
        self.machine.sense()

    def _brake(self) -> None:
        simulator = self.machine.simulator
        self.machine.command.data[:] = 0.0
        simulator.pose(simulator.plant.exact.joint_pos[0].copy())


def _report(imu: Message, reading: ImuReading) -> None:
    imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = reading
    x, y, z = gravity_direction(reading.quat)
    imu["rpy"] = math.atan2(-y, -z), math.atan2(x, math.hypot(y, z)), heading(reading.quat)


def claim_domain() -> tuple[int, socket.socket]:
    """Reserve an unused DDS domain on loopback, until the socket closes or the process ends."""
    # At random, so that a new emulator seldom meets the leftovers of one that has just ended.
    for domain in random.SystemRandom().sample(FREE_DOMAINS, len(FREE_DOMAINS)):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        port = PORT_BASE + PORTS_PER_DOMAIN * domain
        claim = socket.socket()
        try:
            claim.bind(("127.0.0.1", port))  # TCP, which DDS does not use
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", port + FIRST_PARTICIPANT))
        except OSError:
            claim.close()
        else:
            return domain, claim
    raise DriverError("no DDS domain is free for the emulator; end some of those that run")
