"""The `inputs` of a policy.yaml: where an extra input comes from."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
from simreal_deploy.robot.objects import POSE_COLUMNS

POSE_TYPE = "geometry_msgs/PoseStamped"


class HeightScan(Section):
    """A grid that turns with the body's heading. Each value is `body z - ground z - offset`."""

    size: tuple[NotNegative, NotNegative] = (1.6, 1.0)
    """m along x and y."""
    resolution: Annotated[Positive, Field(ge=1e-3)] = 0.1
    offset: Number = 0.5
    centre: tuple[Number, Number] = (0.0, 0.0)
    """m from the body."""
    order: Literal["xy", "yx"] = "xy"
    """The axis that is named first changes fastest."""
    body: str | None = None
    """Unset: the root."""

    @property
    def shape(self) -> tuple[int, int]:
        along, across = (int(side / self.resolution + 1e-6) + 1 for side in self.size)
        return along, across


class Sensor(Section):
    """What a simulator measures for an input."""

    height_scan: HeightScan | None = None
    contacts: list[str] | None = Field(default=None, min_length=1)
    """Bodies or geoms. Each reads 1 while it touches anything but the robot, and otherwise 0."""
    object: str | None = None
    """One of the `objects`, or a body of the scene: x y z qw qx qy qz in the root's frame."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Sensor":
        if sum(kind is not None for _, kind in self) != 1:
            raise ValueError("give one of `height_scan`, `contacts` and `object`")
        return self

    @property
    def size(self) -> int:
        if self.height_scan is None:
            return len(self.contacts or POSE_COLUMNS)
        return self.height_scan.shape[0] * self.height_scan.shape[1]


class InputSpec(Section):
    """In simulation an input is simulated if it can be. Otherwise it is read from its topic."""

    topic: str | None = None
    """Unset: the driver has to supply it."""
    type: str = "std_msgs/Float32MultiArray"
    field: str = "data"
    """Such as `wrench.force`: a number, an array, or a message of numbers."""
    max_age: Positive = 0.2
    """s. An older message refuses `start`, and is a fault while the policy runs."""
    simulate: Sensor | None = None

    @model_validator(mode="before")
    @classmethod
    def _objects_come_as_poses(cls, data: Any) -> Any:
        sensor = data.get("simulate") if isinstance(data, dict) else None
        if isinstance(sensor, dict) and sensor.get("object") and "type" not in data:
            return {"type": POSE_TYPE, "field": "pose"} | data
        return data

    @property
    def object(self) -> str | None:
        """The object whose pose it is."""
        return self.simulate.object if self.simulate else None

    def from_topic(self, *, simulated: bool) -> bool:
        return self.topic is not None and not (simulated and self.simulate)
