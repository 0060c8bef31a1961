import contextlib
import json
import threading
import time

import pytest
from support import needs

needs.module("cyclonedds")

from support.hardware import unitree  # noqa: E402

from simreal_deploy import RobotState  # noqa: E402
from simreal_deploy.drivers.emulation.machine import Machine  # noqa: E402
from simreal_deploy.drivers.emulation.mishaps import Mishaps  # noqa: E402
from simreal_deploy.drivers.registry import make_driver  # noqa: E402
from simreal_deploy.drivers.unitree.bus import DdsBus  # noqa: E402
from simreal_deploy.drivers.unitree.emulator import UnitreeFirmware  # noqa: E402
from simreal_deploy.drivers.unitree.rpc import SPORT, SWITCHER  # noqa: E402
from simreal_deploy.drivers.unitree.variants import VARIANTS  # noqa: E402
from simreal_deploy.sim.world import World  # noqa: E402


@pytest.fixture
def wire(shared):
    """Reads a file of vectors that the vendor's SDK made."""
    return lambda name: json.loads((shared / f"reference/wire/unitree_{name}.json").read_text())


@pytest.fixture
def robot_of(tmp_path):
    def write(variant, **keys):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        if variant == "go2":
            return unitree.write_robot(folder, **keys)
        return unitree.write_humanoid(folder, variant, **keys)

    return write


class Bench:
    """An emulator's firmware on loopback, whose robot does not move. It ticks in a thread."""

    def __init__(self, robot, stack, ticking):
        self.robot = robot
        self._stack = stack
        self.machine = Machine(robot, World.load(""), 0)
        self.firmware = UnitreeFirmware(self.machine, robot.file.drivers["unitree"])
        stack.callback(self.firmware.close)
        self.settings = robot.file.drivers["unitree"] | self.firmware.open() | {"supported": True}
        self.state = RobotState.zeros(robot)
        self._ended = threading.Event()
        if ticking:
            thread = threading.Thread(target=self._run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._ended.set)

    def _run(self):
        while not self._ended.is_set():
            self.firmware.serve(time.monotonic() + 0.004)
            self.machine.sense()
            self.firmware.tick()

    def unopened(self, robot=None, **settings):
        driver = make_driver("unitree", robot or self.robot, settings=self.settings | settings)
        self._stack.callback(driver.close)
        return driver

    def driver(self, robot=None, **settings):
        driver = self.unopened(robot, **settings)
        driver.open()
        self.until(lambda: driver.read(RobotState.zeros(driver.robot)))
        return driver

    def bus(self):
        variant = VARIANTS[self.settings["variant"]]
        bus = DdsBus("lo", self.settings["domain"], variant, (SWITCHER, SPORT))
        self._stack.callback(bus.close)
        return bus

    def suffer(self, **mishaps):
        self.machine.suffer(Mishaps(**mishaps))

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 20
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.002)
        return result


@pytest.fixture
def bench_of(robot_of):
    with contextlib.ExitStack() as stack:
        yield lambda variant, ticking=True, **keys: Bench(robot_of(variant, **keys), stack, ticking)
