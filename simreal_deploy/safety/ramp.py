"""A smooth passage from one command to another."""

from typing import NamedTuple

from simreal_deploy.robot.command import MotorCommand

PEAK_SLOPE = 1.5  # of `ease`


def ease(fraction: float) -> float:
    """From 0 to 1, starting and ending at rest."""
    fraction = min(max(fraction, 0.0), 1.0)
    return fraction * fraction * (3.0 - 2.0 * fraction)


class Ramp(NamedTuple):
    first: MotorCommand
    last: MotorCommand
    start: float
    """s."""
    duration: float

    @property
    def end(self) -> float:
        return self.start + self.duration

    def at(self, now: float) -> MotorCommand:
        if now >= self.end:
            return self.last
        return self.first.blend(self.last, ease((now - self.start) / self.duration))
