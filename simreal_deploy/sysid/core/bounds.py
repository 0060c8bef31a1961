"""Where a search for each kind of parameter starts and ends, from the robot's own sizes."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot

FIXED = {
    "command_delay": (0.0, 0.06),
    "state_delay": (0.0, 0.06),
    "ground_friction": (0.1, 2.0),
    "ground_softness": (0.004, 0.05),
    "ground_slope": (-0.2, 0.2),
    "ambient_temperature": (-10.0, 60.0),
    "joints.heat_capacity": (5.0, 4000.0),
    "joints.cooling_time": (20.0, 4000.0),
    "joints.shutdown_temperature": (40.0, 150.0),
    "joints.stribeck_speed": (0.01, 2.0),
    "joints.load_friction": (0.0, 0.8),
    "joints.backlash": (0.0, 0.1),
    "joints.strength": (0.4, 1.4),
    "joints.kp_scale": (0.3, 3.0),
    "joints.kd_scale": (0.1, 4.0),
    "joints.encoder_offset": (-0.15, 0.15),
    "bodies.mass_scale": (0.3, 3.0),
    "bodies.inertia_scale": (0.3, 3.0),
    "bodies.inertia_stretch": (0.3, 3.0),
    "bodies.inertia_shear": (-2.0, 2.0),
    "joints.saturation": (0.0, 6.0),
    "imu.rotation_error": (-0.3, 0.3),
    "imu.drift": (-0.02, 0.02),
    "imu.gyro_bias": (-0.2, 0.2),
    "imu.accel_bias": (-2.0, 2.0),
}
_IN_MODEL = {"armature": "dof_armature", "damping": "dof_damping", "friction": "dof_frictionloss"}


def search_range(
    robot: Robot, key: str, places: Sequence[int], stated: Floats
) -> tuple[float, float, float]:
    """Nominal, lowest and highest value for these joints or bodies; unbounded if none is known.

    `stated` is a world's value at each place, or NaN for the model's.
    """
    model = robot.source.model
    group, _, name = key.rpartition(".")
    low, high, own = *FIXED.get(key, (-math.inf, math.inf)), math.nan
    if key == "ground_friction":
        own = float(model.geom_friction[:, 0].max(initial=0.1))
    elif key == "ground_softness":
        own = float(np.median(model.geom_solref[:, 0])) if model.ngeom else 0.02
    elif group == "joints":
        dofs = model.jnt_dofadr[robot.joint_ids[list(places)]]
        inertia = float(model.dof_M0[dofs].mean())
        torque = float(np.minimum(robot.max_torque[list(places)], 1e4 * inertia).mean())
        if name in _IN_MODEL:
            own = float(getattr(model, _IN_MODEL[name])[dofs].mean())
            own *= not (name == "damping" and robot.file.damping_is_motor_kd)
        own = torque if name == "stall_torque" else own
        if name == "servo_kp":  # a world's zero stands for no servo, not for a limp one
            gains = [robot.source.gains(joint) for joint in robot.joint_ids[list(places)]]
            own = float(np.mean(gains, axis=0)[0])
            stated = np.where(stated > 0, stated, np.nan)
        sized = {
            "armature": max(inertia, 0.002 * torque),
            "damping": 0.1 * torque,
            "friction": 0.15 * torque,
            "static_friction": 0.15 * torque,
            "servo_kp": 50.0 * torque,
            "servo_kd": 2.0 * torque,
            "stall_torque": 4.0 * torque,
            "torque_noise": torque,
            "copper_loss": 100.0 / torque,
        }
        if name == "servo_kp":
            low, high = 0.1 * torque, sized[name]
        elif name in sized:
            low, high = 0.0, max(sized[name], 3.0 * np.nan_to_num(own))
        elif name == "no_load_speed":
            speed = float(np.minimum(robot.max_speed[list(places)], 50.0).mean())
            low, high = 0.1 * speed, 4.0 * speed
    elif group == "bodies" and key not in FIXED:
        bodies = np.flatnonzero(model.body_rootid == robot.root_body)[list(places)]
        if name == "added_mass":
            low = -0.5 * float(model.body_mass[bodies].min())
            high = float(model.body_subtreemass[bodies].mean())
        else:  # an offset, as far as the body's radius of gyration
            spread = model.body_inertia[bodies].max(axis=1) / np.maximum(
                model.body_mass[bodies], 1e-9
            )
            high = max(float(np.sqrt(spread).mean()), 0.02)
            low = -high
    nominal = float(np.where(np.isnan(stated), own, stated).mean())
    return (min(nominal, high) if math.isinf(nominal) else nominal), low, high
