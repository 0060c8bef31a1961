"""How far the odometry and the IMU can be trusted: the covariances that ROS's messages carry.

The errors of leg odometry are mostly systematic, such as a foot that sinks at each step. They are
therefore summed as fully correlated. With the filter's standard deviation s_v and the speed u:

    s_heading = HEADING_DRIFT t,    s_height = int s_v dt,    s_level = int (s_v + u s_heading) dt.
"""

import math
from typing import NamedTuple

# Nominal values for a MEMS IMU on a walking robot. They are not measured on any one machine.
TILT_STD = 0.01  # rad, of roll and pitch
GYRO_STD = 0.02  # rad/s
ACCEL_STD = 0.2  # m/s^2
HEADING_DRIFT = math.radians(1.0) / 60  # rad/s
ANY_HEADING_STD = math.pi / math.sqrt(3)  # rad, of a heading that is uniform on the circle

POSITION_STD = 0.005  # m, of a position that has not drifted: play, and errors of the model
VELOCITY_INFLATION = 1.5  # of the filter's standard deviation, which takes all noise as white
OTHER_VELOCITY_STD = 0.05  # m/s, where the velocity is not the estimator's
UNKNOWN_STD = 1e3  # m: so large that a filter ignores the value


class Uncertainty(NamedTuple):
    """Standard deviations. All are zero where nothing is estimated."""

    velocity: float = 0.0
    """m/s on each axis."""
    level: float = 0.0
    """m of drift along x, and along y."""
    height: float = 0.0
    """m of drift."""
    heading: float = 0.0
    """rad of drift."""

    def variances(self, *, simulated: bool) -> list[float]:
        """(12,) of x, y, z, roll, pitch and yaw, and then of their rates."""
        velocity, level, height, heading = self
        if not velocity:  # a simulator's position is exact, and another source's error is unknown
            velocity = OTHER_VELOCITY_STD
            if not simulated:
                level = height = UNKNOWN_STD
                heading = ANY_HEADING_STD
        pose = [level, level, height, 0.0, 0.0, heading]
        floors = [POSITION_STD] * 3 + [TILT_STD] * 3
        variances = [drift**2 + floor**2 for drift, floor in zip(pose, floors, strict=True)]
        return variances + [velocity**2] * 3 + [GYRO_STD**2] * 3


class Drift:
    """Accumulates the law above."""

    def __init__(self) -> None:
        self._level = self._height = self._heading = 0.0

    def advance(self, variance: float, speed: float, dt: float) -> None:
        """`variance` is the filter's. `speed` is 0 while the position is held."""
        self._heading = min(self._heading + HEADING_DRIFT * dt, ANY_HEADING_STD)
        if speed:
            step = math.sqrt(variance) * dt
            self._height += step
            self._level += step + speed * self._heading * dt

    def uncertainty(self, variance: float) -> Uncertainty:
        velocity = VELOCITY_INFLATION * math.sqrt(variance)
        return Uncertainty(velocity, self._level, self._height, self._heading)
