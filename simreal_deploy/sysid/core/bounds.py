"""Turns the range that is declared with a world's key into numbers for one robot."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.friction import friction_of
from simreal_deploy.sim.quantity import FitRange, Scale, Size
from simreal_deploy.sim.world import KEYS

MODEL_MARGIN = 3.0  # a scaled range reaches at least this multiple of the model's own value
# These stand in for limits that a robot lacks, and for sizes that its model makes too small.
MAX_ACCELERATION = 1e4  # rad/s^2
MAX_SPEED = 50.0  # rad/s
MIN_INERTIA = 0.002  # kg m^2 for each N m of the torque limit
MIN_RADIUS = 0.02  # m


def search_range(
    robot: Robot, key: str, places: Sequence[int], stated: Floats
) -> tuple[float, float, float]:
    """The nominal, lowest and highest value of a key for these joints or bodies.

    `stated` is (places,): a world's values, with NaN for the model's. The range is unbounded
    if the key declares none.
    """
    quantity = KEYS[key]
    indices = list(places)
    low, high = _ends(robot, quantity.fit, indices) if quantity.fit else (-math.inf, math.inf)
    in_model = math.nan
    if quantity.model_field:
        in_model = _model_value(robot, key, indices)
        if not math.isnan(quantity.default):
            # The default switches the effect off, as a servo_kp of 0 does, so it is no start.
            stated = np.where(stated == quantity.default, np.nan, stated)
        elif quantity.fit and quantity.fit.scale:
            high = max(high, MODEL_MARGIN * in_model)
    nominal = float(np.where(np.isnan(stated), in_model, stated).mean())
    return (min(nominal, high) if math.isinf(nominal) else nominal), low, high


def in_unit(robot: Robot, size: Size, places: Sequence[int]) -> float:
    """A size in its key's unit, for these joints or bodies. A mass is that of the body alone."""
    return -_ends(robot, FitRange(-size.amount, 0.0, size.scale), list(places))[0]


def _ends(robot: Robot, fit: FitRange, places: list[int]) -> tuple[float, float]:
    """The range in the key's unit. Sizes are means over the joints or bodies."""
    model = robot.source.model
    bodies = np.flatnonzero(model.body_rootid == robot.root_body)
    match fit.scale:
        case None:
            size = 1.0
        case Scale.TORQUE:
            size = _torque(robot, places)
        case Scale.INVERSE_TORQUE:
            torque = _torque(robot, places)
            return fit.low / torque, fit.high / torque
        case Scale.SPEED:
            size = float(np.minimum(robot.max_speed[places], MAX_SPEED).mean())
        case Scale.INERTIA:
            size = max(_joint_mean(robot, "dof_M0", places), MIN_INERTIA * _torque(robot, places))
        case Scale.MASS:
            lightest = float(model.body_mass[bodies[places]].min())
            subtree = float(model.body_subtreemass[bodies[places]].mean())
            return fit.low * lightest, fit.high * subtree
        case Scale.RADIUS:
            inertia = model.body_inertia[bodies[places]].max(axis=1)
            mass = np.maximum(model.body_mass[bodies[places]], 1e-9)
            size = max(float(np.sqrt(inertia / mass).mean()), MIN_RADIUS)
    return fit.low * size, fit.high * size


def _model_value(robot: Robot, key: str, places: list[int]) -> float:
    """One number that stands for the model's own value, at these joints or over all contacts."""
    model = robot.source.model
    field = KEYS[key].model_field
    match field:
        case "geom_friction" if key == "ground_friction":
            return float(model.geom_friction[:, 0].max(initial=0.1))
        case "geom_friction":
            return friction_of(model, key)
        case "geom_solref":
            return float(np.median(model.geom_solref[:, 0])) if model.ngeom else 0.02
        case "actuator_forcerange":
            return _torque(robot, places)
        case "actuator_gainprm":
            gains = [robot.source.gains(joint) for joint in robot.joint_ids[places]]
            return float(np.mean(gains, axis=0)[0])
        case "dof_damping" if robot.file.damping_is_motor_kd:
            return 0.0
    return _joint_mean(robot, field, places)


def _joint_mean(robot: Robot, field: str, joints: list[int]) -> float:
    model = robot.source.model
    return float(getattr(model, field)[model.jnt_dofadr[robot.joint_ids[joints]]].mean())


def _torque(robot: Robot, joints: list[int]) -> float:
    """N m: the joints' mean torque limit."""
    inertia = _joint_mean(robot, "dof_M0", joints)
    return float(np.minimum(robot.max_torque[joints], MAX_ACCELERATION * inertia).mean())
