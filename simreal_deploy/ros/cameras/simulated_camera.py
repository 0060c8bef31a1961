"""A simulated camera as a ROS driver would present it, with an emulator's mishaps."""

import array
import time
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image

from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.drivers.snapshot_ring import CameraMishap, Moment
from simreal_deploy.policy.images.record import ENCODINGS
from simreal_deploy.robot.camera import Pixels
from simreal_deploy.ros.cameras.sources import CameraSource
from simreal_deploy.ros.messages.camera_info import camera_info
from simreal_deploy.safety.profile import policy_name
from simreal_deploy.sim.cameras.feed import CameraFeed
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.plant import Plant

HISTORY = 2  # images; a slow subscriber loses the old ones, and holds nothing up


class SimulatedCamera:
    def __init__(self, node: Any, plant: Plant, source: CameraSource, rate: float) -> None:
        """`rate` is in Hz, for a camera that states none."""
        self.source = source
        camera = source.spec.camera
        self.feed = CameraFeed(FrameRenderer(plant, source.name, camera), rate)
        self.feed.renderer.render()  # the first takes long, and shows what is missing
        self._lag = 1.0 / (camera.rate or rate) + float(plant.draw["camera.delay"][0])
        self.due = 0.0
        """s of the simulation at which the next frame arrives."""
        self._number = -1
        self._frame = camera.plain_frame()
        self._images = node.create_publisher(Image, source.topic, HISTORY)
        self._infos = node.create_publisher(CameraInfo, source.info_topic, HISTORY)
        self._info = camera_info(camera)
        self._image = Image(
            header=self._info.header,
            width=camera.width,
            height=camera.height,
            encoding=ENCODINGS[camera.kind],
            step=self._frame[0].nbytes,
        )
        self._info.header.frame_id = f"{policy_name(source.name)}_optical_frame"

    def capture(self, moment: Moment) -> tuple[Pixels, float] | None:
        """A frame and its age in s, if a new one has arrived by this moment."""
        numbers, ages = self.feed.deliver(moment.time)
        number = int(np.ravel(numbers)[0])
        age = float(np.ravel(ages)[0])
        self.due = moment.time - age + self._lag
        if number == self._number or moment.mishap is CameraMishap.SILENT:
            return None
        if moment.mishap is not CameraMishap.FROZEN or self._number < 0:
            self._frame = self.feed.frames[0].copy()
        self._number = number
        if moment.mishap is CameraMishap.BLANK:
            self._frame[...] = 0
        elif moment.mishap is CameraMishap.MILLIMETRES and self._frame.ndim == 2:
            self._frame *= 1000
        return self._frame, age

    def publish(self, frame: Pixels, exposed: float, *, lockstep: bool) -> None:
        """`exposed` is on the monotonic clock; in lockstep, it is the simulation's time."""
        offset = 0 if lockstep else time.time_ns() - time.monotonic_ns()
        stamp = self._info.header.stamp
        stamp.sec, stamp.nanosec = divmod(
            max(round(exposed * NANOSECONDS) + offset, 0), NANOSECONDS
        )
        if self._infos.get_subscription_count():
            self._infos.publish(self._info)
        if self._images.get_subscription_count():
            self._image.data = array.array("B", frame.tobytes())
            self._images.publish(self._image)
