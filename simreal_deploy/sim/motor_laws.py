"""The laws of motors, gears and batteries, as pure functions of arrays that broadcast.

Torques are in N m and speeds in rad/s; for a sliding joint, read N and m/s.
"""

import numpy as np

from simreal_deploy.common.arrays import Floats


def torque_range(
    speed: Floats, stall: Floats, no_load: Floats, limit: Floats
) -> tuple[Floats, Floats]:
    """The lowest and highest torque of a DC motor: its torque-speed line, clipped to +-limit.

        stall * (-1 - speed / no_load) <= torque <= stall * (1 - speed / no_load)

    `stall` is the stall torque, and `no_load` the no-load speed.
    """
    relative_speed = speed / no_load
    low, high = stall * (-1.0 - relative_speed), stall * (1.0 - relative_speed)
    return np.minimum(np.maximum(low, -limit), limit), np.minimum(np.maximum(high, -limit), limit)


def saturation_gain(load: Floats, saturation: Floats) -> Floats:
    """The delivered torque over the commanded one, under magnetic saturation.

        gain = tanh(x) / x,    x = |load| * sqrt(saturation)

    `load` is the commanded torque over the limit. So the motor delivers k tanh(torque / k), with
    saturation = (limit / k)^2.
    """
    x = np.maximum(np.abs(load) * np.sqrt(saturation), 1e-9)
    return np.asarray(np.tanh(x) / x)


def dry_friction(
    speed: Floats, torque: Floats, coulomb: Floats, static: Floats, stribeck: Floats, load: Floats
) -> Floats:
    """The largest torque of dry friction: the Stribeck model, with a load-dependent term.

        friction = coulomb + static * exp(-(speed / stribeck)^2) + load * |torque|

    `stribeck` is the Stribeck speed, and `load` has no unit.
    """
    return coulomb + static * np.exp(-np.square(speed / stribeck)) + load * np.abs(torque)


def battery_current(power: Floats, open_voltage: Floats, resistance: Floats) -> Floats:
    """A from a source of V volts behind R ohms, for P watts at its terminals.

        I = min(2 P / (V + sqrt(V^2 - 4 R P)), V / (2 R))

    The first term is the smaller root of P = (V - R I) I, in a form that also holds at R = 0.
    The second is the current at the battery's maximum power.
    """
    root = np.sqrt(np.maximum(np.square(open_voltage) - 4.0 * resistance * power, 0.0))
    at_max_power = open_voltage / np.maximum(2.0 * resistance, 1e-12)
    return np.minimum(2.0 * power / (open_voltage + root), at_max_power)
