"""The keys outside any section: the link to the motors, the ground, pushes and the air."""

from dataclasses import replace
from typing import Annotated, Literal

from simreal_deploy.common.distribution import Value
from simreal_deploy.sim.keys.group import Group, signed
from simreal_deploy.sim.quantity import FROM_MODEL, FitRange, InTwin, Quantity, Size

_LINK_UNSEEN = "a log has what the host sent and got, but not when the motors did"
_PUSH_UNSEEN = "a log does not say when it was pushed"
_DELAY = Quantity(
    "s", high=1.0, fit=FitRange(0.0, 0.06), least_width=Size(0.004), in_actuator_net=True
)
_JITTER = Quantity("s", high=1.0, random=True, not_fitted_because=_LINK_UNSEEN)
_LOSS = Quantity("", high=1.0, random=True, not_fitted_because=_LINK_UNSEEN)
_TURNING_FRICTION = Quantity(
    "m", FROM_MODEL, high=1.0, fit=FitRange(0.0, 0.04), model_field="geom_friction"
)


class TopLevel(Group):
    format: Literal[1] = 1
    command_delay: Annotated[
        Value | None, replace(_DELAY, tolerance=Size(0.005), fitted_as="state_delay")
    ] = None
    command_jitter: Annotated[Value | None, _JITTER] = None
    """Each message takes up to this much longer."""
    command_loss: Annotated[Value | None, _LOSS] = None
    state_delay: Annotated[Value | None, _DELAY] = None
    state_jitter: Annotated[Value | None, _JITTER] = None
    state_loss: Annotated[Value | None, _LOSS] = None
    ground_friction: Annotated[
        Value | None,
        Quantity(
            "",
            FROM_MODEL,
            1e-3,
            10.0,
            fit=FitRange(0.1, 2.0),
            tolerance=Size(0.2),
            least_width=Size(0.3),
            model_field="geom_friction",
        ),
    ] = None
    ground_torsional_friction: Annotated[Value | None, _TURNING_FRICTION] = None
    """The torque that resists twisting about a contact's normal, over the normal force."""
    ground_rolling_friction: Annotated[Value | None, _TURNING_FRICTION] = None
    """Likewise, the torque that resists rolling."""
    ground_softness: Annotated[
        Value | None,
        Quantity(
            "s",
            FROM_MODEL,
            1e-4,
            1.0,
            fit=FitRange(0.004, 0.05),
            tolerance=Size(0.005),
            least_width=Size(0.005),
            model_field="geom_solref",
        ),
    ] = None
    """The time constant of contacts."""
    ground_slope: Annotated[
        Value | None,
        signed(
            "rad",
            1.0,
            twin=InTwin.UNKNOWN,
            fit=FitRange(-0.2, 0.2),
            least_width=Size(0.02),
            needs_floating_base=True,
        ),
    ] = None
    """Uphill along the world's x."""
    ground_roughness: Annotated[
        Value | None,
        Quantity(
            "m",
            high=0.3,
            random=True,
            not_fitted_because="a log does not say where the bumps were",
            needs_floating_base=True,
        ),
    ] = None
    """The height of flat-topped bumps that cover half of the ground."""
    push_speed: Annotated[
        Value | None,
        Quantity(
            "m/s", high=20.0, random=True, not_fitted_because=_PUSH_UNSEEN, needs_floating_base=True
        ),
    ] = None
    """What each push would add to the robot's speed, in a random horizontal direction."""
    push_interval: Annotated[
        Value | None,
        Quantity(
            "s", 4.0, 0.2, random=True, not_fitted_because=_PUSH_UNSEEN, needs_floating_base=True
        ),
    ] = None
    payload_time: Annotated[
        Value | None,
        Quantity(
            "s",
            random=True,
            not_fitted_because=(
                "a fit is of a robot that stays the same; the twin follows one that changes"
            ),
            needs=("bodies.added_mass",),
        ),
    ] = None
    """When every `added_mass` arrives."""
    ambient_temperature: Annotated[
        Value | None, Quantity("C", 25.0, -50.0, 300.0, fit=FitRange(-10.0, 60.0))
    ] = None
