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


class Path(NamedTuple):
    """Ramps that follow one another."""

    ramps: tuple[Ramp, ...]

    @classmethod
    def through(
        cls, first: MotorCommand, start: float, *legs: tuple[MotorCommand, float]
    ) -> "Path":
        """Each of `legs` is a command, and the s in which to reach it from the one before."""
        ramps = []
        for command, duration in legs:
            ramps.append(Ramp(first, command, start, duration))
            first = command
            start += duration
        return cls(tuple(ramps))

    @property
    def last(self) -> MotorCommand:
        return self.ramps[-1].last

    @property
    def end(self) -> float:
        return self.ramps[-1].end

    @property
    def duration(self) -> float:
        return self.end - self.ramps[0].start

    def at(self, now: float) -> MotorCommand:
        return next((ramp for ramp in self.ramps if now < ramp.end), self.ramps[-1]).at(now)
