"""Hears cmd_vel in the type that our own nodes do not publish: TwistStamped, or else Twist.

Fast DDS, and older releases of Cyclone, allow a topic one type in each participant. ROS makes a
participant for each context, so this type gets a context of its own. It is subscribed to only once
it has a publisher, since `ros2 topic echo` refuses a topic with two types.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions

from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.messages.polling import polled, waiting

LOOK_PERIOD = 0.2  # s between looks for a publisher
QUEUE_DEPTH = 1000
END_TIMEOUT = 1.0  # s


class _OtherTwist:
    def __init__(self, node: Any, *, stamped: bool) -> None:
        """`stamped` tells the type that `node` itself has on cmd_vel."""
        self._node = node
        kind = topics.cmd_vel(stamped=not stamped).kind
        self._topic = topics.Topic(node.resolve_topic_name("cmd_vel"), kind, foreign=True)
        self._own: Any = None
        self._subscription: Any = None

    def _publishers(self) -> list[Any]:
        wanted = f"geometry_msgs/msg/{self._topic.kind.__name__}"
        found = self._node.get_publishers_info_by_topic(self._topic.name)
        return [each for each in found if each.topic_type == wanted]

    def _open(self) -> None:
        context = rclpy.Context()
        rclpy.init(
            args=[],
            context=context,
            domain_id=self._node.context.get_domain_id(),
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self._own = rclpy.create_node(
            f"_{self._node.get_name()}_cmd_vel",  # the underscore hides it from `ros2 node list`
            context=context,
            namespace=self._node.get_namespace(),
            enable_rosout=False,
            start_parameter_services=False,
        )

    def close(self) -> None:
        if self._own:
            self._own.destroy_node()
            self._own.context.shutdown()
            self._own = self._subscription = None


class OtherTwistListener(_OtherTwist):
    """Calls back from a thread of its own. Call `look` every `LOOK_PERIOD`."""

    def __init__(self, node: Any, callback: Callable[[Any], None], *, stamped: bool) -> None:
        super().__init__(node, stamped=stamped)
        self._callback = callback
        self._open()  # now, as it keeps the interpreter's lock for as long as a policy's tick
        self._executor = SingleThreadedExecutor(context=self._own.context)
        self._thread = threading.Thread(target=self._executor.spin, name="cmd_vel", daemon=True)

    def look(self) -> None:
        if self._subscription or not self._publishers():
            return
        self._subscription = self._topic.subscribe(self._own, self._callback)
        self._executor.add_node(self._own)
        self._thread.start()
        stamped = self._topic.kind is TwistStamped
        self._node.get_logger().info(
            f"{self._topic.name} is now read as {self._topic.kind.__name__} too; for tools that "
            f"want one type on a topic, set stamped_cmd_vel to {str(stamped).lower()}"
        )

    def close(self) -> None:
        self._executor.shutdown(timeout_sec=END_TIMEOUT)
        if self._subscription:
            self._thread.join(END_TIMEOUT)
        super().close()


class OtherTwistQueue(_OtherTwist):
    """For the recorder, whose bag has one type on a topic."""

    def take(self) -> Iterator[tuple[bytes, Mapping[str, Any]]]:
        """As `waiting`, serialized in the node's own type. A Twist is stamped as it was sent."""
        if not self._subscription:
            if not self._publishers():
                return
            self._open()
            self._node.context.on_shutdown(self.close)
            self._subscription = polled(
                self._own, self._topic, QUEUE_DEPTH, reliable=False, raw=False
            )
        for message, info in waiting(self._subscription):
            if isinstance(message, Twist):
                converted = TwistStamped(twist=message)
                stamp = converted.header.stamp
                stamp.sec, stamp.nanosec = divmod(info["source_timestamp"], NANOSECONDS)
            else:
                converted = message.twist
            yield serialize_message(converted), info
