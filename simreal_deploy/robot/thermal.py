"""How a motor warms and cools, as one thermal node. Arguments are arrays that broadcast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, frozen
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.robot_file import Heat, JointHeat, merged

COPPER_COEFFICIENT = 0.00393  # of its resistance at 20 C, for each kelvin
COOLED = 10.0  # K under its limit, from where a motor that was too hot may work again
CONSTANTS = ("copper_loss", "heat_capacity", "cooling_time")
INSTANT = 0.01  # s


def copper_heat(torque: Floats, loss: Floats, temperature: Floats) -> Floats:
    """W."""
    return loss * np.square(torque) * (1.0 + COPPER_COEFFICIENT * (temperature - 20.0))


def warmed(
    temperature: Floats,
    heat: Floats,
    ambient: Floats,
    capacity: Floats,
    cooling: Floats,
    time: float,
) -> Floats:
    """The temperature after `time` at a steady heat, exactly."""
    settled = ambient + heat * cooling / capacity
    return temperature + (temperature - settled) * np.expm1(-time / cooling)


class ThermalModel(NamedTuple):
    """What a robot file says of its motors' heat. Arrays end in an axis of the joints."""

    loss: Floats
    """W/(N m)^2 at 20 C; zero where there is no model."""
    capacity: Floats
    """J/K."""
    cooling: Floats
    """s."""
    ambient: float
    """C."""
    sensor: Flags
    """Where the motor's own reading is to be used."""

    @classmethod
    def of(cls, heat: Heat, names: Sequence[str]) -> "ThermalModel":
        joints = merged(JointHeat(), heat.joints, names, "heat.joints")
        for name, joint in zip(names, joints, strict=True):
            parts = {key: getattr(joint, key) for key in CONSTANTS}
            lacking = [key for key, value in parts.items() if value is None]
            if lacking and (len(lacking) < len(parts) or joint.sensor is False):
                problem = (
                    f"{name} lacks {listed(lacking)}; a thermal model needs all three, "
                    "which `simreal identify --method heat` fits"
                )
                raise InputError(problem, field="heat.joints")
        rows = [(j.copper_loss or 0, j.heat_capacity or 1, j.cooling_time or 1) for j in joints]
        loss, capacity, cooling = frozen(np.array(rows, dtype=float).T)
        sensor = frozen(np.array([joint.sensor is not False for joint in joints]))
        return cls(loss, capacity, cooling, heat.ambient_temperature, sensor)

    @property
    def stated(self) -> Flags:
        return self.loss > 0

    def after(self, time: float, temperature: Floats, torque: Floats) -> Floats:
        """The temperature after a short time at this root-mean-square torque."""
        heat = copper_heat(torque, self.loss, temperature)
        ambient = np.asarray(self.ambient)
        return warmed(temperature, heat, ambient, self.capacity, self.cooling, time)

    def rise(self, time: float, torque: Floats, temperature: Floats) -> Floats:
        """K that a torque adds in any time, with the copper's resistance at this temperature."""
        heat = copper_heat(torque, self.loss, temperature)
        zero = np.zeros_like(heat)
        return warmed(zero, heat, zero, self.capacity, self.cooling, time)

    def continuous_torque(self, temperature: Floats) -> Floats:
        """N m under which each motor settles at this temperature; inf where there is no model."""
        rise = self.rise(np.inf, np.ones_like(self.loss), temperature)
        room = np.maximum(temperature - self.ambient, 0.0)
        return np.sqrt(np.divide(room, rise, out=np.full_like(rise, np.inf), where=self.stated))

    def rate(self, temperature: Floats, torque: Floats) -> Floats:
        """K/s."""
        return (self.after(INSTANT, temperature, torque) - temperature) / INSTANT
