"""Listens to a camera and to a robot's state, for `simreal align`. It publishes nothing."""

import functools
import os
import time
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, JointState

from simreal_deploy.commissioning.alignment.look import CameraTopics, Look, pose_log
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.cameras.relay import Subscription
from simreal_deploy.ros.config.claim import place
from simreal_deploy.ros.config.network import LAN_VARIABLE, NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import topics

TIMEOUT = 10.0  # s for discovery and a message of each topic
SETTLE_TIME = 0.1  # s in which what was queued before a look is taken, and dropped
NO_ROBOT = "start `simreal run` without --start, which leaves the motors off"
NO_CAMERA = "start the camera's driver, name its image with --topic, or add --lan for another host"


class LiveLooks:
    def __init__(self, robot: Robot, camera: CameraTopics, namespace: str, *, lan: bool) -> None:
        self._robot = robot
        self._namespace = namespace
        os.environ.setdefault(LAN_VARIABLE, "1" if lan else "0")
        os.environ[NAMESPACE_VARIABLE] = namespace
        self._ros = ros = EmbeddedNode(f"align_{os.getpid()}", emulated=False)
        self._camera = camera
        kinds = {
            camera.image: [Image, CompressedImage],
            camera.info: [CameraInfo],
            topics.JOINT_STATES.name: [JointState],
        } | ({topics.IMU.name: [Imu]} if robot.floating else {})
        self._subscriptions = {
            name: Subscription(
                ros.node,
                ros.resolve(name),
                {f"sensor_msgs/msg/{kind.__name__}": kind for kind in its_kinds},
                functools.partial(self._take, name),
            )
            for name, its_kinds in kinds.items()
        }
        self._latest: dict[str, tuple[bytes, Any]] = {}

    def _take(self, name: str, kind: Any, message: bytes) -> None:
        self._latest[name] = message, kind

    def look(self) -> Look:
        """With an image and a state that have both come since the call."""
        camera = self._camera
        self._spin(SETTLE_TIME)
        self._latest = {name: each for name, each in self._latest.items() if name == camera.info}
        deadline = time.monotonic() + TIMEOUT
        while missing := [name for name in self._subscriptions if name not in self._latest]:
            if time.monotonic() > deadline:
                remedy = NO_CAMERA if missing[0] in (camera.image, camera.info) else NO_ROBOT
                where = f"{self._ros.resolve(missing[0])} in {place(self._namespace)}"
                raise InputError(f"nothing comes on {where}; {remedy}")
            for name in missing:
                self._subscriptions[name].look()
            self._spin(SETTLE_TIME)
        heard = {name: deserialize_message(*each) for name, each in self._latest.items()}
        state = heard[topics.JOINT_STATES.name]
        if len(state.position) != len(state.name) or not state.name:
            raise InputError("lacks positions; check its publisher", field=topics.JOINT_STATES.name)
        imu = heard.get(topics.IMU.name)
        quat = [getattr(imu.orientation, axis) for axis in "wxyz"] if imu else None
        pose = pose_log(self._robot, dict(zip(state.name, state.position, strict=True)), quat, [])
        return camera.look(heard[camera.image], heard[camera.info], pose)

    def _spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._ros.spin(left)

    def close(self) -> None:
        self._ros.close()
