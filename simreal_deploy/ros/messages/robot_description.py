"""Publishes robot_description unless another node does, and watches for robot_state_publisher."""

import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future
from threading import Thread
from typing import TYPE_CHECKING, Any

from std_msgs.msg import String

from simreal_deploy.common.errors import InputError
from simreal_deploy.ros.messages import topics
from simreal_deploy.servo.messages import Hello

if TYPE_CHECKING:
    from simreal_deploy.ros.messages.tf_publisher import TfPublisher

DISCOVERY_TIME = 2.0  # s for the user's own publisher to appear: some nodes keep the first URDF
_UNNAMED = "_NODE_NAME_UNKNOWN_"  # an endpoint may be discovered before its node


def _nodes(endpoints: Iterable[Any]) -> set[str]:
    return {
        f"{each.node_namespace.rstrip('/')}/{each.node_name}"
        for each in endpoints
        if each.node_name != _UNNAMED
    }


class RobotDescription:
    """Our URDF is made when it is first wanted, by a child process, which delays no heartbeat."""

    def __init__(self, node: Any, hello: Hello, tf: "TfPublisher | None") -> None:
        self._node = node
        self._hello = hello
        self._tf = tf
        self._name = node.resolve_topic_name(topics.ROBOT_DESCRIPTION.name)
        self._joint_states = node.resolve_topic_name(topics.JOINT_STATES.name)
        self._tf_static = f"{node.resolve_topic_name(topics.TF.name)}_static"
        self._begin = time.monotonic() + DISCOVERY_TIME
        self._publisher: Any = None
        self._subscription: Any = None
        self._made: Future[subprocess.CompletedProcess[bytes]] | None = None
        self._ours: str | None = None
        """Empty if it cannot be made."""
        self._theirs: str | None = None
        self._sent = False
        self._arrangement: tuple[str, str | None, bool] = ("", None, False)

    def look(self) -> None:
        """Call it before joint_states goes to a new subscriber, or a frame may have two sources."""
        node = self._node
        describers = _nodes(node.get_publishers_info_by_topic(self._name))
        describers.discard(node.get_fully_qualified_name())
        if describers:
            self._take_theirs(min(describers))
        elif time.monotonic() > self._begin:
            self._offer_ours()
        if self._tf:
            self._share_tf(self._tf, describers)

    def _take_theirs(self, describer: str) -> None:
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
            self._publisher = None
        if not self._subscription:
            self._node.get_logger().info(f"{self._name} is left to {describer}")
            self._subscription = topics.ROBOT_DESCRIPTION.subscribe(self._node, self._on_theirs)

    def _on_theirs(self, message: Any) -> None:
        self._theirs = message.data

    def _offer_ours(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._theirs = None
        if not self._publisher:
            self._publisher = topics.ROBOT_DESCRIPTION.publisher(self._node)
            self._sent = False
        if not self._sent and self._publisher.get_subscription_count() and (text := self._own()):
            self._publisher.publish(String(data=text))
            self._sent = True

    def _own(self) -> str | None:
        """None until it has been made."""
        if self._made is None:
            self._made = Future()
            Thread(target=self._make, args=[self._made], name="urdf", daemon=True).start()
        elif self._ours is None and self._made.done():
            if not (error := self._made.exception()) and (done := self._made.result()).returncode:
                error = InputError(done.stderr.decode(errors="replace").strip())
            self._ours = "" if error else self._made.result().stdout.decode()
            if error:
                self._node.get_logger().warning(f"no {self._name}: {error}")
        return self._ours

    def _make(self, result: "Future[subprocess.CompletedProcess[bytes]]") -> None:
        program = ["nice", sys.executable, "-m", "simreal_deploy.robot.urdf_writer"]
        try:
            command = [*program, *self._hello.robot_files]
            done = subprocess.run(command, capture_output=True, check=False, start_new_session=True)
            result.set_result(done)
        except OSError as error:
            result.set_exception(error)

    def _share_tf(self, tf: "TfPublisher", describers: set[str]) -> None:
        """A robot_state_publisher, by any name, publishes tf_static and has one of our topics."""
        node = self._node
        owners = _nodes(node.get_publishers_info_by_topic(self._tf_static))
        arrangement: tuple[str, str | None, bool] = ("", None, False)
        if owners:
            readers = _nodes(node.get_subscriptions_info_by_topic(self._joint_states))
            if owners := owners & (describers | readers):
                only_ours = owners <= readers and node.count_publishers(self._joint_states) == 1
                arrangement = min(owners), self._theirs if describers else self._own(), only_ours
        if arrangement == self._arrangement:
            return
        self._arrangement = owner, urdf, only_ours = arrangement
        if owner and urdf is None:
            tf.pause()
            return
        try:
            notes = tf.leave_to(urdf or "", self._hello.joint_names if only_ours else None)
        except InputError as error:
            tf.leave_to("", None)
            node.get_logger().warning(f"{self._name} is ignored: {error}")
            return
        node.get_logger().info(f"the links' TF comes from {owner if urdf else 'robot_node'}")
        for note in notes:
            node.get_logger().warning(note)
