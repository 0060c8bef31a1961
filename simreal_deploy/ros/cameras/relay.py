"""The process that subscribes to a policy's cameras, and decodes and fits their images."""

import contextlib
import functools
import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from simreal_deploy.common.errors import listed
from simreal_deploy.common.link import Link
from simreal_deploy.common.opencv import opencv
from simreal_deploy.common.real_time import keep_freed_memory
from simreal_deploy.common.stamps import STAMP_BYTES
from simreal_deploy.imaging.decode import MAX_PIXELS
from simreal_deploy.imaging.flaws import Flaw
from simreal_deploy.ros.cameras.handover import FrameSender, Setup, serve
from simreal_deploy.ros.cameras.receiver import ImageReceiver
from simreal_deploy.ros.cameras.sources import CameraSource
from simreal_deploy.ros.config.network import LAN_VARIABLE, NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.servo.messages import Note

LOOK_PERIOD = 0.25  # s between looks at who publishes
SILENCE = 1.0  # s without an image, after which the reason is looked for
MAX_BUFFER = Path("/proc/sys/net/core/rmem_max")
RAISE_BUFFER = "run `sudo sysctl -w net.core.rmem_max=8388608`"
_IMAGES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_INFOS = {"sensor_msgs/msg/CameraInfo": CameraInfo}


class Subscription:
    """Serialized messages, newest only, of the type and the reliability that their publisher has.

    An image is many datagrams, and a socket's default buffer holds only some. Best effort then
    loses most images, whereas a reliable subscriber is sent the missing parts again.
    """

    def __init__(
        self, node: Any, topic: str, kinds: dict[str, Any], take: Callable[[Any, bytes], None]
    ) -> None:
        self._node = node
        self._topic = topic
        self._kinds = kinds
        self._take = take
        self._matched: tuple[Any, bool, bool] | None = None
        self._subscription: Any = None
        self.reliable = False

    def look(self) -> bool:
        """Follow the publishers. Tells whether there is any."""
        found = self._node.get_publishers_info_by_topic(self._topic)
        if not (found := [each for each in found if each.topic_type in self._kinds]):
            return False
        kind = self._kinds[found[0].topic_type]
        offers = [each.qos_profile for each in found]
        self.reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        latched &= kind is CameraInfo  # which may be sent only once
        if self._matched != (kind, self.reliable, latched):
            self._matched = (kind, self.reliable, latched)
            if self._subscription is not None:
                self._node.destroy_subscription(self._subscription)
            qos = QoSProfile(
                depth=1,
                reliability=ReliabilityPolicy["RELIABLE" if self.reliable else "BEST_EFFORT"],
                durability=DurabilityPolicy["TRANSIENT_LOCAL" if latched else "VOLATILE"],
            )
            self._subscription = self._node.create_subscription(
                kind, self._topic, functools.partial(self._take, kind), qos, raw=True
            )
        return True


class CameraListener:
    def __init__(self, node: Any, source: CameraSource, sender: FrameSender) -> None:
        self._node = node
        self._source = source
        self._sender = sender
        self._receiver = ImageReceiver(source, sender)
        self._images = Subscription(node, source.topic, _IMAGES, self._on_image)
        self._infos = Subscription(node, source.info_topic, _INFOS, self._on_info)
        self._info = b""
        self._largest = int(MAX_BUFFER.read_text()) if MAX_BUFFER.exists() else sys.maxsize

    def _on_image(self, kind: Any, message: bytes) -> None:
        self._receiver.take_image(message, compressed=kind is CompressedImage)
        if len(message) > self._largest and not self._images.reliable:
            self._largest = sys.maxsize
            text = f"images on {self._source.topic} are larger than a socket's buffer, and sent"
            self._sender.tell(Note(f"{text} best effort, so many will be lost; {RAISE_BUFFER}"))

    def _on_info(self, kind: Any, message: bytes) -> None:
        if (content := message[STAMP_BYTES.stop :]) != self._info:
            self._info = content
            self._receiver.take_info(deserialize_message(message, kind))

    def look(self) -> None:
        source = self._source
        if self._info and time.monotonic() - self._receiver.heard < LOOK_PERIOD:
            return  # images flow, and asking DDS costs as much as one of them
        if source.spec.camera.fov:
            self._infos.look()
        published = self._images.look()
        if time.monotonic() - self._receiver.heard > max(SILENCE, source.spec.max_age):
            self._sender.reject(source, self._silence() if published else self._absence())

    def _silence(self) -> Flaw:
        text = f"no image arrives from the publisher of {self._source.topic}; check the camera"
        return Flaw("silent", text if self._images.reliable else f"{text}, or {RAISE_BUFFER}")

    def _absence(self) -> Flaw:
        source = self._source
        others = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(_IMAGES) and self._node.count_publishers(topic)
            if "/policy/" not in topic  # the frames that a policy has consumed
        ]
        text = f"nothing publishes images on {source.topic}; start the camera's driver"
        if os.environ[LAN_VARIABLE] != "1":
            text += ", with --lan here if that is on another computer"
        text += f", or name its topic with --camera {source.name}=TOPIC"
        if others:
            text += f" (there are {listed(sorted(others))})"
        return Flaw(text, text)


def relay(link: Link, setup: Setup) -> None:
    os.environ.setdefault(LAN_VARIABLE, "0")  # as for the policy's own node
    os.environ[NAMESPACE_VARIABLE] = setup.namespace
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(MAX_PIXELS)
    opencv()
    keep_freed_memory()
    emulated = all(source.simulated for source in setup.sources)
    ros = EmbeddedNode(f"camera_relay_{os.getpid()}", emulated=emulated, events=True)
    with contextlib.closing(ros):
        sender = FrameSender(link, setup.sources)
        listeners = [CameraListener(ros.node, source, sender) for source in setup.sources]
        gc.collect()
        gc.freeze()
        sender.ready()
        due = 0.0
        while not link.hung_up:
            if (now := time.monotonic()) >= due:
                due = now + LOOK_PERIOD
                for listener in listeners:
                    listener.look()
            ros.spin(0.05)
            link.flush()


if __name__ == "__main__":
    sys.exit(serve(relay, Setup))
