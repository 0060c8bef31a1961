"""What a policy and the mapper of its point cloud say to each other."""

from typing import NamedTuple

from simreal_deploy.estimation.elevation.elevation_map import Patch
from simreal_deploy.robot.input_spec import CloudSpec, HeightScan


class MapperSetup(NamedTuple):
    """The policy's only message."""

    robot: tuple[str, str]
    """Its file and its model, as the node was given them."""
    scan: HeightScan
    spec: CloudSpec
    max_age: float
    namespace: str
    cloud_topic: str
    odometry_topic: str
    state_topic: str


class Mapped(NamedTuple):
    patch: Patch
    measured: float
    """s on the monotonic clock."""


class Unusable(NamedTuple):
    reason: str
