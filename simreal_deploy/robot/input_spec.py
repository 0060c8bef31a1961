"""The `inputs` of a policy.yaml: where an extra input comes from."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from simreal_deploy.common.schema import NotNegative, Number, Positive, Section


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

    @model_validator(mode="after")
    def _one_kind(self) -> "Sensor":
        if (self.height_scan is None) == (self.contacts is None):
            raise ValueError("give either `height_scan` or `contacts`")
        return self

    @property
    def size(self) -> int:
        if self.height_scan is None:
            return len(self.contacts or ())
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

    def from_topic(self, *, simulated: bool) -> bool:
        return self.topic is not None and not (simulated and self.simulate)
