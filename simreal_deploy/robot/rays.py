"""A ray caster that is fixed to a body, such as a lidar."""

from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import Number, Positive, Section
from simreal_deploy.robot.camera import Mount
from simreal_deploy.robot.rotations import rotate

MAX_RAYS = 50_000


class Rays(Section):
    """From each of the `origins`, a ray at each elevation e and azimuth a.

    Its direction is (cos e cos a, cos e sin a, sin e), turned by the mount's `quat`.
    """

    mount: Mount = Mount()
    origins: list[tuple[Number, Number]] = Field(default=[(0.0, 0.0)], min_length=1)
    """m along the body's x and y, from the mount's `pos`."""
    azimuths: list[Number] = Field(default=[0.0], min_length=1)
    """rad, like `elevations`."""
    elevations: list[Number] = Field(default=[0.0], min_length=1)
    order: Literal["azimuth", "elevation"] = "azimuth"
    """The angle that changes fastest."""
    reads: Literal["range", "height"] = "range"
    """m to the hit, or the body's height over it. `offset` is subtracted from either."""
    offset: Number = 0.0
    far: Positive = 1e6
    """m. Whatever is further is no hit."""
    miss: Number | None = None
    """What no hit reads. Unset: `far`."""

    @model_validator(mode="after")
    def _not_too_many(self) -> "Rays":
        if self.size > MAX_RAYS:
            raise ValueError(f"has {self.size} rays, over the limit of {MAX_RAYS}; use fewer")
        return self

    @property
    def size(self) -> int:
        return len(self.origins) * len(self.azimuths) * len(self.elevations)

    def in_body(self) -> tuple[Floats, Floats]:
        """(3, size) starts and unit directions, in the body's frame."""
        indexing: Literal["xy", "ij"] = "xy" if self.order == "azimuth" else "ij"
        a, e = (
            each.ravel() for each in np.meshgrid(self.azimuths, self.elevations, indexing=indexing)
        )
        quat = np.divide(self.mount.quat, np.linalg.norm(self.mount.quat))
        fan = rotate(quat[:, None], (np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)))
        starts = np.pad(self.origins, ((0, 0), (0, 1))) + self.mount.pos
        return np.repeat(starts.T, a.size, axis=1), np.tile(fan, len(starts))
