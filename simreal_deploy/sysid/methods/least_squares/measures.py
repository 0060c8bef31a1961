"""What a replay is compared with the log on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot import rotations
from simreal_deploy.robot.rotations import turn_vector
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.runs import Run


class Measure(NamedTuple):
    name: str
    signal: str
    unit: str
    scale: float
    """From the signal's unit to `unit`."""
    worst: float
    """No error counts for more, in the signal's unit. It is that of a replay that blew up."""
    view: Callable[[Floats], Floats] = np.asarray
    """Of (..., samples, size)."""


def _down(quat: Floats) -> Floats:
    """An IMU's heading is arbitrary, and this does not depend on it."""
    return np.stack(rotations.gravity_direction(np.moveaxis(quat, -1, 0)), axis=-1)


def _turn(quat: Floats) -> Floats:
    """Since the first sample, about the world's axes; in rad while it is small."""
    parts = np.moveaxis(quat, -1, 0)
    return turn_vector(rotations.multiply(parts, rotations.inverse(parts[..., :1])))


POSITION = Measure("joint position", "joint_pos", "mrad", 1e3, 3.0)
TEMPERATURE = Measure("motor temperature", "joint_temperature", "K", 1.0, 100.0)
_SHOWN_BY = {
    "imu.rotation_error": Measure("IMU tilt", "base_quat", "mrad", 1e3, 2.0, _down),
    "imu.drift": Measure("IMU turn", "base_quat", "mrad", 1e3, 2.0, _turn),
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


def measures_for(space: Space, runs: Sequence[Run]) -> list[Measure]:
    """Joint positions, and each signal in which one of the parameters shows."""
    found = [POSITION]
    for key in (parameter.entry.key for parameter in space.parameters):
        if (measure := _SHOWN_BY.get(key)) and measure not in found:
            for run in runs:
                if not np.isfinite(run.measured.get(measure.signal, np.nan)).any():
                    problem = f"is missing, and only it shows {key}; log it, or do not fit that"
                    raise InputError(problem, file=run.path, field=measure.signal)
            found.append(measure)
    return found
