"""Damiao and RobStride actuators in MIT mode."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, listed, unknown
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.can.bus import INTERFACES
from simreal_deploy.drivers.can.checks import inspect_motors, silence, wrong_mode
from simreal_deploy.drivers.can.make import TIMEOUT_COUNTS, CanFrame, MotorRegister, Ranges
from simreal_deploy.drivers.can.motor import CanMotor
from simreal_deploy.drivers.can.network import CanNetwork
from simreal_deploy.drivers.can.settings import (
    ROBSTRIDE,
    CanSettings,
    beyond_ranges,
    cycle_time,
    place,
    shortest_period,
)
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.thermal import COOLED
from simreal_deploy.robot.wiring import Wiring, require_transmissions
from simreal_deploy.safety.monitors import state_timeout

LISTEN_TIME = 0.15  # s before the first frame is sent; any commander at 10 Hz or more shows
REPLY_TIMEOUT = 1.0  # s for the motors to answer, outside the servo loop
RECOVER_TIME = 0.025  # s
RECOVER_CYCLES = 12  # it takes ten frames a motor, which on a crowded bus is longer
FOREIGN_QUIET_TIME = 0.5  # s for which another commander must have been quiet
MISSES = 3  # requests in a row; by time alone, our own pause would be blamed on a motor
TIMEOUT_PERIODS = 5
TAKEOVER_TIME = 0.3  # s that the motors wait longer, for the takeover process to reach them
ADAPTER_TIME = 0.005  # s for an adapter to answer
# Of a motor's torque range. Rated torques are about 0.3 of it, and at a stall one winding may take
# twice its share of the heat.
CONTINUOUS = 0.2
GAINS = ("kp", "kd")


class CanDriver(Driver):
    signals = frozenset(
        {"joint_pos", "joint_vel", "joint_torque", "joint_temperature", "joint_fault"}
    )
    emulator = "simreal_deploy.drivers.can.emulator:CanFirmware"

    def __init__(self, robot: Robot, settings: Mapping[str, Any]) -> None:
        super().__init__(robot, settings)
        self._config = config = parse(CanSettings, settings)
        for name, bus in config.buses.items():
            if bus.interface not in INTERFACES:
                problem = unknown("interface", bus.interface, sorted(INTERFACES))
                raise InputError(problem, field=f"buses.{name}.interface")
        require_transmissions(robot)
        self._wiring = wiring = Wiring(robot)
        limits = (wiring.motor_max_torque * (1 - robot.file.guard.torque_margin)).tolist()
        parts = zip(place(robot, config), wiring.motor_range.tolist(), limits, strict=True)
        self._motors = [CanMotor(*each) for each in parts]
        for motor in self._motors:
            if problem := beyond_ranges(robot, motor.place.joint, motor.place.stated):
                raise InputError(problem, field="ranges")
        self._network = CanNetwork(config, self._motors)
        self.period = max(self.period, *map(shortest_period, config.buses.values()))
        self._state_timeout = state_timeout(robot, self.period)
        self._timeout = max(robot.file.guard.servo_timeout, TIMEOUT_PERIODS * self.period)
        by_shape = "time_out" if robot.floating else "keep"
        self.times_out = (config.on_close or by_shape) == "time_out"
        if not self.times_out:
            self._timeout += TAKEOVER_TIME
        gains = np.array([[m.place.stated[k] for m in self._motors] for k in GAINS])
        self._max_gains = gains * wiring.ratio**2  # at the joints
        self._engaged = self._armed = False
        self._replies = 0
        self._polled = 0.0
        self._interfaces: list[Finding] = []
        self._faulted: list[CanMotor] = []
        self._assume()

    def _assume(self) -> None:
        config = self._config
        note = self.assumptions.append
        name, bus = max(config.buses.items(), key=lambda each: cycle_time(each[1]))
        note(
            f"the servo loop runs at {1 / self.period:.0f} Hz: the busiest bus, {name}, needs up "
            f"to {1e3 * cycle_time(bus):.2f} ms a cycle if it is at {bus.rates}"
        )
        if not self.times_out:
            note(
                "after the run the motors stay in the safe state, until power-off or the next "
                f"run; {self._timeout:g} s after a cable comes out, they go limp"
            )
        else:
            limp = f"the motors go limp {self._timeout:g} s after the run ends"
            if self.robot.safe_state == "hold":
                limp += (
                    ", so the robot will not hold: support it, or set drivers.can.on_close: keep"
                )
            note(limp)
        if trusted := [motor.place.joint for motor in self._motors if motor.make is ROBSTRIDE]:
            note(f"the stated ranges of {listed(trusted)} are their firmware's; it cannot be asked")

    @property
    def address(self) -> str:
        return repr(sorted(bus.channel or name for name, bus in self._config.buses.items()))

    def open(self) -> None:
        self._open_buses(LISTEN_TIME)
        self._interfaces = [each for bus in self._network.buses.values() for each in bus.inspect()]
        for finding in self._interfaces:
            if finding.level == "failure":  # frames at a wrong bitrate would disturb the bus
                raise DriverError(finding.text)
        self._identify(REPLY_TIMEOUT, self._state_timeout)

    def stand_by(self) -> None:
        """A serial adapter has room for one program only, so nothing is opened yet."""
        for bus in self._network.buses.values():
            bus.load_backend()

    def take_over(self) -> None:
        """The motors that answer are commanded. One that is off stays so, lest it spring back."""
        try:
            self._open_buses(ADAPTER_TIME)
            self._identify(TAKEOVER_TIME / 2, ADAPTER_TIME + self._network.cycle)
            if not any(motor.replies for motor in self._motors):
                raise DriverError(silence(self._motors))
        except DriverError:
            self.close()  # the caller tries again
            raise
        self._armed = True
        self._mark_engaged()

    def _open_buses(self, listen_time: float) -> None:
        for bus in self._network.buses.values():
            bus.open()
        time.sleep(listen_time)
        self._network.receive()

    def _identify(self, timeout: float, reply_time: float) -> None:
        """Read each motor's registers and state, with `reply_time` s for each round."""
        network = self._network
        deadline = time.monotonic() + timeout
        while not network.foreign_command and time.monotonic() < deadline:
            if not (unidentified := [motor for motor in self._motors if not motor.replies]):
                break
            network.exchange(
                unidentified,
                lambda motor: [motor.next_request()],
                lambda motor: not motor.unanswered,
                min(deadline, time.monotonic() + reply_time),
            )

    def inspect(self) -> list[Finding]:
        self._network.receive()
        if problem := self._other_commander():
            return [failure("commander", problem)]
        alone = Finding("ok", "commander", "no one else commands the motors")
        return [*self._interfaces, alone, *inspect_motors(self.robot, self._motors)]

    def engage(self) -> None:
        # A wrong range or mode does damage, so this does not rely on the caller's preflight.
        if failures := [each.text for each in self.inspect() if each.level == "failure"]:
            raise DriverError(failures[0])
        self.found_holding = not self.times_out and any(motor.on for motor in self._motors)
        self._armed = True
        # A failure must leave `close` the time to keep the motors that hold from timing out.
        allowed = min(REPLY_TIMEOUT, self._timeout / 2) if self.found_holding else REPLY_TIMEOUT
        self._switch_on(self._motors, time.monotonic() + allowed)
        self._mark_engaged()

    def _mark_engaged(self) -> None:
        self._engaged = True
        for motor in self._motors:
            motor.engaged = True

    def recover(self) -> None:
        # Only motors whose fault has been read: the guard has then moved its hold to where they
        # fell, and they do not spring back.
        if self._engaged and self._faulted:
            self._network.receive()
            if problem := self._other_commander():
                raise DriverError(problem)
            allowed = max(RECOVER_TIME, RECOVER_CYCLES * self._network.cycle)
            self._switch_on(self._faulted, time.monotonic() + allowed)

    def read(self, state: RobotState) -> bool:
        motors = self._motors
        network = self._network
        now = time.monotonic()
        network.receive()
        if problem := self._other_commander():
            raise DriverError(problem)
        replies = sum(motor.replies for motor in motors)
        fresh = replies > self._replies
        self._replies = replies
        silent = [
            m
            for m in motors
            if m.unanswered >= MISSES and now - m.first_request_time > self._state_timeout
        ]
        if not self._engaged and now - self._polled > self.period / 2:  # later, commands do this
            self._polled = now
            network.send((motor, motor.next_request()) for motor in motors)
        if fresh and silent:
            raise DriverError(silence(silent))
        if not (fresh and all(motor.replies for motor in motors)):
            return False
        state.joint_pos[:] = [motor.pos for motor in motors]
        state.joint_vel[:] = [motor.vel for motor in motors]
        state.joint_torque[:] = [motor.torque for motor in motors]
        state.joint_temperature[:] = [motor.temperature for motor in motors]
        state.joint_fault[:] = [motor.fault for motor in motors]
        self._faulted = [motor for motor in motors if motor.fault]
        return True

    def write(self, command: MotorCommand) -> None:
        if not self._engaged:
            raise DriverError("the motors are not engaged")
        if not np.isfinite(command.data).all():
            raise DriverError("a command is not finite")
        pairs = zip(self._motors, command.data.T.tolist(), strict=True)
        # After a takeover, a motor's ranges may still be unknown.
        self._network.send(
            [(m, m.command(column) if m.replies else m.next_request()) for m, column in pairs]
        )

    def refusal(self, command: MotorCommand) -> str:
        gains = command.data[KP:]
        excess = gains > self._max_gains
        if self._config.excess_gains == "clamp" or not excess.any():
            return ""
        row, joint = np.argwhere(excess)[0]
        return (
            f"{GAINS[row]} of {self._motors[joint].place} is {gains[row, joint]:g}, but the motor "
            f"takes at most {self._max_gains[row, joint]:g}; "
            "train with less, or accept that with drivers.can.excess_gains: clamp"
        )

    def lasting_torque(self) -> Floats | None:
        """Nobody watches their temperature then, so it is what they can give for ever."""
        robot = self.robot
        if robot.floating or self.times_out or robot.safe_state != "hold":
            return None
        rated = [CONTINUOUS * m.ranges.torque if m.ranges else 0.0 for m in self._motors]
        modelled = robot.thermal.continuous_torque(robot.max_temperature - COOLED)
        return np.where(robot.thermal.stated, modelled, self._wiring.ratio * rated)

    def telemetry(self) -> dict[str, float]:
        motors = self._motors
        network = self._network
        in_flight = sum(min(motor.unanswered, 1) for motor in motors)
        values: dict[str, float] = {
            "lost_packets": max(0, network.sent - network.received - in_flight),
            "bus_errors": sum(bus.errors for bus in network.buses.values()),
        }
        for at, field in enumerate(Ranges._fields):
            values[f"clamped_{field}"] = sum(motor.clamps[at] for motor in motors)
        return values

    def close(self) -> None:
        try:
            if self._armed and not self.times_out and not self._other_commander():
                with contextlib.suppress(DriverError):  # then they time out, as without `keep`
                    self._set_timeouts(self._motors, 0.0, time.monotonic() + self._timeout)
        finally:
            self._engaged = self._armed = False
            for bus in self._network.buses.values():
                bus.close()

    def _other_commander(self) -> str:
        network = self._network
        quiet = time.monotonic() - network.foreign_command_time
        gone = self._engaged and quiet > FOREIGN_QUIET_TIME
        if gone or not network.foreign_command:
            return ""
        return f"another program commands the motors: {network.foreign_command}"

    def _set_timeouts(self, motors: Sequence[CanMotor], seconds: float, deadline: float) -> None:
        """Write the timeouts, and read them back with the modes."""
        counts = round(seconds * TIMEOUT_COUNTS)
        checked = (MotorRegister.MODE, MotorRegister.TIMEOUT)

        def requests(motor: CanMotor) -> list[CanFrame]:
            reads = [motor.make.read(motor.id, register) for register in checked]
            return [motor.make.set_timeout(motor.id, counts), *reads]

        def done(motor: CanMotor) -> bool:
            known = motor.registers
            return MotorRegister.MODE in known and known.get(MotorRegister.TIMEOUT) == counts

        for motor in motors:
            for register in checked:
                motor.registers.pop(register, None)
        left = self._network.exchange(motors, requests, done, deadline)
        for motor in left:
            if (kept := motor.registers.get(MotorRegister.TIMEOUT, counts)) != counts:
                problem = f"{motor.place} keeps a timeout of {kept:g} counts, not {counts}"
                raise DriverError(f"{problem}; update its firmware")
        if left:
            raise DriverError(silence(left))

    def _limit_torques(self, motors: Sequence[CanMotor], deadline: float) -> None:
        """Give each motor that has a torque limit of its own the robot file's, and read it back."""
        register = MotorRegister.TORQUE_LIMIT
        limits = dict(zip(self._motors, self._wiring.motor_max_torque.tolist(), strict=True))
        requests = {motor: motor.make.limit_torque(motor.id, limits[motor]) for motor in motors}
        able = [motor for motor in motors if requests[motor]]

        def done(motor: CanMotor) -> bool:  # firmware may have a lower maximum, in float32
            return bool(motor.registers.get(register, np.inf) <= limits[motor] * (1 + 1e-6))

        for motor in able:
            motor.registers.pop(register, None)
        left = self._network.exchange(able, requests.__getitem__, done, deadline)
        for motor in left:
            if register in motor.registers:
                kept = f"{motor.registers[register]:g} N m, not {limits[motor]:g}"
                problem = f"{motor.place} keeps a torque limit of {kept}"
                raise DriverError(f"{problem}; update its firmware")
        if left:
            raise DriverError(silence(left))

    def _switch_on(self, motors: Sequence[CanMotor], deadline: float) -> None:
        """Enable the motors that are off. The others keep their command, and so their hold."""
        exchange = self._network.exchange
        self._set_timeouts(motors, self._timeout, deadline)  # one that lost power has lost it
        for motor in motors:
            if problem := wrong_mode(motor):
                raise DriverError(problem)
        self._limit_torques(motors, deadline)
        off = [motor for motor in motors if motor.fault or not motor.on]
        before: dict[CanMotor, int] = {}

        def prepare(motor: CanMotor) -> list[CanFrame]:
            # A motor may resume its last command when enabled. Replies all look alike, but any
            # two of these three show that it now has a limp one.
            before[motor] = motor.replies
            motor.alarm = 0
            return [motor.make.clear(motor.id), motor.limp(), motor.limp()]

        if left := exchange(off, prepare, lambda m: m.replies >= before[m] + 2, deadline):
            raise DriverError(silence(left))
        left = exchange(off, lambda m: [m.make.enable(m.id), m.limp()], lambda m: m.on, deadline)
        if left:
            reasons = (f"{motor.place} stays off{motor.reason}" for motor in left)
            raise DriverError(listed(reasons))
