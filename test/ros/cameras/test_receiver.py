"""From a camera's serialized messages to a policy's watcher, in one process."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs

from simreal_deploy.common.byte_ring import RingReader
from simreal_deploy.common.link import Link
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.robot_file import CameraSettings
from simreal_deploy.ros.cameras import handover
from simreal_deploy.ros.cameras.sources import CameraSource

needs.module("rclpy")

from rclpy.serialization import serialize_message  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402

from simreal_deploy.ros.cameras import receiver  # noqa: E402
from simreal_deploy.ros.messages.camera_info import camera_info  # noqa: E402

NOW = 1_800_000_000
SPEC = parse(
    ImageSpec, {"camera": {"kind": "depth", "width": 2, "height": 1, "fov": [1, 0.5], "far": 2}}
)


@pytest.fixture(autouse=True)
def _clocks(monkeypatch):
    clocks = {"time_ns": lambda: NOW * 10**9, "monotonic": lambda: 100.0}
    monkeypatch.setattr(receiver, "time", type(time)("time"))
    vars(receiver.time).update(clocks)


class Camera:
    def __init__(self, info=True, **settings):
        source = CameraSource("eye", SPEC, "/cam/image", settings=CameraSettings(**settings))
        self.link, theirs = map(Link, Link.ends())
        sender = handover.FrameSender(theirs, [source])
        sender.ready()
        self.link.expect(handover.Ready, 1, "the sender")
        self.ring = RingReader(self.link.descriptor)
        self.receiver = receiver.ImageReceiver(source, sender)
        if info:
            self.receiver.take_info(camera_info(SPEC.camera))

    def send(self, depths=(1.0, 3.0), stamp=NOW - 0.1):
        data = np.array(depths, np.float32).tobytes()
        image = Image(height=1, width=2, encoding="32FC1", step=8, data=data)
        image.header.stamp.sec, image.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
        self.receiver.take_image(serialize_message(image), compressed=False)
        return list(iter(self.link.receive, None))

    def frame(self, arrived):
        return np.frombuffer(self.ring.read(arrived.position, 8), np.float32)


def test_a_frame_has_the_age_of_its_stamp_and_trainings_range():
    camera = Camera()
    (arrived,) = camera.send()
    assert arrived.exposed == pytest.approx(99.9)
    assert_allclose(camera.frame(arrived), [1, np.inf])


def test_the_robot_file_mends_the_unit_the_mount_and_the_clock():
    camera = Camera(depth_unit=0.001, upside_down=True, clock="arrival")
    (arrived,) = camera.send((1000, 1500), NOW - 3600)
    assert arrived.exposed == 100
    assert_allclose(camera.frame(arrived), [1.5, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"depths": (1000, 3000)}, "`depth_unit: 0.001`"),
        ({"depths": (0, 0)}, "blank"),
        ({"stamp": NOW - 0.5}, "arrive 0.50 s after their stamps"),
        ({"stamp": NOW - 3600}, "`clock: arrival`"),
    ],
)
def test_a_bad_image_is_rejected_with_its_remedy(message, words):
    (rejected,) = Camera().send(**message)
    assert words in rejected.flaw.text


def test_an_image_waits_for_its_camera_info():
    (rejected,) = Camera(info=False).send()
    assert "no CameraInfo has come on /cam/camera_info" in rejected.flaw.text


@pytest.mark.parametrize("stamp", [0, 12.5, NOW + 60])
def test_stamps_that_tell_no_age_are_pointed_out_once(stamp):
    camera = Camera()
    note, arrived = camera.send(stamp=stamp)
    assert "another clock" in note.text
    assert arrived.exposed == 100
    assert len(camera.send(stamp=stamp)) == 1


def test_an_image_that_is_sent_again_grows_old():
    camera = Camera()
    camera.send()
    receiver.time.monotonic = lambda: 100.5
    (rejected,) = camera.send()
    assert "their stamp has stopped" in rejected.flaw.text
