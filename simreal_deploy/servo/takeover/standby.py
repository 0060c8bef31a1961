"""The servo process's end of the takeover."""

import os
import signal
from collections.abc import Mapping
from typing import Any, NamedTuple

from simreal_deploy.common.errors import DriverError
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand

START_TIMEOUT = 60.0  # s for the takeover process to load the robot
BEATS = 4  # within the timeout


def servo_timeout(driver: Driver) -> float:
    """s without a tick, after which the servo loop counts as frozen."""
    return max(driver.robot.file.guard.servo_timeout, 5 * driver.period)


class Brief(NamedTuple):
    config: DriverConfig
    settings: Mapping[str, Any]
    """The driver's, which may be an emulator's."""
    servo_pid: int


class Standing(NamedTuple):
    """The takeover process is ready."""


class Armed(NamedTuple):
    """The driver is taking control. No beats come yet, so only a death counts."""

    parting: bytes


class Standby:
    def __init__(self) -> None:
        """Its process begins to load, and waits for `brief`."""
        self._link, self.process = Link.spawn("simreal_deploy.servo.takeover")

    def brief(self, interface: RobotInterface) -> None:
        """Once that is open."""
        self._link.send(Brief(interface.config, dict(interface.driver.settings), os.getpid()))

    def wait_until_ready(self) -> None:
        self._link.expect(Standing, START_TIMEOUT, "the takeover process")

    def arm(self, parting: MotorCommand) -> None:
        self._link.send(Armed(parting.data.tobytes()))

    def beat(self, parting: bytes) -> None:
        """Show that the loop runs, and say what to leave the motors with if it stops."""
        self._link.send(parting, droppable=True)
        if self._link.hung_up or self._link.backed_up:
            raise DriverError("the takeover process has died or frozen; start the run again")

    def dismiss(self) -> None:
        """Only once the robot is safe, or was never commanded."""
        if self.process.poll() is None:  # its group, as a library that is loading may have a child
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._link.close()
