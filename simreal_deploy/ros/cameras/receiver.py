"""Turns one camera's messages into frames for its policy, or into reasons why there are none."""

import math
import time
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.imaging.decode import unpack
from simreal_deploy.imaging.fit import Fit
from simreal_deploy.imaging.flaws import Flaw
from simreal_deploy.imaging.lens import Lens, is_rectified
from simreal_deploy.imaging.messages import parse_image
from simreal_deploy.robot.camera import Pixels
from simreal_deploy.ros.cameras.handover import FrameSender
from simreal_deploy.ros.cameras.sources import CameraSource
from simreal_deploy.ros.embedded.sensor_relay import CALENDAR, MeasurementClock
from simreal_deploy.servo.messages import Note

OTHER_CLOCK = 5.0  # s of lag that no queue explains
AHEAD = 0.05  # s by which two synchronized clocks may differ


class ImageReceiver:
    def __init__(self, source: CameraSource, sender: FrameSender) -> None:
        self._source = source
        self._sender = sender
        self._clock = MeasurementClock()
        self._lens: Lens | str = (
            f"no CameraInfo has come on {source.info_topic}, and the image is cropped by its field "
            "of view; publish it, or name its topic as the camera's `camera_info` in the robot file"
        )
        self._fitted_for: object = None
        self._fit: Fit | str = ""
        self._told = False
        self.heard = -math.inf
        """When the last image came, on the monotonic clock."""

    def take_info(self, info: Any) -> None:
        rectified = self._source.settings.rectified
        if rectified is None:
            rectified = is_rectified(self._source.topic)
        try:
            self._lens = Lens.of(info, rectified=rectified)
        except InputError as error:
            self._lens = f"on {self._source.info_topic}, {error}"

    def take_image(self, message: bytes, *, compressed: bool) -> None:
        source = self._source
        wall = time.time_ns()
        self.heard = now = time.monotonic()
        try:
            image = parse_image(message, compressed=compressed)
            exposed, flaw = self._exposure(image.stamp, wall, now)
            if flaw:
                self._sender.reject(source, flaw, exposed)
            else:
                self._sender.send(source, self._fitted(unpack(image)), exposed)
        except InputError as error:
            self._sender.reject(source, Flaw(str(error), f"on {source.topic}, {error}"), now)

    def _exposure(self, stamp: int, wall: int, now: float) -> tuple[float, Flaw | None]:
        """When the image was taken, on the monotonic clock; and why it is too late, if it is."""
        source = self._source
        if source.settings.clock == "arrival":
            stamp %= CALENDAR  # it then tells only whether the stamps go on
        elif not (self._told or CALENDAR <= stamp <= wall + AHEAD * NANOSECONDS):
            self._told = True
            text = f"the stamps on {source.topic} are of another clock than this computer's"
            self._sender.tell(Note(f"{text}, so only an image's arrival can show that it is late"))
        exposed, _ = self._clock(stamp, wall, now)
        lag = now - exposed
        if lag <= source.spec.max_age:
            return exposed, None
        if self._clock.stopped:
            text = f"it is frozen: images come on {source.topic}, but their stamp has stopped"
            return exposed, Flaw("stopped", f"{text}; restart the camera's driver")
        text = f"it is late: images on {source.topic} arrive {lag:.2f} s after their stamps"
        remedy = "lower the camera's size or rate, or synchronize its computer's clock"
        if lag > OTHER_CLOCK:
            remedy = (
                "the camera has another clock; synchronize it, as with chrony, or give the camera "
                "`clock: arrival` in the robot file"
            )
        return exposed, Flaw("lag", f"{text}, over `max_age` of {source.spec.max_age:g}; {remedy}")

    def _fitted(self, image: Pixels) -> Pixels:
        source = self._source
        lens = self._lens if source.spec.camera.fov else None
        if isinstance(lens, str):
            raise InputError(lens)
        if self._fitted_for != (image.shape, lens):
            self._fitted_for = (image.shape, lens)
            turned = source.settings.upside_down
            try:
                self._fit = Fit(source.spec, image.shape, lens, upside_down=turned)
            except InputError as error:
                self._fit = str(error)
        if isinstance(self._fit, str):
            raise InputError(self._fit)
        return self._fit(image, source.settings.depth_unit)
