"""A serial driver joined to its emulator in one process, where the test makes time pass."""

import json

import numpy as np

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.drivers.dynamixel.emulator import DynamixelFirmware
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.mishaps import Mishaps
from simreal_deploy.drivers.feetech.emulator import FeetechFirmware
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.serial_bus.protocol import Code, Parser
from simreal_deploy.sim.world import World
from support.hardware import dynamixel, feetech

FAMILIES = {"feetech": (feetech, FeetechFirmware), "dynamixel": (dynamixel, DynamixelFirmware)}
CALIBRATION = {
    "shoulder": {
        "id": 7,
        "drive_mode": 0,
        "homing_offset": -300,
        "range_min": 500,
        "range_max": 3300,
    },
    "elbow": {"id": 3, "drive_mode": 1, "homing_offset": 900, "range_min": 800, "range_max": 3600},
}


def write_robot(name, folder, calibration=None, robot_keys=None, **settings):
    """`settings` are the driver's, and `calibration` what LeRobot's file holds."""
    folder.mkdir(exist_ok=True)
    if calibration is None:
        settings.setdefault("ids", {"shoulder": 7, "elbow": 3})
    else:
        text = calibration if isinstance(calibration, str) else json.dumps(calibration)
        (folder / "arm.json").write_text(text, encoding="utf-8-sig")
        settings["lerobot_calibration"] = "arm.json"
    return FAMILIES[name][0].write_robot(folder, drivers={name: settings}, **(robot_keys or {}))


class Wire:
    """Takes the place of both the port and the terminal. Answers come at once."""

    path = "the wire"
    baud = 1_000_000
    is_open = True

    def __init__(self, firmware):
        self._firmware = firmware
        self._answers = b""
        self._parser = Parser(firmware.device.family.protocol)
        self.sent = []
        self.loses = lambda packet: False
        firmware.terminal.close()
        firmware.terminal = self

    def send(self, data):
        for packet in self._parser.feed(data):
            self.sent.append(packet)
            if not (self.loses(packet) or self._firmware.machine.mishaps.silent):
                self._firmware.handle(data)

    def write(self, data):
        self._answers += data

    def receive(self, timeout=0.0):
        answers = self._answers
        self._answers = b""
        return answers

    def findings(self):
        return []

    def open(self):
        pass

    def close(self):
        pass


class Chain:
    def __init__(self, name, robot):
        self.name = name
        self.robot = robot
        self.machine = Machine(robot, World.load(""), 0)
        firmware = FAMILIES[name][1](self.machine, robot.file.drivers.get(name, {}))
        self.firmware = firmware
        self.family = firmware.device.family
        self.wire = Wire(firmware)
        self.devices = list(firmware.devices.values())
        self.driver = self.new_driver()
        self.state = RobotState.zeros(robot)

    def new_driver(self):
        driver = make_driver(self.name, self.robot)
        driver.bus.port = self.wire
        return driver

    def engage(self):
        self.driver.open()
        self.driver.engage()
        return self

    def pose(self, joint_pos):
        self.machine.simulator.pose(np.array(joint_pos))
        self.machine.sense()
        self.firmware.tick()

    def suffer(self, **mishaps):
        self.machine.suffer(Mishaps(**mishaps))
        self.machine.sense()

    def wait(self, seconds):
        for _ in range(max(1, round(seconds / self.machine.period))):
            self.machine.now += self.machine.period
            self.firmware.tick()
            self.machine.step()

    def command(self, target, kp=30.0):
        command = MotorCommand.zeros(len(self.devices))
        command.target_pos = np.array(target)
        command.kp = np.array(kp)
        return command

    def run(self, target, ticks, kp=30.0):
        """Gives whether each read had a state."""
        fresh = []
        for _ in range(ticks):
            fresh.append(self.driver.read(self.state))
            self.driver.write(self.command(target, kp))
            self.wait(self.driver.period)
        return fresh

    def values(self, register):
        return [device.get(register) for device in self.devices]

    def writes_to(self, register, packet):
        address, _ = self.family.protocol.take_number(packet.body)
        return packet.code == Code.SYNC_WRITE and address == register.address
