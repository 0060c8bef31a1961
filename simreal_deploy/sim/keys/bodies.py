"""The keys of `bodies`: mass, inertia and payload."""

from typing import Annotated

from simreal_deploy.common.distribution import Value, Vector
from simreal_deploy.sim.keys.group import Group, factor, signed
from simreal_deploy.sim.quantity import FitRange, InTwin, Scale, Size

_WITHIN_BODY = FitRange(-1.0, 1.0, Scale.RADIUS)


class BodyWorld(Group):
    mass_scale: Annotated[
        Value | None,
        factor(
            fit=FitRange(0.3, 3.0),
            tolerance=Size(0.05),
            fitted_as="bodies.added_mass",
            least_width=Size(0.1),
        ),
    ] = None
    """It scales mass and inertia alike."""
    inertia_scale: Annotated[
        Value | None, factor(fit=FitRange(0.3, 3.0), least_width=Size(0.1))
    ] = None
    inertia_stretch: Annotated[
        Vector | None, factor(fit=FitRange(0.3, 3.0), least_width=Size(0.05))
    ] = None
    """It stretches the mass distribution along the body's axes, about the centre of mass."""
    inertia_shear: Annotated[
        Vector | None, signed("", 100.0, fit=FitRange(-2.0, 2.0), least_width=Size(0.05))
    ] = None
    """It then shears that distribution: y by z, x by z and x by y."""
    com_offset: Annotated[
        Vector | None,
        signed(
            "m",
            1.0,
            fit=_WITHIN_BODY,
            tolerance=Size(0.05, Scale.RADIUS),
            fitted_as="bodies.payload_offset",
            least_width=Size(0.02),
        ),
    ] = None
    added_mass: Annotated[
        Value | None,
        signed(
            "kg",
            twin=InTwin.PAYLOAD,
            fit=FitRange(-0.5, 1.0, Scale.MASS),
            least_width=Size(0.1, Scale.MASS),
        ),
    ] = None
    """A point mass, at `payload_offset` from the centre of mass."""
    payload_offset: Annotated[
        Vector | None,
        signed(
            "m",
            2.0,
            twin=InTwin.PAYLOAD,
            fit=_WITHIN_BODY,
            least_width=Size(0.02),
            needs=("bodies.added_mass",),
        ),
    ] = None
