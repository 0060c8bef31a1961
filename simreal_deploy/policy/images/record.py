"""How a policy's frames are named in a recording, and handed to whoever records or shows them."""

from collections.abc import Mapping
from typing import NamedTuple

from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import Pixels

ENCODINGS = {"depth": "32FC1", "rgb": "rgb8"}


class ImageChannel(NamedTuple):
    """One image of one policy."""

    name: str
    spec: ImageSpec
    standby: str = ""
    """The policy's name, unless it is the run's first."""

    @property
    def topic(self) -> str:
        return "/".join(filter(None, ("policy/images", self.standby, self.name, "image")))

    @property
    def info_topic(self) -> str:
        return self.topic.removesuffix("image") + "camera_info"

    @property
    def frame_bytes(self) -> int:
        return self.spec.camera.frame_bytes

    def pixels(self, data: bytes) -> Pixels:
        return self.spec.camera.frame_from(data)


def image_channels(images: Mapping[str, ImageSpec], standby: str = "") -> list[ImageChannel]:
    return [ImageChannel(name, spec, standby) for name, spec in images.items()]


class FrameRecord(NamedTuple):
    """The newest frame of an image at one tick."""

    number: int
    age: float
    """s."""
    stamp: int
    """ns of its exposure on the robot's clock. On its topic, no other frame has this stamp."""


class StoredFrame(NamedTuple):
    """A frame that a tick has consumed, and that lies in the policy's ring."""

    image: int
    """Its place among the policy's channels."""
    stamp: int
    position: int
    clock: int
    """ns on the monotonic clock."""
