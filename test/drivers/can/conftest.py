"""The driver and the emulated motors in one process, joined where python-can would be."""

import collections
import time

import numpy as np
import pytest
from support import needs
from support.hardware.can import write_robot

from simreal_deploy import RobotState
from simreal_deploy.drivers.can.make import CanFrame
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.mishaps import Mishaps
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.sim.world import World


class Wire:
    """Stands in for a python-can bus. Motors answer at once."""

    def __init__(self, bench, name):
        self.bench = bench
        self.name = name
        self.inbox = collections.deque()
        self.error = None
        self.closed = False

    def send(self, message, timeout):

        if self.error:
            raise self.error
        frame = CanFrame(
            message.arbitration_id, bytes(message.data), message.is_extended_id, message.is_fd
        )
        assert message.bitrate_switch == message.is_fd
        self.bench.sent.append(frame)
        if not (self.bench.loses(frame) or self.bench.machine.mishaps.silent):
            self.bench.firmware.handle((self.name, frame))
            self.bench.commands.append(self.bench.machine.command.copy())

    def put(self, frame):
        import can

        self.inbox.append(
            can.Message(
                arbitration_id=frame.id,
                data=frame.data,
                is_extended_id=frame.extended,
                is_fd=frame.fd,
            )
        )

    def recv(self, timeout):
        return self.inbox.popleft() if self.inbox else None

    def shutdown(self):
        self.closed = True


class Bench:
    """Time passes only in `tick` and in the driver's sleeps."""

    def __init__(self, robot, pose, monkeypatch):
        import can

        from simreal_deploy.drivers.can import driver, network, socketcan
        from simreal_deploy.drivers.can.emulator import CanFirmware
        from simreal_deploy.servo import parking

        self.robot = robot
        self.state = RobotState.zeros(robot)
        self.machine = Machine(robot, World.load(""), 0)
        self.machine.simulator.pose(pose)
        self.machine.sense()
        settings = robot.file.drivers["can"]
        self.firmware = CanFirmware(self.machine, settings)
        self.firmware.transmit = lambda packet: self.wires[packet[0]].put(packet[1])
        self.shoulder, self.elbow = self.firmware.motors
        self.wires = {name: Wire(self, name) for name in settings["buses"]}
        self.sent = []
        self.commands = []
        self.loses = lambda frame: False
        monkeypatch.setattr(
            can, "Bus", lambda channel, **_: self.wires[channel.removeprefix("absent_")]
        )
        self.link = {"flags": ["UP"], "mtu": 72}
        monkeypatch.setattr(socketcan, "describe_link", lambda channel: self.link)
        self.machine.now = time.monotonic()
        for module in (driver, network, parking):
            monkeypatch.setattr(module, "time", self)
        self.driver = make_driver("can", robot)

    def monotonic(self):
        return self.machine.now

    def sleep(self, seconds):
        self.machine.now += seconds
        self.firmware.tick()

    def suffer(self, **mishaps):
        self.machine.suffer(Mishaps(**mishaps))
        self.machine.sense()

    def engage(self):
        self.driver.open()
        self.driver.engage()
        return self

    def failures(self):
        self.driver.open()
        return "\n".join(each.text for each in self.driver.inspect() if each.level == "failure")

    def tick(self, command=None, times=1):
        for _ in range(times):
            self.driver.write(command or MotorCommand.zeros(2))
            self.machine.step()
            self.sleep(self.driver.period)
            fresh = self.driver.read(self.state)
        return fresh


@pytest.fixture
def bench(tmp_path, monkeypatch):
    needs.module("can")

    def make(pose=(0.3, -0.4), **keys):
        return Bench(write_robot(tmp_path, **keys), np.array(pose), monkeypatch)

    return make
