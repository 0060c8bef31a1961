"""The twin beside the robot, and the gap between them."""

import math
import time
from typing import Any

import numpy as np
import viser

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, rotate
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.ros.view.feed import SILENCE
from simreal_deploy.ros.view.scene import RobotMeshes, Scene

ASIDE = 0.6  # of the robot's size
ARROW = 2.0  # robot's sizes that its whole weight would be long
ARROW_COLOUR = (224, 49, 49)
_TOPICS = (
    topics.FOLLOWED_TWIN,
    topics.TWIN_JOINTS,
    topics.TWIN_POSE,
    topics.TWIN_JOINT_GAP,
    topics.TWIN_BASE_GAP,
)


class TwinView:
    """Draws nothing until a twin is heard. Of two twins, it draws the one that is followed."""

    def __init__(self, node: Any, server: viser.ViserServer, scene: Scene, robot: Robot) -> None:
        self._node = node
        self._server = server
        self._scene = scene
        self._robot = robot
        self._weight = GRAVITY * float(robot.source.model.body_subtreemass[robot.root_body])
        self._streams: dict[topics.Topic, Any] = {}
        self._last: dict[topics.Topic, tuple[float, Any]] = {}
        self._ghost: RobotMeshes | None = None
        self._arrow: Any = None

    def listen(self, wanted: bool) -> None:
        if wanted and not self._streams:
            for topic in _TOPICS:
                self._streams[topic] = polled(self._node, topic, 1, reliable=False, raw=False)
        while self._streams and not wanted:
            self._node.destroy_subscription(self._streams.popitem()[1])
        for topic, subscription in self._streams.items():
            for message, _ in waiting(subscription):
                self._last[topic] = time.monotonic(), message

    def _fresh(self, topic: topics.Topic) -> Any:
        heard, message = self._last.get(topic, (-math.inf, None))
        return message if time.monotonic() - heard < SILENCE else None

    def _joints(self, field: str, *choices: topics.Topic) -> Floats | None:
        names = self._robot.joint_names
        for message in filter(None, map(self._fresh, choices)):
            values = np.array(getattr(message, field))
            if message.name == names and values.size == len(names) and np.isfinite(values).all():
                return values
        return None

    @property
    def gap(self) -> Floats | None:
        """(joints,) the corrective torques."""
        return self._joints("effort", topics.TWIN_JOINT_GAP, topics.FOLLOWED_TWIN)

    def show(self, base: Floats | None, *, beside: bool) -> None:
        """Nothing corrects a twin's place, so it is drawn at that of the robot's `base`."""
        joint_pos = self._joints("position", topics.FOLLOWED_TWIN, topics.TWIN_JOINTS)
        if self._ghost is None and joint_pos is not None:
            self._ghost = self._scene.add_ghost("twin")
        if self._ghost is None:
            return
        self._ghost.root.visible = joint_pos is not None
        if joint_pos is None:
            return
        pose = None
        if base is not None and (message := self._fresh(topics.TWIN_POSE)):
            pose = np.concatenate([base[:3], conversions.pose_values(message.pose)[3:]])
        self._ghost.root.position = (0.0, ASIDE * self._scene.size * beside, 0.0)
        self._ghost.show(joint_pos, pose)
        if pose is not None and (push := self._fresh(topics.TWIN_BASE_GAP)):
            self._show_force(self._ghost, pose, push.wrench.force)

    def _show_force(self, ghost: RobotMeshes, pose: Floats, force: Any) -> None:
        """An arrow that ends above the twin's base, where the body does not hide it."""
        fraction = np.array(rotate(pose[3:].tolist(), [force.x, force.y, force.z])) / self._weight
        size = self._scene.size
        along = size * np.clip(ARROW * fraction, -1.0, 1.0)
        tip = pose[:3] + np.array([0.0, 0.0, 0.1 * size + max(along[2], 0.0)])
        points = np.array([[-along, np.zeros(3)]], dtype=np.float32)
        if self._arrow is None:
            self._arrow = self._server.scene.add_arrows(
                f"{ghost.root.name}/force",
                points,
                ARROW_COLOUR,
                shaft_radius=0.012 * size,
                head_radius=0.035 * size,
                head_length=0.06 * size,
            )
        self._arrow.position = tip
        self._arrow.points = points
        self._arrow.visible = bool(np.linalg.norm(along) > 0.06 * size)
