"""policy_node's work, done in robot_node's process: a command then never waits for DDS."""

import collections
from collections.abc import Callable

import rclpy

from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.nodes.policy_node import PolicyNode
from simreal_deploy.safety.guard import COAST_PERIODS
from simreal_deploy.servo.messages import PolicyCommand, PolicyRequest


class InlinePolicy:
    """To ROS it is the node policy_node, with that node's parameters and topics."""

    def __init__(self, ending: Ending, send: Callable[[PolicyCommand], None]) -> None:
        self._send = send
        self._answered: collections.deque[int] = collections.deque(maxlen=2 * COAST_PERIODS)
        self.node = rclpy.create_node("policy_node")
        self._program = PolicyNode(self.node, ending, self._pass_on)

    def serve(self, request: PolicyRequest) -> bool:
        """False if it is meant for a policy in another process."""
        return self._program.answer(request)

    def has_answered(self, stamp: int) -> bool:
        """Its commands are published too, for the recorder, and must not count twice."""
        return stamp in self._answered

    def _pass_on(self, answer: PolicyCommand) -> None:
        self._send(answer)
        self._answered.append(answer.stamp)
