"""The driver for a chain of position servos on one serial port."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from simreal_deploy.common.errors import DriverError, InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.schema import parse
from simreal_deploy.common.share import user_path
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.serial_bus.bus import SerialBus
from simreal_deploy.drivers.serial_bus.command_writer import CommandWriter
from simreal_deploy.drivers.serial_bus.family import Family, TableBlock
from simreal_deploy.drivers.serial_bus.inspection import examine, identify
from simreal_deploy.drivers.serial_bus.layout import BusLayout
from simreal_deploy.drivers.serial_bus.motor import SerialMotor, Torque
from simreal_deploy.drivers.serial_bus.port import Port
from simreal_deploy.drivers.serial_bus.protocol import Register
from simreal_deploy.drivers.serial_bus.settings import PORT_VARIABLE, SerialBusSettings
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.safety.monitors import state_timeout

REPLY_TIMEOUT = 0.5  # s for the replies to a request outside the loop
READ_FRACTION = 0.6  # of a period, for which `read` waits for a missing answer
VOLT = 0.1  # V a count


class BusDriver(Driver):
    # Load and current are not torque: what lies between depends on supply, gears and model.
    signals = frozenset({"joint_pos", "joint_vel", "joint_temperature", "joint_fault"})
    position_only = True
    name: str
    family: Family
    settings_format: type[SerialBusSettings] = SerialBusSettings

    def __init__(self, robot: Robot, settings: Mapping[str, Any]) -> None:
        super().__init__(robot, settings)
        self.options = options = parse(self.settings_format, dict(settings))
        family = self.family
        layout = BusLayout(robot, options, self.family)
        self._path = path = options.port or os.environ.get(PORT_VARIABLE, "")
        self.ids = [seat.id for seat in layout.seats]
        port = Port(path and str(user_path(path)), options.baud)
        self.bus = bus = SerialBus(port, family, self.ids, options.return_delay)
        self.motors = [
            SerialMotor(seat, speed, bus, family)
            for seat, speed in zip(
                layout.seats, Wiring(robot).motor_max_speed.tolist(), strict=True
            )
        ]
        self.assumptions += layout.assumptions
        if bus.shortest_period() > self.period:
            self.period = bus.shortest_period()
            self.assumptions.append(
                f"the loop runs at {1 / self.period:.4g} Hz, which {len(self.ids)} servos keep at "
                f"{options.baud} baud and a return delay of {1e6 * options.return_delay:g} us"
            )
        self.assumptions.append(
            "the servos follow targets with their own gains: kd is unused, and kp 0 is torque off"
        )
        self.timeout = state_timeout(robot, self.period)
        self.writer = CommandWriter(bus, family, self.motors, math.ceil(self.timeout / self.period))
        self.engaged = False
        # In the loop, waiting must not be taken for a freeze or a stale state.
        self._brief_wait = min(self.timeout, robot.file.guard.servo_timeout) / 2
        self._slack = max(
            0.0, READ_FRACTION * self.period - bus.read_time(family.state, len(self.ids))
        )
        self._mark = 0
        self._read_at = time.monotonic()
        self._lost = 0

    @property
    def address(self) -> str:
        return self._path

    def open(self) -> None:
        if not self.bus.port.path:
            remedy = f"name the adapter there or in {PORT_VARIABLE}, or add --emulate"
            field = f"drivers.{self.name}.port"
            raise InputError(f"is missing; {remedy}", file=self.robot.path, field=field)
        self.bus.port.open()
        self.bus.read_all(self.family.table, self.ids, time.monotonic() + REPLY_TIMEOUT)
        self._read_at = time.monotonic()

    def inspect(self) -> list[Finding]:
        found = self.bus.port.findings()
        try:
            for block in (self.family.table, self.family.health, self.family.state):
                self.require(block, time.monotonic() + REPLY_TIMEOUT)
        except DriverError as error:
            return [*found, failure("servos", str(error))]
        found += identify(self.motors, self.family, self.options, self.robot)
        return found + examine(self.motors, self.family, self.robot)

    def engage(self) -> None:
        self._verify_models(time.monotonic() + REPLY_TIMEOUT)
        self._restart(REPLY_TIMEOUT)
        self.engaged = True

    def read(self, state: RobotState) -> bool:
        bus = self.bus
        family = self.family
        began = time.monotonic()
        bus.exchange(family.state, self.ids, self._slack)
        if unidentified := bus.since(self._mark, family.state).keys() - bus.replies[family.table]:
            bus.exchange(family.table, unidentified, self._slack)
        self._lost = max(0, bus.requested - bus.answered)
        if self.engaged:
            self.writer.review()
            self.writer.report()
        if missing := [motor for motor in self.motors if not self._fresh(motor, began)]:
            self._report_silent(missing)
            return False
        self._mark = bus.answered
        self._read_at = began
        for at, motor in enumerate(self.motors):
            unit = motor.seat.sign * family.speed_unit(motor.table)
            state.joint_pos[at] = motor.radians
            state.joint_vel[at] = unit * motor.state.get(family.velocity)
            state.joint_temperature[at] = motor.state.get(family.temperature)
            state.joint_fault[at] = motor.error | (motor.fault or 0)
        return True

    def write(self, command: MotorCommand) -> None:
        self.writer.apply(command)

    def recover(self) -> None:
        port = self.bus.port
        if not port.is_open:
            port.open()
            try:  # it may be another robot that has been plugged in
                self._verify_models(time.monotonic() + self._brief_wait)
            except DriverError:
                port.close()
                raise
        self._restart(self._brief_wait)

    def take_over(self) -> None:
        """A servo gets goals only if it turns out to be on. Torque-off goes to all."""
        self.bus.port.open()
        for motor in self.motors:
            motor.torque = Torque.ON
            motor.unconfirmed = True
            motor.inherited = True
        for block in (self.family.table, self.family.state, self.family.health):
            self.bus.exchange(block, self.ids, self.period)
        self.engaged = True

    def telemetry(self) -> dict[str, float]:
        values = {"lost_packets": float(self._lost), "clamped_goals": self.writer.clamped}
        if states := self.bus.replies[self.family.state].values():
            values["voltage"] = round(VOLT * min(s.get(self.family.voltage) for s in states), 1)
        return values

    def close(self) -> None:
        self.engaged = False
        self.bus.port.close()

    def clear_latched(self, health: Mapping[int, TableBlock], deadline: float) -> None:
        """Clear what the servos themselves have latched."""

    def require(self, block: Register, deadline: float) -> dict[int, TableBlock]:
        """This block, fresh, from every servo."""
        replies = self.bus.read_all(block, self.ids, deadline)
        if not replies:
            where = f"{self.bus.port.path} at {self.options.baud} baud"
            raise DriverError(f"no servo answers on {where}; check power, cable, `baud` and `ids`")
        if silent := [motor for motor in self.motors if motor.id not in replies]:
            raise _silence(silent)
        return replies

    def write_verified(
        self, register: Register, value: int, ids: Sequence[int], deadline: float
    ) -> None:
        """Write a register of the setup block until these servos show that they hold it."""
        while ids:
            self.bus.write(register, dict.fromkeys(ids, value))
            seen = self.bus.read_all(self.family.setup, ids, deadline)
            ids = [each for each in ids if each not in seen or seen[each].get(register) != value]
            if ids and time.monotonic() >= deadline:
                names = listed(str(motor.seat) for motor in self.motors if motor.id in ids)
                raise DriverError(
                    f"{names}: register {register.address} is not set; check the link"
                )

    def _verify_models(self, deadline: float) -> None:
        self.require(self.family.table, deadline)
        for finding in identify(self.motors, self.family, self.options, self.robot):
            if finding.level == "failure":
                raise DriverError(finding.text)

    def _restart(self, timeout: float) -> None:
        """`timeout` is for each request: a USB adapter may hold every answer for 16 ms."""
        health = self.require(self.family.health, time.monotonic() + timeout)
        self.clear_latched(health, time.monotonic() + timeout)
        self.require(self.family.state, time.monotonic() + timeout)
        for motor in self.motors:
            self.writer.restart(motor, holding=health[motor.id].get(self.family.torque) == 1)

    def _fresh(self, motor: SerialMotor, now: float) -> bool:
        if not motor.known:
            return False
        return motor.state.number > self._mark and now - motor.state.time < self.timeout

    def _report_silent(self, missing: Sequence[SerialMotor]) -> None:
        """Just before the guard would fault with no name. A dead link is left to the guard."""
        unanswered = self.bus.unanswered
        overdue = time.monotonic() - self._read_at > self.timeout - self.period / 2
        silent = [motor for motor in missing if unanswered[motor.id] >= 2]
        if overdue and silent and not all(unanswered.values()):
            raise _silence(silent)


def _silence(motors: Sequence[SerialMotor]) -> DriverError:
    names = listed(str(motor.seat) for motor in motors)
    return DriverError(f"no answer from {names}; check its cable, power and id")
