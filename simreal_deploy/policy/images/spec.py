"""The `images` and `image_inputs` of a policy.yaml."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import Positive, Section
from simreal_deploy.policy.images.steps import AnyStep, ChannelsFirst, Resize, Step
from simreal_deploy.robot.camera import Camera, Pixels

Age = Annotated[int, Field(ge=0, le=1000)]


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
        camera = self.camera
        depth = camera.kind == "depth"
        for value in (np.nan, np.inf, 1e-3) if depth else (0, 255):
            image = self.process(np.full(camera.shape, value, camera.dtype))
            if not np.isfinite(image).all():
                remedy = (
                    "add {step: invalid, no_hit: VALUE} early, with what training gave for no hit"
                    if depth and not np.isfinite(value)
                    else "clip it first"
                )
                problem = f"give the network no finite value for a pixel of {value:g}; {remedy}"
                raise InputError(problem, field="steps")
        return image.shape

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
