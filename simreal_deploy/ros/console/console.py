"""Joins the terminal, the keys and the robot. Nothing in its loop waits for any of them."""

import math
import time

from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.console.display import ConsoleState, Display
from simreal_deploy.ros.console.keepalive import KEEPALIVE_TIMEOUT, Keepalive
from simreal_deploy.ros.console.terminal import ASK_STATUS, Terminal
from simreal_deploy.ros.console.writer import BackgroundWriter
from simreal_deploy.servo.messages import SWITCH
from simreal_deploy.teleop.keyboard import Keyboard
from simreal_deploy.teleop.keystrokes import PRESENT, Keystrokes
from simreal_deploy.teleop.presence import KEY_TIMEOUT
from simreal_deploy.teleop.velocity import STILL, ZEROS, Velocity, velocity

POLL = 0.04  # s; a key ends the wait at once
STEER_PERIOD = 0.1  # s
DRAW_PERIOD = 0.25  # s, unless a key or a log line comes first
ESTOP_TIMEOUT = 1.0  # s for which an unconfirmed estop delays leaving


class Console:
    """`attached`: the nodes are not ours, so their log comes over ROS and they outlive us."""

    def __init__(
        self, writer: BackgroundWriter, namespace: str, ending: Ending, *, attached: bool = False
    ) -> None:
        from simreal_deploy.ros.console.console_node import ConsoleNode

        self._writer = writer
        self._ending = ending
        self._leaving = "leave" if attached else "end the run"
        self._display = Display()
        self._keepalive = Keepalive()
        self._keystrokes = Keystrokes()
        self._keyboard = Keyboard()
        self._steered = self._drawn = self._watched = self._typed = -math.inf
        self._node = ConsoleNode(namespace, (lambda line: self.log([line])) if attached else None)
        self._terminal = Terminal(writer)

    def log(self, lines: list[str]) -> None:
        if lines:
            self._terminal.log([self._display.log_line(line) for line in lines])
            self._drawn = -math.inf

    def attend(self) -> None:
        """One turn of the loop, which takes up to POLL."""
        data = self._terminal.read(POLL)
        now = time.monotonic()
        robot = self._node.robot
        for key in self._keystrokes.feed(now, data):
            self._press(now, key)
        self._node.spin()
        if self._terminal.gone:
            self._ending.request()
        steerable = bool(robot.ranges) and robot.is_connected(now) and not self._ending
        self._keyboard.follow(list(robot.policies), robot.active, steerable=steerable)
        self._watch_terminal(now)
        if now - self._steered >= STEER_PERIOD and self._node.velocity:
            self._steered = now
            self._node.velocity.offer(self._velocity())
            if self._attended(now):
                self._node.show_presence()
        if now - self._drawn >= DRAW_PERIOD and self._terminal.held:
            self._drawn = now
            prompt = self._keyboard.prompt(now)
            stopping = self._node.stopping
            controls = ConsoleState(self._velocity(), prompt, stopping, self._leaving)
            self._terminal.show(self._display.status(now, robot, controls, *self._terminal.size()))

    def _velocity(self) -> Velocity:
        return velocity(self._keyboard.deflection, self._node.robot.ranges)

    def _attended(self, now: float) -> bool:
        return now - self._typed < KEY_TIMEOUT and self._terminal.held

    def _press(self, now: float, key: str) -> None:
        if key == PRESENT:
            self._keepalive.answer()
            return
        self._keepalive.hear_key(now)
        self._typed = now
        request = self._keyboard.press(now, key)
        node = self._node
        if request == "halt":
            if node.velocity:
                node.velocity.halt()
        elif request:
            node.robot.refusal = ""
            node.call(SWITCH + self._keyboard.choice if request == "switch" else request)
        self._steered = self._drawn = -math.inf

    def _watch_terminal(self, now: float) -> None:
        moving = self._keyboard.deflection != STILL
        held = self._terminal.held
        absent = (
            not held
            or self._keepalive.lost(now)
            or self._writer.blocked_for(now) > KEEPALIVE_TIMEOUT
        )
        frozen = now - self._watched > KEEPALIVE_TIMEOUT
        self._watched = now
        if moving and (absent or frozen):
            self._keyboard.zero()
            self.log(["warning: the terminal does not respond, so the keys' velocity is zero"])
        elif moving and self._node.robot.needs_operator and not self._attended(now):
            self._keyboard.zero()
            silence = f"no key for {KEY_TIMEOUT:g} s, so the keys' velocity is zero"
            self.log([f"warning: {silence}; hold Enter to keep a velocity"])
        elif held and self._keepalive.asks(now, moving=moving):
            self._writer.write(ASK_STATUS)

    def close(self) -> None:
        try:
            self._ending.request()
            deadline = time.monotonic() + ESTOP_TIMEOUT
            while (now := time.monotonic()) < deadline and (
                self._node.stopping or self._keepalive.expects(now)
            ):
                self.attend()
            for _ in range(ZEROS):
                if self._node.velocity:
                    self._node.velocity.offer(STILL)
            if self._node.stopping:
                self.log(["warning: no robot_node has confirmed the estop"])
        finally:
            self._terminal.close()
            self._node.close()
