"""All that a page can do to the robot passes through here, whatever the page shows."""

import math
import time
from collections.abc import Collection
from typing import Any

from std_srvs.srv import Trigger

from simreal_deploy.ros.messages.velocity_publisher import VelocityPublisher
from simreal_deploy.ros.view import readouts
from simreal_deploy.ros.view.channel import Order, Status
from simreal_deploy.ros.view.feed import SILENCE, Feed
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo.messages import GANTRY, SERVICES, SWITCH

STOPS = ("stop", "estop")
REPLY_TIMEOUT = 3.0  # s for an answer
SETTLING = 1.5  # s after the page's velocity, in which the policy may still report its ramp down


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
        self._settled = -math.inf

    @property
    def lock(self) -> str:
        """Why the page can only watch and stop; empty if it can do all."""
        if self._feed.kind == "hardware":
            return "on hardware this page can only watch and stop"
        if not (self._feed.kind and self._feed.live):
            return "until the robot is heard, this page can only stop it"
        return ""

    @property
    def _ranges(self) -> list[tuple[float, float]] | None:
        """Of the policy in control, while it takes a velocity."""
        profile = self._feed.profiles.get(self._feed.active)
        if self._feed.mode != Mode.RUN.value or profile is None:
            return None
        return profile.twist_range if len(profile.twist_range or ()) == len(self.twist) else None

    @property
    def twist_range(self) -> list[tuple[float, float]] | None:
        """None unless the page may steer now."""
        return None if self.lock else self._ranges

    @property
    def in_force(self) -> list[float]:
        """The page's own velocity, or else that of any source, before `--first-run` scales it."""
        if self._steerer or not self._ranges:
            return list(self.twist)
        reported = self._feed.command(self._settled) or self.twist
        return [value / self._feed.first_run for value in reported]

    def status(self) -> Status:
        feed = self._feed
        silence = feed.silence if feed.silence > SILENCE else 0.0
        mode, style = readouts.banner(feed.mode, feed.active, silence)
        return Status(mode, style, self.answer, self.in_force, self._ranges, bool(self.twist_range))

    def obey(self, page: int, order: Order) -> None:
        if order.action == "steer":
            self.steer(page, order.axis, order.value)
        elif order.action == "zero":
            self.halt()
        else:
            self.request(order.action)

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
        """The other axes keep what the page shows for them."""
        if not (ranges := self.twist_range) or not math.isfinite(value):
            return
        wanted = self.in_force
        wanted[axis] = value
        self.twist = [
            float(min(max(each, low), high)) if each else 0.0
            for each, (low, high) in zip(wanted, ranges, strict=True)
        ]
        self._steerer = page, self._feed.active
        if not any(self.twist):
            self.halt()

    def halt(self) -> None:
        """Zero the command, even one that `--command` gave."""
        self.release()
        if not self.lock:
            self._velocity.halt()
            self._settled = time.monotonic() + SETTLING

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
            self._settled = time.monotonic() + SETTLING
            page, policy = self._steerer
            same = page in pages and policy == self._feed.active
            if not (same and self.twist_range):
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
