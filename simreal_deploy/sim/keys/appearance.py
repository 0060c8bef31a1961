"""The keys under `appearance`: what an RGB camera sees, and nothing else feels."""

import math
from typing import Annotated

from simreal_deploy.common.distribution import Value, Vector
from simreal_deploy.sim.keys.group import Group
from simreal_deploy.sim.quantity import Quantity

MAX_DISTRACTORS = 200


def _look(unit: str, default: float, high: float) -> Quantity:
    why = "it changes only what a camera sees, and a fit reads no images"
    return Quantity(unit, default, 0.0, high, random=True, not_fitted_because=why)


class AppearanceWorld(Group):
    light_scale: Annotated[Value | None, _look("", 1.0, 10.0)] = None
    """A factor on all of the model's lights."""
    light_colour: Annotated[Vector | None, _look("", 1.0, 10.0)] = None
    """Further factors on their red, green and blue."""
    light_tilt: Annotated[Value | None, _look("rad", 0.0, math.pi / 2)] = None
    """The lights turn by this much, about a random horizontal axis."""
    ambient_light: Annotated[Value | None, _look("", 0.0, 1.0)] = None
    """Light from all sides, added to the model's. At 1, it alone shows a colour in full."""
    textures: Annotated[Value | None, _look("", 0.0, 1.0)] = None
    """The chance that the ground, the backdrop or a body gets a random texture."""
    object_tint: Annotated[Value | None, _look("", 0.0, 1.0)] = None
    """Loose objects get no texture. Their red, green and blue each shift by up to this much."""
    distractors: Annotated[Value | None, _look("", 0.0, MAX_DISTRACTORS)] = None
    """How many random shapes lie around the robot."""
