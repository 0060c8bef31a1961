"""Publishes the robot's frames and looks, for RViz and Foxglove."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.robot.figure import Figure
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import shapes
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.messages.conversions import IMU_FRAME
from simreal_deploy.servo.frames import Frame
from simreal_deploy.servo.messages import Hello

PERIOD = 40_000_000  # ns
TRIANGLES = 40_000  # 3 MB. In the message, meshes need no file on the viewer's host
ODOM_FRAME = "odom"
_ROS_ORDER = [0, 1, 2, 4, 5, 6, 3]


class Transforms:
    """A serialized TFMessage whose numbers are patched. `Template` does that for one header."""

    def __init__(self, edges: Sequence[tuple[str, str]]) -> None:
        body = bytearray(struct.pack("<I", len(edges)))
        stamps = []
        poses = []
        for edge in edges:
            stamps.append(len(body) // 4)
            body += bytes(8)
            for name in (each.encode() + b"\0" for each in edge):
                body += struct.pack("<I", len(name)) + name + bytes(-len(name) % 4)
            body += bytes(-len(body) % 8)
            poses.append(len(body) // 8)
            body += bytes(7 * 8)
        self._body = body
        self._stamps = np.add.outer(stamps, range(2))
        self._poses = np.add.outer(poses, range(7))

    def fill(self, poses: Floats, stamp: int) -> bytes:
        np.frombuffer(self._body, "<u4")[self._stamps] = divmod(stamp, NANOSECONDS)
        np.frombuffer(self._body, "<f8")[self._poses] = poses[:, _ROS_ORDER]
        return b"\0\1\0\0" + self._body  # CDR, little-endian


class TfPublisher:
    """It is made before the servo process starts, since meshes take a while."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._figure = Figure(robot)
        self._state = RobotState.zeros(robot)
        model = robot.source.model
        self._names = {0: ODOM_FRAME}
        for body in self._figure.bodies:
            unnamed = "base_link" if body == robot.root_body else f"body_{body}"
            self._names[body] = model.body(body).name or unnamed
        self._markers = serialize_message(self._looks())
        self._publisher: Any = None
        self._last = -PERIOD

    def _looks(self) -> MarkerArray:
        robot = self._robot
        array = MarkerArray()
        bodies = self._figure.bodies + (
            [0] if not robot.floating else []
        )  # an arm's foot may be scenery
        for number, shape in enumerate(shapes(robot.source.model, bodies, TRIANGLES)):
            frame = self._names[shape.body]
            marker = Marker(ns=frame, id=number, type=Marker.TRIANGLE_LIST, frame_locked=True)
            marker.header.frame_id = frame
            marker.scale.x = marker.scale.y = marker.scale.z = marker.pose.orientation.w = 1.0
            marker.color = ColorRGBA(**dict(zip("rgba", shape.colour, strict=True)))
            points = [Point(x=x, y=y, z=z) for x, y, z in shape.vertices.tolist()]
            marker.points = [points[at] for at in shape.faces.ravel().tolist()]
            array.markers.append(marker)
        return array

    def begin(self, node: Any, hello: Hello) -> Any:
        """Gives the publisher, if any. A frame has one parent, so another stack's TF stands."""
        robot = self._robot
        figure = self._figure
        names = self._names
        reads = {node.resolve_topic_name(name) for name in hello.reads}
        if reads - {node.resolve_topic_name(name) for name in robot.file.sensor_topics}:
            node.get_logger().info("no TF: the stack that publishes the joint states has its own")
            return None
        self._oriented = robot.floating and "base_quat" in hello.signals
        outside = robot.file.odom.topic and not (hello.simulated or hello.emulated)
        placed = not robot.floating or (self._oriented and not outside)
        self._rows = [at for at, parent in enumerate(figure.parents) if parent or placed]
        edges = [(names[figure.parents[at]], names[figure.bodies[at]]) for at in self._rows]
        self._imu = np.empty((0, 7))
        if IMU_FRAME not in names.values():
            carrier = robot.root_body
            self._imu = np.array([[0.0, 0, 0, 1, 0, 0, 0]])
            if robot.file.imu.site:
                site = robot.source.model.site(robot.file.imu.site)
                carrier = int(site.bodyid[0])
                self._imu = np.array([[*site.pos, *site.quat]])
            edges.append((names.get(carrier, ODOM_FRAME), IMU_FRAME))
        self._message = Transforms(edges)
        self._publisher = topics.TF.publisher(node)
        self._latched = topics.MARKERS.publisher(node)
        self._latched.publish(self._markers)
        return self._publisher

    def frame(self, frame: Frame) -> None:
        if self._publisher is None or frame.stamp - self._last < PERIOD:
            return
        state = self._state
        figure = self._figure
        self._last = frame.stamp
        state.data = frame.values[: state.data.size]
        with np.errstate(all="ignore"):
            base = None
            if self._oriented:
                base = figure.base_from_imu(state.joint_pos, state.base_pos, state.base_quat)
            poses = np.vstack([figure.pose(state.joint_pos, base)[self._rows], self._imu])
        if np.isfinite(poses).all():
            self._publisher.publish(self._message.fill(poses, frame.stamp))
