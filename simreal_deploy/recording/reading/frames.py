"""The frames that a policy consumed, from one of our recordings."""

from collections.abc import Iterator
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.policy.images.record import ENCODINGS, ImageChannel
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.robot.camera import Pixels


def frame_in(message: Any, channel: ImageChannel) -> Pixels:
    camera = channel.spec.camera
    expected = (ENCODINGS[camera.kind], camera.width, camera.height, channel.frame_bytes)
    if (message.encoding, message.width, message.height, len(message.data)) != expected:
        problem = "holds other frames than those of the recording's bundle; restore that bundle"
        raise InputError(problem, field=channel.topic)
    return channel.pixels(message.data)


def read_frames(bag: Bag, channel: ImageChannel) -> Iterator[tuple[int, Pixels]]:
    """Each one's stamp in ns and its pixels, in the order in which they were consumed."""
    if topic := bag.find(channel.topic):
        for *_, message in bag.messages([topic]):
            yield stamp_of(message), frame_in(message, channel)
