"""The keys of `imu`."""

import math
from typing import Annotated

from simreal_deploy.common.distribution import Vector
from simreal_deploy.sim.keys.group import Group, noise, signed
from simreal_deploy.sim.quantity import FitRange, InTwin, Quantity, Size


class ImuWorld(Group):
    rotation_error: Annotated[
        Vector | None,
        signed(
            "rad", math.pi, fit=FitRange(-0.3, 0.3), tolerance=Size(0.02), least_width=Size(0.02)
        ),
    ] = None
    """Roll, pitch and yaw of the real sensor, relative to its pose in the robot file."""
    drift: Annotated[
        Vector | None,
        signed(
            "rad/s", 1.0, twin=InTwin.UNKNOWN, fit=FitRange(-0.02, 0.02), least_width=Size(0.001)
        ),
    ] = None
    """Of the orientation, about the world's axes."""
    orientation_noise: Annotated[Vector | None, Quantity("rad", high=1.0, random=True)] = None
    gyro_bias: Annotated[
        Vector | None,
        signed(
            "rad/s",
            10.0,
            fit=FitRange(-0.2, 0.2),
            tolerance=Size(0.01),
            least_width=Size(0.01),
            bias_on="base_ang_vel",
        ),
    ] = None
    gyro_noise: Annotated[Vector | None, noise("rad/s", 10.0, "base_ang_vel")] = None
    accel_bias: Annotated[
        Vector | None,
        signed(
            "m/s^2",
            50.0,
            fit=FitRange(-2.0, 2.0),
            tolerance=Size(0.1),
            least_width=Size(0.1),
            bias_on="base_lin_acc",
        ),
    ] = None
    accel_noise: Annotated[Vector | None, noise("m/s^2", 50.0, "base_lin_acc")] = None
    velocity_noise: Annotated[Vector | None, noise("m/s", 10.0, "base_lin_vel")] = None
