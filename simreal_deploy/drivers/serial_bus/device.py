"""One emulated servo: a table of registers, with a joint behind it."""

import math
from abc import ABC, abstractmethod

from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.serial_bus.family import COUNT, TURN, Family, TableBlock
from simreal_deploy.drivers.serial_bus.layout import ServoMapping
from simreal_deploy.drivers.serial_bus.protocol import Register, StatusPacket
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings

SUPPLY = 120  # 0.1 V


class Device(ABC):
    family: Family
    size: int
    """Bytes in its table."""

    def __init__(self, machine: Machine, seat: ServoMapping, settings: SerialBusSettings) -> None:
        robot = machine.robot
        family = self.family
        entry = seat.entry
        self.machine = machine
        self.seat = seat
        self.at = robot.index(seat.joint)
        self.memory = bytearray(self.size)
        self.eeprom_writes = 0
        """Writes that would outlast a loss of power."""
        self._kp, self._kd = robot.source.gains(int(robot.joint_ids[self.at]))
        if self._kp <= 0:
            self._kp, self._kd = robot.safe_kp[self.at], robot.settings[self.at].safe_kd or 0.0
        if not self._kp > 0:
            remedy = "give it a position actuator in the model, or a safe_kp"
            problem = f"the emulator needs the stiffness of {seat.joint}'s servo; {remedy}"
            raise InputError(problem, file=robot.path, field="joints")
        stall = robot.model_max_torque[self.at]
        self._stall = float(stall if math.isfinite(stall) else robot.max_torque[self.at])
        ratio = machine.wiring.ratio[self.at]  # the model's figures are the joint's
        self._kp /= ratio**2
        self._kd /= ratio**2
        self._stall /= ratio
        self.demand = 0.0
        """The fraction of its stall torque that it would give with no limit."""
        self.set(family.model, (settings.models or list(family.models))[0])
        self.set(family.mode, family.position_modes[0])
        self.set(family.homing_offset, entry.homing_offset if entry else 0)
        self.set(family.min_position, max(entry.range_min, 0) if entry else 0)
        self.set(family.max_position, min(max(entry.range_max, 1), TURN - 1) if entry else TURN - 1)
        self.set(family.voltage, SUPPLY)
        self.install(settings)
        self._first_shift = self.shift()
        self._forgotten = 0
        self.power_on()
        self.setpoint = self.counts
        """Where its profile has got to on the way to the goal, in counts."""

    @abstractmethod
    def install(self, settings: SerialBusSettings) -> None:
        """Fill in the rest of its EEPROM."""

    @abstractmethod
    def power_on(self) -> None:
        """Give its RAM the values that it starts with."""

    @abstractmethod
    def shift(self) -> int:
        """Counts that the homing offset adds to a reading."""

    @abstractmethod
    def write(self, address: int, data: bytes) -> int:
        """Returns the error of a refusal, or 0."""

    @abstractmethod
    def status(self, error: int = 0, data: bytes = b"") -> StatusPacket: ...

    @abstractmethod
    def instruct(self, code: int) -> StatusPacket | None:
        """Carry out an instruction that is neither a read nor a write."""

    @abstractmethod
    def tick(self) -> None:
        """Watch over the motor, and `drive` it."""

    def hear(self) -> None:  # noqa: B027 - optional
        """A valid packet has passed on the bus."""

    def read(self, address: int, size: int) -> StatusPacket | None:
        family = self.family
        state = self.machine.state
        speed = self.seat.sign * state.joint_vel[self.at] / family.speed_unit(self.table)
        self.set(family.position, self.reading())
        self.set(family.velocity, min(max(round(speed), -0x7FFF), 0x7FFF))
        self.set(family.temperature, min(max(round(state.joint_temperature[self.at]), 0), 255))
        return self.status(data=bytes(self.memory[address : address + size]))

    def reading(self) -> int:
        return round(self.counts)

    def get(self, register: Register) -> int:
        return register.decode(self.memory)

    def set(self, register: Register, value: int) -> None:
        self.memory[register.address : register.span.stop] = register.encode(value)

    @property
    def table(self) -> TableBlock:
        return TableBlock(self.family.table, bytes(self.memory))

    @property
    def failed(self) -> bool:
        return bool(self.machine.state.joint_fault[self.at])

    @property
    def counts(self) -> float:
        counts = self.seat.counts(float(self.machine.state.joint_pos[self.at]))
        return counts + self.shift() - self._first_shift - self._forgotten

    def fold(self) -> None:
        """Forget whole turns, so that the encoder's own count lies within one."""
        self._forgotten += TURN * ((round(self.counts) - self.shift()) // TURN)
        self.setpoint = self.counts

    def gains(self) -> tuple[float, float]:
        """kp and kd in SI units: by its P gain if that law and its stall torque are known."""
        family = self.family
        duty = family.duty_gain(self.get(family.model), self.get(family.p_gain))
        if duty is None or math.isinf(self.machine.robot.model_max_torque[self.at]):
            return self._kp, self._kd
        kp = duty * self._stall
        return kp, self._kd * min(kp / self._kp, 1.0)

    def drive(self, goal: int, speed: float, effort: float) -> None:
        """Move to a goal at up to `speed` in rad/s, with `effort` times its stall torque."""
        family = self.family
        command = self.machine.command
        at = self.at
        on = self.get(family.torque) == 1 and self.get(family.mode) in family.position_modes
        step = speed * self.machine.period / COUNT
        self.setpoint = (
            min(max(goal, self.setpoint - step), self.setpoint + step) if on else self.counts
        )
        lead = self.seat.sign * (self.setpoint - self.counts) * COUNT
        kp, kd = self.gains()
        reach = effort * self._stall / kp if kp else 0.0
        self.demand = self.seat.sign * lead * kp / self._stall
        command.target_pos[at] = self.machine.state.joint_pos[at] + min(max(lead, -reach), reach)
        command.kp[at], command.kd[at] = (kp, kd) if on else (0.0, 0.0)
