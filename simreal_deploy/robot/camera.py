"""The camera that a policy was trained with, and its frames."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section

MAX_SIDE = 4096  # pixels
WORLD = "world"

Pixels = NDArray[Any]
"""A frame. Depth is (height, width) float32: m along the optical axis, NaN for a hole and +inf for
no hit. RGB is (height, width, 3) uint8. Row 0 is the top."""


class FrameStamp(NamedTuple):
    """Tells one frame from the next. In a batch, each field may be (robots,)."""

    number: int | NDArray[Any]
    """Changes with each new frame."""
    age: float | Floats
    """s from the frame's exposure to the state that it comes with."""


def _field_of_view(angle: float) -> float:
    if angle >= math.pi:
        raise ValueError(f"is in rad, below pi; {angle:g} degrees are {math.radians(angle):.4f}")
    return angle


Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
FieldOfView = Annotated[Positive, AfterValidator(_field_of_view)]


class Mount(Section):
    body: str | None = None
    """What carries the camera, or `world`. Unset: the robot's root."""
    pos: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    """m, in that body's frame."""
    quat: tuple[Number, Number, Number, Number] = (1.0, 0.0, 0.0, 0.0)
    """w x y z of the camera in that frame. It looks along its x, and its z is the image's up."""

    @model_validator(mode="after")
    def _is_rotation(self) -> "Mount":
        if abs(math.hypot(*self.quat) - 1.0) > 0.02:
            raise ValueError("`quat` is no rotation; give w x y z, of length 1")
        return self


class Camera(Section):
    """An ideal pinhole camera."""

    kind: Literal["depth", "rgb"]
    width: Side
    height: Side
    fov: tuple[FieldOfView, FieldOfView] | None = None
    """rad across and down. Unset: unknown, so a real image is only scaled."""
    centre: tuple[Number, Number] = (0.5, 0.5)
    """Where the optical axis meets the image, in fractions of its width and height."""
    rate: Annotated[Positive, Field(le=1000)] | None = None
    """Hz. Unset: the policy's."""
    near: NotNegative = 0.0
    """m. It sees through whatever is nearer."""
    far: Positive | None = None
    """m. Whatever is further is no hit."""
    mount: Mount | None = None
    """Unset: the camera cannot be simulated."""
    ignore: list[str] = Field(default_factory=list)
    """Bodies that it sees through, each with all that is fixed to it."""

    @model_validator(mode="after")
    def _can_see(self) -> "Camera":
        if self.mount is not None and self.fov is None:
            raise ValueError("a camera with a `mount` needs its `fov`; add it")
        if self.far is not None and self.far <= self.near:
            raise ValueError("`far` must be beyond `near`; both are in m")
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a frame."""
        return (self.height, self.width) if self.kind == "depth" else (self.height, self.width, 3)

    @property
    def dtype(self) -> type[np.float32] | type[np.uint8]:
        return np.float32 if self.kind == "depth" else np.uint8

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def frame_from(self, data: bytes) -> Pixels:
        return np.frombuffer(data, self.dtype).reshape(self.shape)

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """fx, fy, cx, cy in pixels, as in CameraInfo: the first pixel's centre is (0, 0).

        f = size / (2 tan(fov / 2)),   c = centre * size - 1/2
        """
        assert self.fov is not None
        return (
            self.width / (2 * math.tan(self.fov[0] / 2)),
            self.height / (2 * math.tan(self.fov[1] / 2)),
            self.centre[0] * self.width - 0.5,
            self.centre[1] * self.height - 0.5,
        )

    def rays(self) -> Floats:
        """(height, width, 3) through each pixel's centre: 1 forward, then left and up."""
        fx, fy, cx, cy = self.intrinsics
        left, up = np.meshgrid(
            (cx - np.arange(self.width)) / fx, (cy - np.arange(self.height)) / fy
        )
        return np.stack([np.ones_like(left), left, up], axis=-1)

    def plain_frame(self) -> Pixels:
        """A grey wall 1 m away, for where any frame will do."""
        return np.full(self.shape, 1 if self.kind == "depth" else 128, self.dtype)
