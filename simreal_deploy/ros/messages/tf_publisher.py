"""Publishes the robot's frames and looks, for RViz and Foxglove."""

import struct
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.robot.figure import Figure
from simreal_deploy.robot.frame_names import (
    IMU_FRAME,
    ODOM_FRAME,
    base_frame,
    body_frame,
    imu_place,
)
from simreal_deploy.robot.link_tree import IDENTITY, LinkTree, compose
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import shapes
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.messages import topics
from simreal_deploy.servo.frames import Frame
from simreal_deploy.servo.messages import Hello

PERIOD = 40_000_000  # ns
TRIANGLES = 40_000  # 3 MB. In the message, meshes need no file on the viewer's host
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


class _Edge(NamedTuple):
    parent: str
    row: int | None
    """Of the body in the figure's poses; None if only `offset` places the child."""
    offset: Floats | None = None

    def pose(self, bodies: Floats) -> Floats | None:
        if self.row is None:
            return self.offset
        pose: Floats = bodies[self.row]
        return pose if self.offset is None else compose(pose, self.offset)


class TfPublisher:
    """It is made before the servo process starts, since meshes take a while."""

    def __init__(self, robot: Robot, *, from_odom: bool = True) -> None:
        """Without `from_odom`, another node places the base."""
        self._robot = robot
        self._placed = from_odom
        self._figure = Figure(robot)
        self._state = RobotState.zeros(robot)
        self._names = {0: ODOM_FRAME} | {at: body_frame(robot, at) for at in self._figure.bodies}
        self._plan: tuple[list[_Edge], Transforms] | None = None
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
        """Gives the publisher."""
        robot = self._robot
        self._oriented = robot.floating and "base_quat" in hello.signals
        outside = robot.file.odom.topic and not (hello.simulated or hello.emulated)
        self._placed &= not robot.floating or (self._oriented and not outside)
        self.leave_to("", None)
        self._publisher = topics.TF.publisher(node)
        self._latched = topics.MARKERS.publisher(node)
        self._latched.publish(self._markers)
        return self._publisher

    def pause(self) -> None:
        """Until `leave_to` says which frames are ours."""
        self._plan = None

    def leave_to(self, urdf: str, measured: Collection[str] | None) -> list[str]:
        """Publish only what a robot_state_publisher with this URDF, if any, leaves out.

        `measured` is as for `LinkTree`. Gives what had to be assumed.
        """
        edges = self._edges()
        notes = []
        if urdf:
            tree = LinkTree(urdf, measured)
            base = base_frame(self._robot)
            placing = edges.get(base)
            edges = {child: edge for child, edge in edges.items() if child not in tree.published}
            if self._robot.floating and base not in tree.links:
                if (root := tree.root) not in (*edges, ODOM_FRAME):
                    edges[root] = _Edge(base, None, np.array(IDENTITY))
                    notes.append(f"robot_description has no link {base}; taking {root} for it")
            elif self._robot.floating and placing and base in tree.published:
                # A frame has one parent, so odom must lead to the root, such as base_footprint.
                top = tree.top(base)
                if top and top[0] != ODOM_FRAME:
                    edges[top[0]] = placing._replace(offset=top[1])
        names = [(edge.parent, child) for child, edge in edges.items()]
        self._plan = (list(edges.values()), Transforms(names)) if edges else None
        return notes

    def _edges(self) -> dict[str, _Edge]:
        """All of ours, by their child."""
        names = self._names
        figure = self._figure
        edges = {
            names[body]: _Edge(names[parent], row)
            for row, (body, parent) in enumerate(zip(figure.bodies, figure.parents, strict=True))
            if (parent or self._placed) and names[body] != names[parent]
        }
        if IMU_FRAME not in names.values():
            carrier, pose = imu_place(self._robot)
            edges[IMU_FRAME] = _Edge(names.get(carrier, ODOM_FRAME), None, pose)
        return edges

    def frame(self, frame: Frame) -> None:
        plan = self._plan  # another thread may replace it
        if plan is None or frame.stamp - self._last < PERIOD:
            return
        edges, message = plan
        state = self._state
        figure = self._figure
        self._last = frame.stamp
        state.data = frame.values[: state.data.size]
        with np.errstate(all="ignore"):
            base = None
            if self._oriented:
                base = figure.base_from_imu(state.joint_pos, state.base_pos, state.base_quat)
            bodies = figure.pose(state.joint_pos, base)
            poses = np.array([edge.pose(bodies) for edge in edges])
        if np.isfinite(poses).all():
            self._publisher.publish(message.fill(poses, frame.stamp))
