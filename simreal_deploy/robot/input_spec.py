"""The `inputs` of a policy.yaml: where an extra input comes from."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
from simreal_deploy.robot.camera import Mount
from simreal_deploy.robot.objects import POSE_COLUMNS
from simreal_deploy.robot.rays import Rays

POSE_TYPE = "geometry_msgs/PoseStamped"
CLOUD_TYPE = "sensor_msgs/PointCloud2"
CLOUD_MAX_AGE = 0.5  # s; a lidar of 10 Hz stamps the start of a sweep that arrives 0.1 s later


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
    at: list[tuple[Number, Number]] | None = Field(default=None, min_length=1)
    """In place of the grid: points, in m from the centre."""

    @property
    def shape(self) -> tuple[int, int]:
        along, across = (int(side / self.resolution + 1e-6) + 1 for side in self.size)
        return along, across

    @property
    def count(self) -> int:
        return len(self.at) if self.at else self.shape[0] * self.shape[1]

    def points(self) -> Floats:
        """(2, values) m ahead of the body and to its left, in the order of the values."""
        if self.at:
            return np.asarray(np.add(self.at, self.centre).T)
        axes = zip(self.centre, self.size, self.shape, strict=True)
        lines = [mid - side / 2 + self.resolution * np.arange(n) for mid, side, n in axes]
        grid = np.meshgrid(*lines, indexing="xy" if self.order == "xy" else "ij")
        return np.array([grid[0].ravel(), grid[1].ravel()])


class CloudSpec(Section):
    """How point clouds become the elevation map that a height scan is sampled from."""

    frames: dict[str, Mount] = Field(default_factory=dict)
    """Where a sensor is on the robot, by its frame_id, if the model has no such body or site."""
    odometry: str | None = None
    """For a map in a fixed frame: the topic of the robot's nav_msgs/Odometry in that frame."""
    cell: Annotated[Number, Field(ge=0.01, le=0.5)] = 0.04
    """m along the side of a cell of the map."""
    margin: Annotated[NotNegative, Field(le=0.5)] = 0.05
    """m around each of the robot's links, within which a point is the robot's own."""
    ceiling: Number = 0.6
    """m above the scan's body. A higher point is overhead, and no ground."""


class Sensor(Section):
    """What a simulator measures for an input."""

    height_scan: HeightScan | None = None
    rays: Rays | None = None
    contacts: list[str] | None = Field(default=None, min_length=1)
    """Bodies or geoms. Each reads 1 while it touches anything but the robot, and otherwise 0."""
    object: str | None = None
    """One of the `objects`, or a body of the scene: x y z qw qx qy qz in the root's frame."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Sensor":
        if sum(kind is not None for _, kind in self) != 1:
            raise ValueError("give one of `height_scan`, `rays`, `contacts` and `object`")
        return self

    @property
    def size(self) -> int:
        if self.rays:
            return self.rays.size
        if self.height_scan is None:
            return len(self.contacts or POSE_COLUMNS)
        return self.height_scan.count


def _is_cloud(kind: object) -> bool:
    return str(kind).replace("/msg/", "/") == CLOUD_TYPE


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
    cloud: CloudSpec | None = None
    """Set for a PointCloud2 with a `simulate.height_scan`, which is then sampled from it."""

    @model_validator(mode="before")
    @classmethod
    def _clouds_are_mapped(cls, data: Any) -> Any:
        sensor = data.get("simulate") if isinstance(data, dict) else None
        if (
            isinstance(sensor, dict)
            and sensor.get("height_scan") is not None
            and _is_cloud(data.get("type"))
        ):
            return {"max_age": CLOUD_MAX_AGE} | data | {"cloud": data.get("cloud") or {}}
        return data

    @model_validator(mode="after")
    def _a_cloud_has_a_grid(self) -> "InputSpec":
        if self.cloud is None:
            return self
        if not _is_cloud(self.type) or self.topic is None:
            raise ValueError(f"`cloud` needs a `topic` with `type: {CLOUD_TYPE}`; give both")
        if not (self.simulate and self.simulate.height_scan):
            raise ValueError("a point cloud needs training's grid; add `simulate.height_scan`")
        return self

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
