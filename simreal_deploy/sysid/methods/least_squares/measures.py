"""The signals on which a replay is compared with the log."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot import rotations
from simreal_deploy.robot.rotations import turn_vector
from simreal_deploy.sysid.core.parameters import Space


class Measure(NamedTuple):
    name: str
    signal: str
    unit: str
    scale: float
    """From the signal's unit to `unit`."""
    max_error: float
    """Errors are clipped to this, in the signal's unit. A replay that diverged has this error."""
    transform: Callable[[Floats], Floats] = np.asarray
    """Turns the signal, (..., samples, size), into what is compared."""


def _gravity_direction(quat: Floats) -> Floats:
    """(..., 3) in the IMU's frame. It does not depend on the heading, which is arbitrary."""
    return np.stack(rotations.gravity_direction(np.moveaxis(quat, -1, 0)), axis=-1)


def _rotation_since_start(quat: Floats) -> Floats:
    """(..., samples, 3) about the world's axes; in rad while the rotation is small."""
    parts = np.moveaxis(quat, -1, 0)
    return turn_vector(rotations.multiply(parts, rotations.inverse(parts[..., :1])))


POSITION = Measure("joint position", "joint_pos", "mrad", 1e3, 3.0)
TEMPERATURE = Measure("motor temperature", "joint_temperature", "K", 1.0, 100.0)
_MEASURE_OF = {
    "imu.rotation_error": Measure("IMU tilt", "base_quat", "mrad", 1e3, 2.0, _gravity_direction),
    "imu.drift": Measure("IMU turn", "base_quat", "mrad", 1e3, 2.0, _rotation_since_start),
    "imu.gyro_bias": Measure("gyroscope", "base_ang_vel", "mrad/s", 1e3, 20.0),
    "imu.accel_bias": Measure("accelerometer", "base_lin_acc", "m/s^2", 1.0, 50.0),
    **dict.fromkeys(
        (
            "joints.copper_loss",
            "joints.heat_capacity",
            "joints.cooling_time",
            "ambient_temperature",
        ),
        TEMPERATURE,
    ),
}


def measures_for(space: Space, segments: Sequence[Segment]) -> list[Measure]:
    """Joint positions, and each other signal that one of the parameters affects."""
    found = [POSITION]
    for key in (parameter.entry.key for parameter in space.parameters):
        if (measure := _MEASURE_OF.get(key)) and measure not in found:
            for segment in segments:
                if not np.isfinite(segment.measured.get(measure.signal, np.nan)).any():
                    problem = f"is missing, and only it shows {key}; log it, or do not fit that"
                    raise InputError(problem, file=segment.path, field=measure.signal)
            found.append(measure)
    return found
