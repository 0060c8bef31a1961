"""The keys of `camera`: how a real camera departs from training's. They hold for every camera."""

import math
from typing import Annotated, Any

from simreal_deploy.common.distribution import Value, Vector
from simreal_deploy.sim.keys.group import Group, signed
from simreal_deploy.sim.quantity import InTwin, Quantity

_UNSEEN: dict[str, Any] = {"not_fitted_because": "a fit compares motion, and not images"}
_STEADY: dict[str, Any] = {"twin": InTwin.UNKNOWN, **_UNSEEN}


class CameraWorld(Group):
    position_error: Annotated[Vector | None, signed("m", 1.0, **_STEADY)] = None
    """From the bundle's mount to the real camera: forward, left and up."""
    rotation_error: Annotated[Vector | None, signed("rad", math.pi, **_STEADY)] = None
    """Roll, pitch and yaw about those axes. A positive pitch looks further down."""
    fov_scale: Annotated[Value | None, Quantity("", 1.0, 0.2, 5.0, **_STEADY)] = None
    """The real width of the view over the bundle's, at any distance."""
    delay: Annotated[Value | None, Quantity("s", high=2.0, **_STEADY)] = None
    """From a frame's exposure to its arrival."""
    depth_noise: Annotated[Value | None, Quantity("m", high=1.0, random=True, **_UNSEEN)] = None
    """The standard deviation at 1 m. It grows with the square of depth, as a stereo camera's."""
    depth_holes: Annotated[Value | None, Quantity("", high=1.0, random=True, **_UNSEEN)] = None
    """The fraction of pixels that have no depth, drawn anew in each frame."""
    freeze_time: Annotated[Value | None, Quantity("s", math.inf, random=True, **_UNSEEN)] = None
    """After the policy's start. From then on the same pixels come, under new stamps."""
