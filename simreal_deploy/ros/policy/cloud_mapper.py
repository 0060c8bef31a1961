"""The process that turns a point cloud's topic into an elevation map, so that no tick waits."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.link import Link
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.estimation.elevation.mapper import Mapper
from simreal_deploy.estimation.elevation.point_cloud import cloud_points
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.cameras.handover import serve
from simreal_deploy.ros.cameras.relay import LOOK_PERIOD, Subscription
from simreal_deploy.ros.config.network import LAN_VARIABLE, NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.embedded.sensor_relay import MeasurementClock
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.policy.cloud_messages import Mapped, MapperSetup, Unusable
from simreal_deploy.servo.payloads import RobotFrame

TURN = 0.02  # s between looks at the robot's states
QUEUE_DEPTH = 500  # of those, while a cloud is mapped
_CLOUDS = {"sensor_msgs/msg/PointCloud2": PointCloud2}


def _when(clock: MeasurementClock, stamp: int) -> tuple[float, str]:
    return clock(stamp, time.time_ns(), time.monotonic())


class CloudListener:
    def __init__(self, node: Any, setup: MapperSetup, tell: Callable[[object], None]) -> None:
        self._setup = setup
        self._tell = tell
        self._robot = Robot.load(*setup.robot)
        self._mapper = Mapper(self._robot, setup.scan, setup.spec)
        self._cloud_clock, self._odometry_clock, self._state_clock = (
            MeasurementClock() for _ in range(3)
        )
        parts = RobotFrame.parts(len(self._robot.joint_names))
        self._form = Template(lambda v: conversions.labelled(parts, v), sum(parts.values()))
        states = topics.Topic(setup.state_topic, topics.FRAME.kind)
        self._states = polled(node, states, QUEUE_DEPTH, reliable=False, raw=True)
        self._odometry = None
        if setup.odometry_topic:
            odometry = topics.Topic(setup.odometry_topic, Odometry)
            self._odometry = polled(node, odometry, 1, reliable=False, raw=False)
        self._clouds = Subscription(node, setup.cloud_topic, _CLOUDS, self._on_cloud)

    def look(self) -> None:
        if not self._clouds.look():
            self._tell(Unusable(f"nothing publishes a PointCloud2 on {self._setup.cloud_topic}"))

    def catch_up(self) -> None:
        joints = len(self._robot.joint_names)
        for raw, _ in waiting(self._states):
            if (values := self._form.read(raw)) is not None:
                frame = RobotFrame.decode(values, joints)
                state = RobotState(joints)
                state.data = frame.state
                when, _ = _when(self._state_clock, frame.stamp)
                self._mapper.add_state(when, state, running=frame.running)

    def _on_cloud(self, kind: Any, raw: bytes) -> None:
        cloud = deserialize_message(raw, kind)
        measured, warning = _when(self._cloud_clock, stamp_of(cloud))
        self.catch_up()
        topic = self._setup.cloud_topic
        if self._cloud_clock.stopped or time.monotonic() - measured > self._setup.max_age:
            self._tell(Unusable(f"on {topic}, {warning}"))
            return
        try:
            for odometry, _ in waiting(self._odometry) if self._odometry else ():
                self._take_odometry(odometry)
        except InputError as error:
            self._tell(Unusable(f"the odometry on {self._setup.odometry_topic} {error}"))
            return
        try:
            patch = self._mapper.add_cloud(measured, cloud.header.frame_id, cloud_points(cloud))
        except InputError as error:
            self._tell(Unusable(f"the cloud on {topic} {error}"))
        else:
            self._tell(Mapped(patch, measured))

    def _take_odometry(self, message: Any) -> None:
        when, _ = _when(self._odometry_clock, stamp_of(message))
        pose = conversions.pose_values(message.pose.pose)
        self._mapper.add_odometry(when, message.header.frame_id, message.child_frame_id, pose)


def map_clouds(link: Link, setup: MapperSetup) -> None:
    os.environ.setdefault(LAN_VARIABLE, "0")  # as for the policy's own node
    os.environ[NAMESPACE_VARIABLE] = setup.namespace

    def tell(message: object) -> None:
        if not link.backed_up:  # a policy that is away needs only the newest
            link.send(message)

    with contextlib.closing(EmbeddedNode(f"cloud_mapper_{os.getpid()}", emulated=False)) as ros:
        listener = CloudListener(ros.node, setup, tell)
        gc.collect()
        gc.freeze()
        due = 0.0
        while not link.hung_up:
            if (now := time.monotonic()) >= due:
                due = now + LOOK_PERIOD
                listener.look()
            ros.spin(TURN)
            listener.catch_up()
            link.flush()


if __name__ == "__main__":
    sys.exit(serve(map_clouds, MapperSetup))
