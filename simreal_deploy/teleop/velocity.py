"""From how far a stick is pushed to what is published on cmd_vel."""

from collections.abc import Sequence

Deflection = tuple[float, float, float]
"""Forward, left and anticlockwise, each from -1 to 1."""
Velocity = tuple[float, float, float]
"""vx and vy in m/s and wz in rad/s, in the base's frame."""
Ranges = Sequence[tuple[float, float]] | None
"""A policy's `twist_range`; None if it takes no velocity."""

STILL = (0.0, 0.0, 0.0)
ZEROS = 3  # sent to end a command, since one may be lost


def velocity(deflection: Deflection, ranges: Ranges) -> Velocity:
    """Full deflection is the end of the range. The centre is zero, even in an asymmetric range."""
    if not ranges or len(ranges) != len(deflection):
        return STILL
    vx, vy, wz = (
        abs(value) * (high if value > 0 else low) + 0.0
        for value, (low, high) in zip(deflection, ranges, strict=True)
    )
    return vx, vy, wz


class Turn:
    """Publishes while it has a velocity, ends with zeros, and then leaves cmd_vel to others."""

    def __init__(self) -> None:
        self._zeros = 0

    def halt(self) -> None:
        """Send zero even if the command in force is not ours."""
        self._zeros = ZEROS

    def next(self, wanted: Velocity) -> Velocity | None:
        """What to publish now, if anything."""
        if wanted != STILL:
            self._zeros = ZEROS
        elif self._zeros:
            self._zeros -= 1
        else:
            return None
        return wanted
