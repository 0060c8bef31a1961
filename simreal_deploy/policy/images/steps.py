"""What training did to a frame, one step after another."""

import functools
from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, SerializeAsAny, field_validator, model_validator

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.opencv import opencv
from simreal_deploy.common.schema import Number, Positive, Range, Section, chosen_by
from simreal_deploy.policy.images.resize import Method, resized
from simreal_deploy.robot.camera import Camera, Side

Margin = Annotated[int, Field(ge=0)]
LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


class Step(Section):
    step: str
    moves_pixels: ClassVar[bool] = False

    @abstractmethod
    def apply(self, image: Singles, camera: Camera) -> Singles:
        """`image` is (rows, columns) or (rows, columns, 3), and may be overwritten."""


class Crop(Step):
    """Drops so many pixels at each side."""

    top: Margin = 0
    bottom: Margin = 0
    left: Margin = 0
    right: Margin = 0
    moves_pixels: ClassVar[bool] = True

    def apply(self, image: Singles, camera: Camera) -> Singles:
        rows, columns = image.shape[:2]
        if self.top + self.bottom >= rows or self.left + self.right >= columns:
            raise InputError(f"leaves nothing of {columns} x {rows}; give the pixels to drop")
        return image[self.top : rows - self.bottom, self.left : columns - self.right]


class Resize(Step):
    width: Side
    height: Side
    method: Method
    moves_pixels: ClassVar[bool] = True

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return resized(image, self.width, self.height, self.method)


class Flip(Step):
    """Both together turn the image by half a turn."""

    left_right: bool = False
    up_down: bool = False
    moves_pixels: ClassVar[bool] = True

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return image[:: -1 if self.up_down else 1, :: -1 if self.left_right else 1]


class Blur(Step):
    """Gaussian, and mirrored about the outermost pixel, as torchvision's and OpenCV's."""

    size: Annotated[int, Field(ge=1, le=99)]
    sigma: Positive

    @field_validator("size")
    @classmethod
    def _odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError("must be odd; give the kernel's width in pixels")
        return size

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return np.asarray(opencv().GaussianBlur(image, (self.size, self.size), self.sigma))


class Invalid(Step):
    """Gives a value to each pixel of a depth image that has none."""

    no_hit: Number
    """For a ray that met nothing."""
    holes: Number | Literal["nearest"] = "nearest"
    """For a pixel that the camera could not measure. `nearest` takes the nearest measured one."""
    below: Number | None = None
    """A smaller value is a hole too."""
    above: Number | None = None
    """A larger value is no hit too."""

    def apply(self, image: Singles, camera: Camera) -> Singles:
        _require(camera, "depth")
        holes = ~(image > -np.inf) if self.below is None else ~(image >= self.below)
        image[image == np.inf if self.above is None else image > self.above] = self.no_hit
        if self.holes != "nearest":
            image[holes] = self.holes
            return image
        # At the first frame, which is at loading, and not at the first hole, which is in a tick.
        from scipy.ndimage import distance_transform_edt

        if holes.all():
            image[...] = self.no_hit
        elif holes.any():
            nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
            return np.asarray(image[tuple(nearest)])
        return image


class RayDistance(Step):
    """Turns depth along the optical axis into distance along each ray."""

    def apply(self, image: Singles, camera: Camera) -> Singles:
        _require(camera, "depth")
        if camera.fov is None or image.shape != camera.shape:
            raise InputError("needs the camera's `fov` and its whole frame; make it the first step")
        return image * _ray_lengths(camera.model_dump_json())


@functools.lru_cache(8)
def _ray_lengths(camera: str) -> Singles:
    rays = Camera.model_validate_json(camera).rays()
    return np.asarray(np.linalg.norm(rays, axis=-1), np.float32)


class Clip(Step):
    range: Range

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return image.clip(*self.range, out=image)


class Rescale(Step):
    """Maps `range` linearly onto `to`, without clipping."""

    range: tuple[Number, Number]
    to: tuple[Number, Number] = (0.0, 1.0)

    @model_validator(mode="after")
    def _has_width(self) -> "Rescale":
        if self.range[0] == self.range[1]:
            raise ValueError("`range` is empty; give two different values, such as [0, 255]")
        return self

    def apply(self, image: Singles, camera: Camera) -> Singles:
        image -= self.range[0]
        image *= (self.to[1] - self.to[0]) / (self.range[1] - self.range[0])
        image += self.to[0]
        return image


class Normalise(Step):
    """`(image - mean) / std`, with one value, or one for each channel."""

    mean: list[Number] | Literal["image"] = Field(default_factory=lambda: [0.0])
    """`image`: each channel's mean over this same image."""
    std: list[Positive] = Field(default_factory=lambda: [1.0])

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, int | float) else value

    def apply(self, image: Singles, camera: Camera) -> Singles:
        channels = image.shape[2] if image.ndim == 3 else 1
        own = self.mean == "image"
        mean = image.mean(axis=(0, 1), dtype=float) if own else np.array(self.mean)
        for name, count in (("mean", np.size(mean)), ("std", len(self.std))):
            if count not in (1, channels):
                problem = f"has {count} values for {channels} channels; give one, or one for each"
                raise InputError(problem, field=name)
        image -= np.asarray(mean, np.float32)
        image /= np.asarray(self.std, np.float32)
        return image


class Curve(Step):
    """The function that the step names."""

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return np.asarray(getattr(np, self.step)(image, out=image))


class Channels(Step):
    """Picks the colours in this order, or repeats an image that has one channel."""

    order: Literal["rgb", "bgr"]

    def apply(self, image: Singles, camera: Camera) -> Singles:
        if image.ndim == 2:
            return np.dstack([image] * 3)
        return image[..., ["rgb".index(colour) for colour in self.order]]


class Grey(Step):
    weights: tuple[Number, Number, Number] = LUMA

    def apply(self, image: Singles, camera: Camera) -> Singles:
        if image.ndim == 2:
            raise InputError("needs three channels, and the image has one; remove this step")
        return image @ np.array(self.weights, np.float32)


class ChannelsFirst(Step):
    """From (rows, columns, channels) to (channels, rows, columns)."""

    def apply(self, image: Singles, camera: Camera) -> Singles:
        return np.atleast_3d(image).transpose(2, 0, 1)


def _require(camera: Camera, kind: str) -> None:
    if camera.kind != kind:
        raise InputError(f"is for a {kind} camera, and this one is {camera.kind}; remove the step")


STEPS: dict[str, type[Step]] = {
    "crop": Crop,
    "resize": Resize,
    "flip": Flip,
    "blur": Blur,
    "invalid": Invalid,
    "ray_distance": RayDistance,
    "clip": Clip,
    "rescale": Rescale,
    "normalise": Normalise,
    "tanh": Curve,
    "log2": Curve,
    "channels": Channels,
    "grey": Grey,
    "channels_first": ChannelsFirst,
}

AnyStep = SerializeAsAny[Annotated[Step, chosen_by("step", STEPS)]]
