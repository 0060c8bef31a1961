"""The `images` and `image_inputs` of a policy.yaml."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import Positive, Section
from simreal_deploy.policy.images.steps import AnyStep, ChannelsFirst, Resize, Step
from simreal_deploy.robot.camera import Camera, Pixels

Age = Annotated[int, Field(ge=0, le=1000)]
DEPTHS = (1e-3, 1e3)  # m; the least and the greatest that the steps are tried on


class ImageSpec(Section):
    camera: Camera
    steps: list[AnyStep] = Field(default_factory=list, max_length=32)
    """In the order in which training applied them to a frame."""
    topic: str | None = None
    """Of an Image or a CompressedImage."""
    camera_info: str | None = None
    """Unset: `camera_info` beside the image's topic."""
    max_age: Annotated[Positive, Field(le=10)] = 0.3
    """s. An older frame refuses `start`, and halts a running policy."""

    @field_validator("steps")
    @classmethod
    def _layout_last(cls, steps: list[Step]) -> list[Step]:
        if any(isinstance(step, ChannelsFirst) for step in steps[:-1]):
            raise ValueError(
                "move `channels_first` to the end; the other steps do not depend on it"
            )
        return steps

    def process(self, frame: Pixels) -> Singles:
        """What the network sees of a frame."""
        image = frame.astype(np.float32)
        with np.errstate(all="ignore"):
            for place, step in enumerate(self.steps):
                with located(field=f"steps[{place}]"):
                    image = step.apply(image, self.camera)
        return image

    def processed_shape(self) -> tuple[int, ...]:
        """Also refuses steps that some frame would leave without a finite value."""
        for what, frame in self._extreme_frames():
            image = self.process(frame)
            if not np.isfinite(image).all():
                remedy = (
                    "clip it first"
                    if np.isfinite(frame).all()
                    else "add {step: invalid, no_hit: VALUE} early, with what training gave for "
                    "no hit"
                )
                problem = f"give the network no finite value for {what}; {remedy}"
                raise InputError(problem, field="steps")
        return image.shape

    def processed_range(self) -> tuple[float, float]:
        """The least and the greatest value that the steps make of the extreme frames."""
        images = (self.process(frame) for _, frame in self._extreme_frames())
        ends = [float(end) for image in images for end in (image.min(), image.max())]
        return min(ends), max(ends)

    def _extreme_frames(self) -> Iterator[tuple[str, Pixels]]:
        camera = self.camera
        values = (np.nan, np.inf, *DEPTHS) if camera.kind == "depth" else (0, 255)
        for value in values:
            yield f"a pixel of {value:g}", np.full(camera.shape, value, camera.dtype)
        low, high = values[-2:]
        edge = np.full(camera.shape, low, camera.dtype)  # a bicubic resize overshoots there
        edge[camera.height // 2 :, camera.width // 2 :] = high
        yield f"an edge between {low:g} and {high:g}", edge

    def kept_region(self) -> tuple[slice, slice]:
        """The rows and columns of a frame that the steps do not crop away."""
        ends = []
        for axis, places in enumerate(np.indices(self.camera.shape[:2], np.float32)):
            for step in self.steps:
                if isinstance(step, Resize):
                    step = step.model_copy(update={"method": "bilinear"})
                places = step.apply(places, self.camera) if step.moves_pixels else places
            low, high = float(places.min()) + 0.5, float(places.max()) + 0.5  # pixels' centres
            reach = max((high - low) / max(places.shape[axis] - 1, 1), 1.0) / 2
            ends.append(slice(round(low - reach), round(high + reach)))
        return ends[0], ends[1]


class FrameStackSpec(Section):
    """Some frames of an image, after its steps."""

    image: str
    ages: list[Age] = Field(default_factory=lambda: [0], min_length=1, max_length=64)
    """How many of the policy's ticks old each frame is."""
    stack: Literal["first", "last"] = "first"
    """The frames follow each other whole, or are joined as the last axis, pixel by pixel."""
    fill: Literal["first", "zeros"] = "first"
    """What stands for the frames before the first."""
