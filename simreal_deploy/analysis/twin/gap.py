"""The sim-to-real gap, as the forces that keep a simulation in step with its robot."""

from typing import NamedTuple

from simreal_deploy.common.arrays import Floats


class Gap(NamedTuple):
    """What acts on the robot and not on its model, smoothed. A batch adds a leading axis."""

    joint_torque: Floats
    """(joints,) N m or N."""
    base_force: Floats
    """(3,) N in the IMU's world, whose z is up: a payload points down. Zero for a fixed base."""
    base_torque: Floats
    """(3,) N m, in the root body's frame and about its origin."""
    warning: str = ""
    """Empty while the gap is as usual. Of a batch, the first robot's."""
