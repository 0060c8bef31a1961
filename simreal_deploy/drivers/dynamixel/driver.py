"""The driver for Dynamixel X servos."""

import contextlib
import math
import time
from collections.abc import Mapping
from typing import Any

from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.dynamixel.table import WATCHDOG_UNIT, X
from simreal_deploy.drivers.serial_bus.driver import REPLY_TIMEOUT, BusDriver
from simreal_deploy.drivers.serial_bus.family import TableBlock
from simreal_deploy.drivers.serial_bus.protocol import Code, Packet
from simreal_deploy.drivers.serial_bus.settings import MAX_WATCHDOG, DynamixelSettings
from simreal_deploy.robot.robot import Robot

WATCHDOG_PERIODS = 3  # at least, or one late tick would stop the servos


class DynamixelDriver(BusDriver):
    """The watchdog stops a servo with its torque on, and any packet feeds it.

    That need not be the robot's safe state, so `times_out` stays false and it is a second line.
    """

    name = "dynamixel"
    family = X
    settings_format = DynamixelSettings
    options: DynamixelSettings
    emulator = "simreal_deploy.drivers.dynamixel.emulator:DynamixelFirmware"

    def __init__(self, robot: Robot, settings: Mapping[str, Any]) -> None:
        super().__init__(robot, settings)
        usual = min(max(robot.file.guard.servo_timeout, 2 * self.timeout), MAX_WATCHDOG)
        watchdog = self.options.watchdog or usual
        least = WATCHDOG_PERIODS * self.period
        if watchdog < least - 1e-9:
            problem = f"is under {WATCHDOG_PERIODS} ticks of this bus; use {least:g} s or more"
            raise InputError(problem, field="watchdog")
        self.writer.common_setup = {X.watchdog: math.ceil(watchdog / WATCHDOG_UNIT - 1e-9)}

    def clear_latched(self, health: Mapping[int, TableBlock], deadline: float) -> None:
        self.write_verified(
            X.watchdog, 0, [id for id, one in health.items() if X.expired(one)], deadline
        )
        for servo, reply in health.items():
            # Only a reboot ends a shutdown, but it would drop a servo that still holds.
            if reply.get(X.hardware_error) and not reply.get(X.torque):
                self.bus.send(Packet(servo, Code.REBOOT), answers=1)

    def close(self) -> None:
        if self.engaged:  # left armed, it would expire and refuse the next program's goals
            with contextlib.suppress(DriverError):
                healthy = [m.id for m in self.motors if not (m.fault or m.unconfirmed)]
                self.write_verified(X.watchdog, 0, healthy, time.monotonic() + REPLY_TIMEOUT)
        super().close()
