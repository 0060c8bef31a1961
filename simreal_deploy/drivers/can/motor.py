"""What the host knows of one motor."""

import math
from collections.abc import Sequence

from simreal_deploy.drivers.can.fit import fit
from simreal_deploy.drivers.can.make import (
    CanFrame,
    Feedback,
    MotorAlarm,
    MotorRegister,
    Ranges,
    Receipt,
    RegisterReply,
    Scales,
)
from simreal_deploy.drivers.can.settings import MotorAddress
from simreal_deploy.robot.robot import POSE_SLACK

SWITCHED_OFF = 0x100  # our fault code for a motor that went off and gives no reason
RANGE_REGISTERS = (MotorRegister.POSITION, MotorRegister.SPEED, MotorRegister.TORQUE)


class CanMotor:
    def __init__(self, place: MotorAddress, travel: Sequence[float], limit: float) -> None:
        """`travel` is its joint's range as it reads that, and `limit` the guard's on torque."""
        self.place = place
        self.make = place.make
        self.id = place.id
        self.travel = travel
        self._limit = limit
        self.registers: dict[MotorRegister, float] = {}
        self.ranges: Ranges | None = None
        """Known once all its registers are."""
        self._scales: Scales = ()
        self.pos = self.vel = self.torque = self.temperature = math.nan
        self.offset = 0.0
        """rad, in whole turns, by which its own count is ahead of `pos`."""
        self.on = self.engaged = False
        self._fault = self.alarm = 0
        self.replies = 0
        """Feedback frames so far."""
        self.unanswered = 0
        """Requests since its last reply."""
        self.first_request_time = 0.0
        """s on the monotonic clock at which the first of those was sent."""
        self.clamps = [0] * len(Ranges._fields)

    @property
    def fault(self) -> int:
        fault = self._fault | self.alarm
        if self.engaged:
            return fault or (0 if self.on else SWITCHED_OFF)
        return 0 if fault == self.make.timed_out else fault  # that is how the last run ended

    @property
    def reason(self) -> str:
        """The fault that the motor reports, as the end of a sentence."""
        fault = self._fault | self.alarm
        return f" and reports {self.make.describe(fault)}" if fault else ""

    @property
    def turn_is_certain(self) -> bool:
        return self.travel[1] - self.travel[0] + 2 * POSE_SLACK < math.tau

    def next_request(self) -> CanFrame:
        """Asks for what is not yet known, or else for feedback. It changes nothing."""
        for register in self.make.registers:
            if register not in self.registers:
                return self.make.read(self.id, register)
        return self.make.poll(self.id, int(self.registers[MotorRegister.TIMEOUT]))

    def command(self, column: Sequence[float]) -> CanFrame:
        """From its column of a `MotorCommand`."""
        target_pos, *rest = column
        own = [target_pos + self.offset, *rest]
        codes, clamped = fit(own, self.pos + self.offset, self.vel, self._scales, self._limit)
        if any(clamped):
            self.clamps = [count + now for count, now in zip(self.clamps, clamped, strict=True)]
        return self.make.command(self.id, codes)

    def limp(self) -> CanFrame:
        return self.command([self.pos, 0.0, 0.0, 0.0, 0.0])

    def receive(
        self, can_id: int, message: Feedback | RegisterReply | MotorAlarm | Receipt
    ) -> None:
        if isinstance(message, MotorAlarm):
            self.alarm |= message.fault
        elif isinstance(message, RegisterReply):
            self._learn(message)
            self.unanswered = 0
        elif isinstance(message, Receipt):
            return
        elif self.ranges and self.registers.get(MotorRegister.REPLY_ID, can_id) == can_id:
            self._measure(message)
            self.replies += 1
            self.unanswered = 0

    def _learn(self, answer: RegisterReply) -> None:
        self.registers[answer.register] = answer.value
        if self.ranges is None and all(each in self.registers for each in self.make.registers):
            own = {r.value: self.registers[r] for r in RANGE_REGISTERS if r in self.registers}
            self.ranges = Ranges(**{**self.place.stated, **own})
            self._scales = self.make.scales(self.ranges)

    def _measure(self, feedback: Feedback) -> None:
        (position, speed, torque), self.temperature, self.on, self._fault = feedback
        of_pos, of_vel, of_torque, _, _ = self._scales
        own = of_pos.value(position)
        self.vel = of_vel.value(speed)
        self.torque = of_torque.value(torque)
        if self.make.wakes_within_a_turn and self.turn_is_certain:
            jumped = abs(own - self.offset - self.pos) > math.pi
            may_have_restarted = not self.on and (self.engaged or jumped)
            if may_have_restarted or not self.replies:
                self.offset = math.tau * round((own - sum(self.travel) / 2) / math.tau)
        self.pos = own - self.offset
