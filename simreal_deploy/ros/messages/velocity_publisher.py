"""An operator's velocity on cmd_vel."""

from typing import Any

from simreal_deploy.ros.messages import topics
from simreal_deploy.teleop.velocity import Turn, Velocity


class VelocityPublisher:
    def __init__(self, node: Any, frame: str, *, stamped: bool) -> None:
        self._node = node
        self._frame = frame
        self._stamped = stamped
        self._topic = topics.cmd_vel(stamped=stamped)
        self._turn = Turn()
        self._publisher = self._topic.publisher(node)

    def halt(self) -> None:
        """The next offers end any command, also one from `--command`."""
        self._turn.halt()

    def offer(self, wanted: Velocity) -> None:
        """Silent while at rest, so that another source can steer."""
        if (velocity := self._turn.next(wanted)) is None:
            return
        twist = message = self._topic.kind()
        if self._stamped:
            twist = message.twist
            message.header.frame_id = self._frame
            message.header.stamp = self._node.get_clock().now().to_msg()
        twist.linear.x, twist.linear.y, twist.angular.z = map(float, velocity)
        self._publisher.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
