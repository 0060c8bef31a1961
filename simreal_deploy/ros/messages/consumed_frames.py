"""The messages that stand for the frames in a policy's ring, whether published or recorded."""

import array
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, Image

from simreal_deploy.common.byte_ring import RingReader
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.policy.images.record import ENCODINGS, ImageChannel, StoredFrame
from simreal_deploy.ros.messages.camera_info import camera_info
from simreal_deploy.ros.messages.topics import HISTORY, Topic

QUEUE_BYTES = 64 << 20  # of one image's frames, in DDS's queue at either end


def topics_of(channel: ImageChannel) -> tuple[Topic, Topic]:
    """Of its frames, and of its CameraInfo."""
    return _topic(channel.topic, Image), _topic(channel.info_topic, CameraInfo)


@functools.cache  # topics are compared by identity
def _topic(name: str, kind: Any) -> Topic:
    return Topic(name, kind, latched=kind is CameraInfo)


def queue_depth(channel: ImageChannel) -> int:
    return min(max(QUEUE_BYTES // channel.frame_bytes, 2), HISTORY)


def _serialized(message: Any, channel: ImageChannel, stamp: int) -> bytes:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, NANOSECONDS)
    message.header.frame_id = f"{channel.name}_optical_frame"
    message.height = channel.spec.camera.height
    message.width = channel.spec.camera.width
    return bytes(serialize_message(message))


class ConsumedFrames:
    def __init__(self, channels: Sequence[ImageChannel], ring: int) -> None:
        """`ring` is a descriptor, which stays the caller's."""
        self.channels = channels
        self.ring = RingReader(ring)
        self._described: set[int] = set()

    def image(self, frame: StoredFrame) -> bytes | None:
        """None if the ring has lost it."""
        channel = self.channels[frame.image]
        if (data := self.ring.read(frame.position, channel.frame_bytes)) is None:
            return None
        camera = channel.spec.camera
        message = Image(encoding=ENCODINGS[camera.kind], step=len(data) // camera.height)
        message.data = array.array("B", data)
        return _serialized(message, channel, frame.stamp)

    def description(self, frame: StoredFrame) -> Iterator[tuple[Topic, bytes]]:
        """The CameraInfo, if this is its image's first frame."""
        if frame.image not in self._described:
            self._described.add(frame.image)
            channel = self.channels[frame.image]
            info = camera_info(channel.spec.camera)
            yield topics_of(channel)[1], _serialized(info, channel, frame.stamp)


class FramePublishers:
    """For a recorder that cannot reach the ring. Without a subscriber, no frame is read."""

    def __init__(self, node: Any, channels: Sequence[ImageChannel], ring: int) -> None:
        self._frames = ConsumedFrames(channels, ring)
        self.images = []
        self._infos = {}
        for channel in channels:
            image, info = topics_of(channel)
            qos = image.qos(queue_depth(channel))
            self.images.append(node.create_publisher(Image, image.name, qos))
            self._infos[info] = info.publisher(node)

    @property
    def wanted(self) -> bool:
        return any(each.get_subscription_count() for each in self.images)

    def publish(self, frame: StoredFrame) -> None:
        for topic, info in self._frames.description(frame):
            self._infos[topic].publish(info)
        publisher = self.images[frame.image]
        if publisher.get_subscription_count() and (data := self._frames.image(frame)):
            publisher.publish(data)
