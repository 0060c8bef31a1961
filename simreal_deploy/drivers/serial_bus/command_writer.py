"""Turns commands into goals and torque switches. No sync write is answered, so it reads back."""

import itertools
from collections.abc import Mapping, Sequence

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.serial_bus.bus import SerialBus
from simreal_deploy.drivers.serial_bus.family import Family
from simreal_deploy.drivers.serial_bus.motor import FAULT_TEXTS, SerialMotor, ServoFault, Torque
from simreal_deploy.drivers.serial_bus.protocol import Register
from simreal_deploy.robot.command import MotorCommand

GOAL_TOLERANCE = 16  # counts (1.4 degrees) that a limp joint may move while its goal is read back
READ_BACK_SLACK = 0.01  # s, spent only on the tick at which torque goes on
HOLD_TICKS = 5  # for which a silent servo still gets goals, so that the guard's hold reaches it


class CommandWriter:
    def __init__(
        self, bus: SerialBus, family: Family, motors: Sequence[SerialMotor], timeout_ticks: int
    ) -> None:
        self._bus = bus
        self._family = family
        self._motors = motors
        self._silence = timeout_ticks + HOLD_TICKS
        self._max_tries = 10 * max(timeout_ticks, len(motors))
        self._turns = itertools.cycle(motors)
        self._unreported = ""
        self.common_setup: Mapping[Register, int] = {}
        """What every servo gets beside its own `setup`."""
        self.clamped = 0
        """Goals that lay outside a servo's own limits."""

    def apply(self, command: MotorCommand) -> None:
        bus = self._bus
        family = self._family
        self.review()
        limp = {}
        goals = {}
        for motor, target, kp in zip(self._motors, command.target_pos, command.kp, strict=True):
            if kp <= 0:  # and no goal follows, since one may switch the torque on again
                motor.torque = Torque.OFF
                motor.holding = False
                limp[motor.id] = 0
            elif motor.known and not (motor.fault or motor.unconfirmed):
                wanted = motor.goal(target)
                goals[motor] = motor.within_limits(wanted)
                self.clamped += goals[motor] != wanted
                if motor.torque is Torque.OFF:
                    self._enter(motor, Torque.PREPARING)
        bus.write(family.torque, limp)
        self._prepare({m: goal for m, goal in goals.items() if m.torque is Torque.PREPARING})
        bus.write(family.torque, {m.id: 1 for m in goals if m.torque is Torque.SWITCHING})
        live = (Torque.SWITCHING, Torque.ON)
        bus.write(family.goal, {m.id: goal for m, goal in goals.items() if m.torque in live})
        for motor in goals:
            motor.tries += motor.torque is not Torque.ON and not motor.error
            if motor.tries > self._max_tries:
                self._latch(motor, ServoFault.REFUSED)
        bus.request(family.health, [next(self._turns).id])

    def review(self) -> None:
        """Update each servo's state from its newest health reply."""
        bus = self._bus
        family = self._family
        bus.listen()
        for motor in self._motors:
            health = bus.replies[family.health].get(motor.id)
            if bus.unanswered[motor.id] > self._silence:
                motor.unconfirmed = True
                motor.mark = bus.answered
            elif health and health.number > motor.mark:
                motor.unconfirmed = False
                on = health.get(family.torque) == 1
                if family.expired(health):
                    self._latch(motor, ServoFault.WATCHDOG)
                elif motor.torque is Torque.ON and not on:
                    self._latch(motor, ServoFault.DROPPED)
                elif motor.torque is Torque.SWITCHING and on:
                    self._enter(motor, Torque.ON)

    def report(self) -> None:
        """Raise the first fault once, with its description. `joint_fault` keeps its code."""
        text = self._unreported
        self._unreported = ""
        if text:
            raise DriverError(text)

    def restart(self, motor: SerialMotor, *, holding: bool) -> None:
        """Clear its fault. The next command with stiffness prepares it again."""
        self._enter(motor, Torque.OFF)
        motor.fault = None
        motor.unconfirmed = False
        motor.holding = holding
        self._unreported = ""

    def _prepare(self, goals: Mapping[SerialMotor, int]) -> None:
        bus = self._bus
        family = self._family
        setups = {}
        firsts = {}
        for motor, goal in goals.items():
            if motor.outside:
                self._latch(motor, ServoFault.OUTSIDE)
            elif motor.holding or not motor.error:
                setups[motor] = {**self.common_setup, **motor.setup()}
                firsts[motor.id] = goal if motor.holding else motor.within_limits(motor.position)
        if not setups:
            return
        for register in dict.fromkeys(itertools.chain(*setups.values())):
            bus.write(
                register, {m.id: own[register] for m, own in setups.items() if register in own}
            )
        bus.write(family.goal, firsts)
        if heard := [servo for servo in firsts if bus.unanswered[servo] <= HOLD_TICKS]:
            bus.exchange(family.setup, heard, READ_BACK_SLACK)
        for motor, setup in setups.items():
            seen = bus.since(motor.mark, family.setup).get(motor.id)
            if (
                seen
                and all(seen.get(register) == value for register, value in setup.items())
                and abs(seen.get(family.goal) - firsts[motor.id]) <= GOAL_TOLERANCE
            ):
                self._enter(motor, Torque.SWITCHING)

    def _enter(self, motor: SerialMotor, torque: Torque) -> None:
        motor.torque = torque
        motor.mark = self._bus.answered
        motor.tries = 0

    def _latch(self, motor: SerialMotor, fault: ServoFault) -> None:
        explained = motor.known and motor.error
        if not (explained or any(each.fault for each in self._motors)):
            self._unreported = f"{motor.seat} {FAULT_TEXTS[fault]}, and call reset"
        motor.fault = motor.fault or fault
