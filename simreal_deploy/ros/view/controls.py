"""All that a page can do to the robot passes through here, whatever the page shows."""

import math
import time
from collections.abc import Collection
from typing import Any

from std_srvs.srv import Trigger

from simreal_deploy.ros.messages.velocity_publisher import VelocityPublisher
from simreal_deploy.ros.view.feed import Feed
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo.messages import GANTRY, SERVICES, SWITCH

STOPS = ("stop", "estop")
REPLY_TIMEOUT = 3.0  # s for an answer


class Controls:
    def __init__(self, node: Any, feed: Feed, frame: str, *, stamped: bool) -> None:
        self._node = node
        self._feed = feed
        self._velocity = VelocityPublisher(node, frame, stamped=stamped)
        self._clients = {name: node.create_client(Trigger, name) for name in SERVICES + GANTRY}
        self._pending: list[tuple[str, Any, float]] = []
        self.answer = True, ""
        """Whether the last request was carried out, and in words."""
        self.twist = [0.0, 0.0, 0.0]
        self._steerer: tuple[int, str] | None = None  # the page, and the policy that it steers
        self._latest = ""

    @property
    def lock(self) -> str:
        """Why the page can only watch and stop; empty if it can do all."""
        if self._feed.kind == "hardware":
            return "on hardware this page can only watch and stop"
        if not (self._feed.kind and self._feed.live):
            return "until the robot is heard, this page can only stop it"
        return ""

    @property
    def twist_range(self) -> list[tuple[float, float]] | None:
        """None unless the page may steer now."""
        profile = self._feed.profiles.get(self._feed.active)
        if self.lock or self._feed.mode != Mode.RUN.value or profile is None:
            return None
        return profile.twist_range if len(profile.twist_range or ()) == len(self.twist) else None

    def request(self, service: str) -> None:
        self._latest = service
        if service in STOPS:
            self.release()
        elif self.lock:
            self.answer = False, f"{service} refused: {self.lock}"
            return
        client = self._clients.get(service)
        if client is None or not client.service_is_ready():
            self.answer = False, f"{service} was not sent: robot_node cannot be reached"
            return
        self._pending.append((service, client.call_async(Trigger.Request()), time.monotonic()))

    def steer(self, page: int, axis: int, value: float) -> None:
        if (ranges := self.twist_range) and math.isfinite(value):
            low, high = ranges[axis]
            self.twist[axis] = float(min(max(value, low), high))
            self._steerer = page, self._feed.active

    def halt(self) -> None:
        """Zero the command, even one that `--command` gave."""
        self.release()
        if not self.lock:
            self._velocity.halt()

    def release(self) -> None:
        self.twist = [0.0, 0.0, 0.0]
        self._steerer = None

    def tick(self, pages: Collection[int]) -> None:
        """`pages` are those that are open."""
        for name in self._feed.profiles:
            if SWITCH + name not in self._clients:
                self._clients[SWITCH + name] = self._node.create_client(Trigger, SWITCH + name)
        self._pending = [each for each in self._pending if not self._settle(*each)]
        if self._steerer:
            page, policy = self._steerer
            same = page in pages and policy == self._feed.active
            if not (same and self.twist_range and any(self.twist)):
                self.release()
        if self._feed.kind != "hardware":
            vx, vy, wz = self.twist
            self._velocity.offer((vx, vy, wz))

    def _settle(self, service: str, reply: Any, sent: float) -> bool:
        if reply.done():
            done = reply.result().success
            text = reply.result().message
            if not done:
                self.answer = False, f"{service} refused: {text}"
            elif service == self._latest:  # or it would hide the refusal of a later one
                self.answer = True, f"{service}: done"
        elif time.monotonic() - sent > REPLY_TIMEOUT:
            self._clients[service].remove_pending_request(reply)
            self.answer = False, f"{service}: no answer from robot_node"
        else:
            return False
        return True
