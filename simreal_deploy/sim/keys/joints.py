"""The keys of `joints`: mechanics, motors, encoders and heat."""

import math
from typing import Annotated

from simreal_deploy.common.distribution import Value
from simreal_deploy.sim.keys.group import Group, factor, noise, signed
from simreal_deploy.sim.quantity import FROM_MODEL, FitRange, InTwin, Quantity, Scale, Size

_DRY_FRICTION = FitRange(0.0, 0.15, Scale.TORQUE)
_HEAT = ("joints.copper_loss", "joints.temperature")


class JointWorld(Group):
    armature: Annotated[
        Value | None,
        Quantity(
            "kg m^2",
            FROM_MODEL,
            fit=FitRange(0.0, 1.0, Scale.INERTIA),
            tolerance=Size(0.1, Scale.INERTIA),
            least_width=Size(0.05, Scale.INERTIA),
            model_field="dof_armature",
        ),
    ] = None
    damping: Annotated[
        Value | None,
        Quantity(
            "N m s/rad",
            FROM_MODEL,
            fit=FitRange(0.0, 0.1, Scale.TORQUE),
            tolerance=Size(0.005, Scale.TORQUE),
            least_width=Size(0.002, Scale.TORQUE),
            model_field="dof_damping",
            stiffens=True,
        ),
    ] = None
    friction: Annotated[
        Value | None,
        Quantity(
            "N m",
            FROM_MODEL,
            fit=_DRY_FRICTION,
            tolerance=Size(0.01, Scale.TORQUE),
            least_width=Size(0.005, Scale.TORQUE),
            model_field="dof_frictionloss",
        ),
    ] = None
    static_friction: Annotated[
        Value | None,
        Quantity(
            "N m",
            fit=_DRY_FRICTION,
            tolerance=Size(0.005, Scale.TORQUE),
            least_width=Size(0.002, Scale.TORQUE),
        ),
    ] = None
    """Added to `friction` at rest. It fades as exp(-(speed / stribeck_speed)^2)."""
    stribeck_speed: Annotated[
        Value | None, Quantity("rad/s", 0.1, 1e-4, fit=FitRange(0.01, 2.0))
    ] = None
    load_friction: Annotated[
        Value | None,
        Quantity(
            "", high=1.0, fit=FitRange(0.0, 0.8), tolerance=Size(0.05), least_width=Size(0.03)
        ),
    ] = None
    """Further friction, as a fraction of the motor's torque."""
    backlash: Annotated[
        Value | None,
        Quantity("rad", high=0.5, fit=FitRange(0.0, 0.1), least_width=Size(0.003), stiffens=True),
    ] = None
    """The whole play between motor and link. The encoder is on the motor."""
    strength: Annotated[
        Value | None,
        Quantity(
            "", 1.0, 0.0, 100.0, fit=FitRange(0.4, 1.4), tolerance=Size(0.05), least_width=Size(0.1)
        ),
    ] = None
    """The delivered torque over the commanded torque, which is also the one reported."""
    saturation: Annotated[
        Value | None, Quantity("", high=100.0, fit=FitRange(0.0, 6.0), in_actuator_net=True)
    ] = None
    """(limit / k)^2, where the delivered torque is k tanh(torque / k). The report is linear."""
    kp_scale: Annotated[
        Value | None,
        factor(
            fit=FitRange(0.3, 3.0),
            tolerance=Size(0.05),
            fitted_as="joints.servo_kp",
            least_width=Size(0.1),
            in_actuator_net=True,
        ),
    ] = None
    kd_scale: Annotated[
        Value | None,
        factor(
            fit=FitRange(0.1, 4.0),
            tolerance=Size(0.1),
            fitted_as="joints.servo_kd",
            least_width=Size(0.1),
            in_actuator_net=True,
        ),
    ] = None
    servo_kp: Annotated[
        Value | None,
        Quantity(
            "N m/rad",
            fit=FitRange(0.1, 50.0, Scale.TORQUE),
            model_field="actuator_gainprm",
            in_actuator_net=True,
        ),
    ] = None
    """Above zero, the motor is a position servo, which takes only the target position."""
    servo_kd: Annotated[
        Value | None,
        Quantity(
            "N m s/rad",
            fit=FitRange(0.0, 2.0, Scale.TORQUE),
            needs=("joints.servo_kp",),
            stiffens=True,
            in_actuator_net=True,
        ),
    ] = None
    no_load_speed: Annotated[
        Value | None, Quantity("rad/s", math.inf, 1e-3, fit=FitRange(0.1, 4.0, Scale.SPEED))
    ] = None
    stall_torque: Annotated[
        Value | None,
        Quantity(
            "N m",
            FROM_MODEL,
            1e-6,
            fit=FitRange(0.0, 4.0, Scale.TORQUE),
            needs=("joints.no_load_speed", "battery."),
            model_field="actuator_forcerange",
        ),
    ] = None
    """With `no_load_speed`, it sets the torque-speed line. Unset: the torque limit."""
    encoder_offset: Annotated[
        Value | None,
        signed(
            "rad",
            math.tau,
            fit=FitRange(-0.15, 0.15),
            tolerance=Size(0.02),
            least_width=Size(0.02),
            bias_on="joint_pos",
        ),
    ] = None
    """The reading minus the true position."""
    encoder_resolution: Annotated[Value | None, Quantity("rad", high=1.0, twin=InTwin.UNKNOWN)] = (
        None
    )
    position_noise: Annotated[Value | None, noise("rad", 1.0, "joint_pos")] = None
    velocity_noise: Annotated[Value | None, noise("rad/s", 100.0, "joint_vel")] = None
    torque_noise: Annotated[
        Value | None, noise("N m", math.inf, "joint_torque", fit=FitRange(0.0, 1.0, Scale.TORQUE))
    ] = None
    copper_loss: Annotated[
        Value | None, Quantity("W/(N m)^2", fit=FitRange(0.0, 100.0, Scale.INVERSE_TORQUE))
    ] = None
    """At 20 C. It heats the motor and drains the battery."""
    heat_capacity: Annotated[
        Value | None,
        Quantity("J/K", 400.0, 1e-3, fit=FitRange(5.0, 4000.0), needs=("joints.copper_loss",)),
    ] = None
    cooling_time: Annotated[
        Value | None, Quantity("s", 800.0, 1e-3, fit=FitRange(20.0, 4000.0), needs=_HEAT)
    ] = None
    temperature: Annotated[Value | None, Quantity("C", 25.0, -50.0, 300.0)] = None
    """At the start."""
    torque_fade: Annotated[Value | None, Quantity("1/K", 0.0012, 0.0, 0.01, needs=_HEAT)] = None
    """The fraction of its torque that a motor loses for each kelvin above 25 C."""
    shutdown_temperature: Annotated[
        Value | None,
        Quantity("C", math.inf, twin=InTwin.CUT_OUT, fit=FitRange(40.0, 150.0), needs=_HEAT),
    ] = None
