"""policy_node's loop and bridge, as threads of robot_node's process."""

import threading
from collections.abc import Callable

import rclpy

from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.nodes.policy_bridge import PolicyBridge
from simreal_deploy.ros.policy import messages
from simreal_deploy.ros.policy.loop import PolicyLoop

END_TIMEOUT = 1.0  # s


class InlinePolicy:
    """To ROS it is the node policy_node, with that node's parameters and topics."""

    def __init__(self, ending: Ending, fail: Callable[[Exception], None]) -> None:
        """`fail` is given any error of its threads."""
        self.node = rclpy.create_node("policy_node")
        to_loop, self._to_bridge = map(Link, Link.ends())
        self._bridge = PolicyBridge(self.node, ending, to_loop)
        given = self._to_bridge.expect(messages.Options, END_TIMEOUT, "the bridge")
        self._loop = PolicyLoop(self._to_bridge, given)
        self._bridge.connect(to_loop.expect(messages.Description, END_TIMEOUT, "the policy"))
        self._fail = fail
        self._ended = False
        self._threads = [
            threading.Thread(target=self._guarded, args=[job], daemon=True)
            for job in (self._attend, self._bridge.work)
        ]
        for thread in self._threads:
            thread.start()

    def _guarded(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:
            self._fail(error)

    def _attend(self) -> None:
        while not self._ended:
            self._loop.attend()

    def close(self) -> None:
        self._ended = True
        self._to_bridge.send(messages.End())
        self._to_bridge.drain(END_TIMEOUT)
        for thread in self._threads:
            thread.join(END_TIMEOUT)
        self._bridge.close()
