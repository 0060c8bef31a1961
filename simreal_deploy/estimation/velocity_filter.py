"""A Kalman filter on the IMU's velocity and its accelerometer's bias.

The state is the velocity v, in the world's frame, and the bias b, in the IMU's. The orientation R
comes from the IMU, and f is the accelerometer's reading:

    v <- v + (R (f - b) - g) dt,    b <- b + random walk,    measurement z = v + noise.
"""

import math
from collections.abc import Sequence

from simreal_deploy.robot.rotations import GRAVITY, inverse, rotate

Vector = Sequence[float]

ACCEL_NOISE = 0.03  # m/s per sqrt(s): well above a sensor's own, as it covers errors of tilt
SAMPLING_ERROR = 0.15  # of a change between two readings, whose time between them is unknown
BIAS_WALK = 0.02  # m/s^2 per sqrt(s)
INITIAL_BIAS_STD = 0.2  # m/s^2
MAX_BIAS = 1.5  # m/s^2 on each axis
INITIAL_VARIANCE = 1.0  # (m/s)^2


class VelocityFilter:
    """The noises are isotropic, so one 2 x 2 covariance P of (v, R b) serves all three axes.

    That assumes that the IMU turns little within the fraction of a second that an error lasts.
    """

    def __init__(self) -> None:
        self.velocity: Vector = (0.0, 0.0, 0.0)
        """m/s, in the world's frame."""
        self.bias: Vector = (0.0, 0.0, 0.0)
        """m/s^2, in the IMU's frame."""
        self.variance = INITIAL_VARIANCE
        """(m/s)^2: P_vv, the variance of the velocity on each axis."""
        self._covariance = 0.0
        self._bias_variance = INITIAL_BIAS_STD**2
        self._reading: Vector = (0.0, 0.0, GRAVITY)

    def reset_variance(self) -> None:
        """Lets the next measurement set the velocity without changing the bias."""
        self.variance = max(self.variance, INITIAL_VARIANCE)
        self._covariance = 0.0

    def predict(self, quat: Vector, reading: Vector, dt: float) -> None:
        """P <- F P F' + Q, with F = [[1, -dt], [0, 1]]. `reading` is f, m/s^2."""
        a, b, c = reading
        p, q, r = self.bias
        u, v, w = self.velocity
        x, y, z = rotate(quat, (a - p, b - q, c - r))
        self.velocity = u + x * dt, v + y * dt, w + (z - GRAVITY) * dt
        sampling_error = SAMPLING_ERROR * dt * math.dist(reading, self._reading)
        self._reading = reading
        bias_term = self._bias_variance * dt
        self.variance += (
            dt * (ACCEL_NOISE**2 + bias_term - 2 * self._covariance)
            + sampling_error * sampling_error
        )
        self._covariance -= bias_term
        self._bias_variance += BIAS_WALK**2 * dt

    def correct(self, quat: Vector, measured: Vector, variance: float) -> None:
        """K = (P_vv, P_vb) / (P_vv + variance). `measured` is z, m/s in the world's frame."""
        innovation_variance = self.variance + variance
        gain = self.variance / innovation_variance
        bias_gain = self._covariance / innovation_variance
        u, v, w = self.velocity
        x, y, z = innovation = measured[0] - u, measured[1] - v, measured[2] - w
        self.velocity = u + gain * x, v + gain * y, w + gain * z
        self.bias = [
            max(-MAX_BIAS, min(MAX_BIAS, bias + bias_gain * part))
            for bias, part in zip(self.bias, rotate(inverse(quat), innovation), strict=True)
        ]
        self._bias_variance -= bias_gain * self._covariance
        self._covariance *= 1 - gain
        self.variance *= 1 - gain
