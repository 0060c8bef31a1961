"""A Kalman filter on the IMU's velocity and its accelerometer's bias."""

import math
from collections.abc import Sequence

from simreal_deploy.robot.rotations import GRAVITY, inverse, rotate

Vector = Sequence[float]

ACCEL_NOISE = 0.03  # m/s per sqrt(s): well above a sensor's own, as it covers errors of tilt
JOLT = 0.15  # of a change between two readings, which may have come at any time between them
BIAS_WALK = 0.02  # m/s^2 per sqrt(s)
BIAS_START = 0.2  # m/s^2
MAX_BIAS = 1.5  # m/s^2 on each axis
UNKNOWN = 1.0  # (m/s)^2


class VelocityFilter:
    """Every noise is alike on all axes, so one 2 x 2 covariance serves the three of them.

    That takes the IMU to turn little within the fraction of a second that an error lasts.
    """

    def __init__(self) -> None:
        self.velocity: Vector = (0.0, 0.0, 0.0)
        """m/s, in the world's frame."""
        self.bias: Vector = (0.0, 0.0, 0.0)
        """m/s^2, in the IMU's frame."""
        self.variance = UNKNOWN
        """Of the velocity on each axis, (m/s)^2."""
        self._cross = 0.0
        self._bias_variance = BIAS_START**2
        self._reading: Vector = (0.0, 0.0, GRAVITY)

    def forget(self) -> None:
        """Let the next measurement set the velocity, without blame on the bias."""
        self.variance = max(self.variance, UNKNOWN)
        self._cross = 0.0

    def predict(self, quat: Vector, reading: Vector, dt: float) -> None:
        a, b, c = reading
        p, q, r = self.bias
        u, v, w = self.velocity
        x, y, z = rotate(quat, (a - p, b - q, c - r))
        self.velocity = u + x * dt, v + y * dt, w + (z - GRAVITY) * dt
        jolt = JOLT * dt * math.dist(reading, self._reading)
        self._reading = reading
        spread = self._bias_variance * dt
        self.variance += dt * (ACCEL_NOISE**2 + spread - 2 * self._cross) + jolt * jolt
        self._cross -= spread
        self._bias_variance += BIAS_WALK**2 * dt

    def correct(self, quat: Vector, measured: Vector, variance: float) -> None:
        """`measured` is the velocity in the world's frame, with this variance on each axis."""
        total = self.variance + variance
        gain = self.variance / total
        bias_gain = self._cross / total
        u, v, w = self.velocity
        x, y, z = error = measured[0] - u, measured[1] - v, measured[2] - w
        self.velocity = u + gain * x, v + gain * y, w + gain * z
        self.bias = [
            max(-MAX_BIAS, min(MAX_BIAS, bias + bias_gain * part))
            for bias, part in zip(self.bias, rotate(inverse(quat), error), strict=True)
        ]
        self._bias_variance -= bias_gain * self._cross
        self._cross *= 1 - gain
        self.variance *= 1 - gain
