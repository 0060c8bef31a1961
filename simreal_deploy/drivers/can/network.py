"""All of a robot's buses, with the motors on them."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.can.bus import make_bus
from simreal_deploy.drivers.can.make import CanFrame, CommandFrame, Make
from simreal_deploy.drivers.can.motor import CanMotor
from simreal_deploy.drivers.can.settings import DAMIAO, CanSettings, cycle_time

POLL_INTERVAL = 0.0002  # s between looks for an answer
RETRY_INTERVAL = 0.012  # s, so that `recover` has time for a second try


class CanNetwork:
    def __init__(self, settings: CanSettings, motors: Sequence[CanMotor]) -> None:
        self.buses = {name: make_bus(name, bus) for name, bus in settings.buses.items()}
        self.cycle = max(map(cycle_time, settings.buses.values()))
        self._motors: dict[str, dict[Make, dict[int, CanMotor]]] = {name: {} for name in self.buses}
        for motor in motors:
            self._motors[motor.place.bus].setdefault(motor.make, {})[motor.id] = motor
        self.foreign_command = ""
        """A description of the last frame from another commander."""
        self.foreign_command_time = -math.inf
        """s on the monotonic clock at which that frame came."""
        self.sent = self.received = 0

    def send(self, frames: Iterable[tuple[CanMotor, CanFrame]]) -> None:
        """A bus that fails does not keep the others from getting theirs."""
        batches: dict[str, list[CanFrame]] = {}
        now = time.monotonic()
        errors = []
        for motor, frame in frames:
            batches.setdefault(motor.place.bus, []).append(frame)
            if not motor.unanswered:
                motor.first_request_time = now
            motor.unanswered += 1
            self.sent += 1
        for name, batch in batches.items():
            try:
                self.buses[name].send(batch)
            except DriverError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def receive(self) -> None:
        """Hand each motor what has come from it. Other devices' frames are ignored."""
        for name, bus in self.buses.items():
            for frame in bus.receive():
                for make, present in self._motors[name].items():
                    number, message = make.parse(frame, present) or (0, None)
                    if message is None or number not in present:
                        continue
                    if isinstance(message, CommandFrame):
                        self.foreign_command_time = time.monotonic()
                        self.foreign_command = _describe_foreign(frame, present[number])
                    else:
                        present[number].receive(frame.id, message)
                        self.received += 1

    def exchange(
        self,
        motors: Sequence[CanMotor],
        requests: Callable[[CanMotor], Sequence[CanFrame]],
        done: Callable[[CanMotor], bool],
        deadline: float,
    ) -> list[CanMotor]:
        """Repeat each motor's requests until it is done. Returns the motors that are not."""
        left = list(motors)
        while left:
            for number, frames in enumerate(zip(*map(requests, left), strict=True)):
                if number:  # one frame a motor at a time: SocketCAN's queue holds ten by default
                    time.sleep(self.cycle)
                self.send(zip(left, frames, strict=True))
            again = min(deadline, time.monotonic() + RETRY_INTERVAL + self.cycle)
            while True:
                now = time.monotonic()
                self.receive()
                left = [motor for motor in left if not done(motor)]
                if not left or now >= again:
                    break
                time.sleep(POLL_INTERVAL)
            if now >= deadline:
                break
        return left


def _describe_foreign(frame: CanFrame, motor: CanMotor) -> str:
    text = f"it sent frame {frame.id:#x} to {motor.place}; end it"
    if motor.make is DAMIAO and not motor.replies:
        text += f" or, if there is none, change the master id of the motor that has {frame.id:#x}"
    return text
