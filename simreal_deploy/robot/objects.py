"""The `objects` of a policy.yaml or a world.yaml: what lies around the robot."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from simreal_deploy.common.distribution import Scalar, Value, Vector, span
from simreal_deploy.common.schema import Number, Section

MAX_OBJECTS = 64
POSE_COLUMNS = ["x", "y", "z", "qw", "qx", "qy", "qz"]
_BOUNDS = {"mass": (1e-4, 1e4), "friction": (1e-3, 10.0), "pos": (-1e3, 1e3), "rpy": (-7.0, 7.0)}
_ROUND = {"box": 1, "cylinder": 2, "sphere": 3}  # how many of a shape's extents are its diameter

_Extent = Annotated[Number, Field(ge=1e-3, le=100)]
_Fraction = Annotated[Number, Field(ge=0, le=1)]


class ObjectSpec(Section):
    """A rigid body of one shape. Where it has a distribution, each episode draws anew."""

    shape: Literal["box", "cylinder", "sphere"] = "box"
    size: tuple[_Extent, _Extent, _Extent] | None = None
    """m, its whole extent along its own x, y and z. A cylinder's axis is z."""
    pos: Vector | None = None
    """m, of its centre at the start: from a fixed robot's root, and otherwise in the world."""
    rpy: Vector = Field(default_factory=lambda: list[Scalar]((0.0, 0.0, 0.0)))
    """rad at the start: roll about x, then pitch about y, then yaw about z, all fixed axes."""
    mass: Value = 0.1
    """kg."""
    friction: Value = 1.0
    """Against sliding, on whatever it touches."""
    colour: tuple[_Fraction, _Fraction, _Fraction] = (0.8, 0.2, 0.2)
    """Red, green and blue."""
    fixed: bool = False
    """It never moves, like a table or a shelf."""

    @model_validator(mode="before")
    @classmethod
    def _one_size_for_all(cls, data: object) -> object:
        if isinstance(data, dict) and isinstance(data.get("size"), int | float):
            return data | {"size": [data["size"]] * 3}
        return data

    @model_validator(mode="after")
    def _physical(self) -> "ObjectSpec":
        for name, (low, high) in _BOUNDS.items():
            value = getattr(self, name)
            parts = [] if value is None else value if isinstance(value, list) else [value]
            for end in (end for part in parts for end in span(part)):
                if not low <= end <= high:
                    raise ValueError(f"{name} reaches {end:g}; keep it from {low:g} to {high:g}")
        return self

    def problem(self) -> str:
        """Why it cannot be simulated. A world's entry may be partial, until it is `overlaid`."""
        if self.size is None or self.pos is None:
            return "needs a `size` and a `pos`, unless it changes one of the bundle's objects"
        times = _ROUND[self.shape]
        if len(set(self.size[:times])) > 1:
            return f"a {self.shape} is round, so begin `size` with its diameter, {times} times"
        return ""


class GoalSpec(Section):
    """Where a policy that finds an object is to bring a body. Only evaluations read it."""

    object: str
    body: str
    """The robot's end effector."""
    offset: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    """m from the object's centre, along the world's axes."""


def _few_and_plain(objects: dict[str, ObjectSpec]) -> dict[str, ObjectSpec]:
    if len(objects) > MAX_OBJECTS:
        raise ValueError(f"has {len(objects)} objects; keep at most {MAX_OBJECTS}")
    for name in objects:
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            raise ValueError(f"rename {name!r}: use letters, digits, _ and -")
    return objects


def _complete(objects: dict[str, ObjectSpec]) -> dict[str, ObjectSpec]:
    for name, spec in objects.items():
        if spec.size is None or spec.pos is None:
            raise ValueError(f"{name} needs a `size` and a `pos`; add them")
        if problem := spec.problem():
            raise ValueError(f"{name}: {problem}")
    return objects


Objects = Annotated[dict[str, ObjectSpec], AfterValidator(_few_and_plain)]
CompleteObjects = Annotated[Objects, AfterValidator(_complete)]


def overlaid(
    under: Mapping[str, ObjectSpec], over: Mapping[str, ObjectSpec]
) -> dict[str, ObjectSpec]:
    """The objects of both. Where both have one, the keys that `over` states hold."""
    objects = dict(under)
    for name, spec in over.items():
        stated = {key: getattr(spec, key) for key in spec.model_fields_set}
        objects[name] = objects[name].model_copy(update=stated) if name in objects else spec
    return objects
