"""The gamepad and the remote's sticks, inside robot_node: no other process is on the stop path."""

import time
from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import JoyFeedback
from std_msgs.msg import String

from simreal_deploy.drivers.alerts import Pulse
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.messages.velocity_publisher import VelocityPublisher
from simreal_deploy.servo.messages import OK, WARN, Report, Request, Sticks
from simreal_deploy.teleop.joy import LOST_AFTER, Joy
from simreal_deploy.teleop.layouts import OFF
from simreal_deploy.teleop.presence import PRESENCE_PERIOD
from simreal_deploy.teleop.velocity import STILL, Ranges, velocity

QUEUE_DEPTH = 100  # a moving stick sends a message a millisecond, which must not push out a press
LOG_PERIOD = 1.0  # s


class Gamepad:
    """robot_node's main thread sets `ranges`, and calls `take_remote` and `rumble`."""

    def __init__(
        self, node: Any, choice: str, send: Callable[[Request], None], *, stamped: bool, frame: str
    ) -> None:
        self._log = node.get_logger()
        self._send = send
        self._joy = Joy(choice, self._tell)
        self._publisher = VelocityPublisher(node, frame, stamped=stamped)
        self.ranges: Ranges = None
        """Of the policy in control."""
        self._remote = Sticks(None)
        self._remote_heard = 0.0
        self._remote_state = ""
        self._presence = topics.PRESENCE.publisher(node)
        self._presence_due = 0.0
        self._feedback: Any = None
        if choice != OFF:
            self._feedback = topics.RUMBLE.publisher(node)
            topics.JOY.subscribe(node, self._on_joy, depth=QUEUE_DEPTH)

    def _tell(self, text: str) -> None:
        # Two pads on one topic would have a line for each message.
        self._log.warning(text, throttle_duration_sec=LOG_PERIOD)

    def _on_joy(self, message: Any) -> None:
        if request := self._joy.take(time.monotonic(), message.axes, message.buttons):
            self._send(Request(0, request, "gamepad"))

    def take_remote(self, sticks: Sticks) -> None:
        self._remote_heard = time.monotonic()
        self._remote = sticks

    def rumble(self, pulse: Pulse) -> None:
        """ROS's joy nodes take only id 0, and rumble for 1 s or until the next message."""
        if self._feedback:
            kind = JoyFeedback.TYPE_RUMBLE
            self._feedback.publish(JoyFeedback(type=kind, id=0, intensity=float(pulse.on)))

    def steer(self) -> None:
        """Call it steadily. While both are pushed, the gamepad's sticks win."""
        now = time.monotonic()
        if self._joy.goes_missing(now):
            self._lose("gamepad")
        remote = self._remote.deflection if now - self._remote_heard < LOST_AFTER else None
        if remote is not None:
            self._remote_state = "connected"
        elif self._remote_state == "connected":
            self._remote_state = "lost"
            self._lose("remote")
        deflection = self._joy.deflection if self._joy.deflection != STILL else remote or STILL
        self._publisher.offer(velocity(deflection, self.ranges))
        if now >= self._presence_due:
            self._presence_due = now + PRESENCE_PERIOD
            for name, there in (("gamepad", self._joy.connected), ("remote", remote is not None)):
                if there:
                    self._presence.publish(String(data=name))

    def _lose(self, what: str) -> None:
        self._publisher.halt()
        self._log.warning(f"the {what} is lost, and its stop button with it; the velocity is zero")

    def reports(self) -> list[Report]:
        found = [
            Report("gamepad", WARN if self._joy.problem else OK, self._joy.state, {}),
            Report("remote", WARN if self._remote_state == "lost" else OK, self._remote_state, {}),
        ]
        return [report for report in found if report.text]
