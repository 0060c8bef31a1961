"""Joins the terminal, the keys and the robot. Nothing in its loop waits for any of them."""

import math
import time

from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.console.display import ConsoleState, Display
from simreal_deploy.ros.console.outlet import Outlet
from simreal_deploy.ros.console.presence import PRESENCE_TIMEOUT, Presence
from simreal_deploy.ros.console.terminal import ASK_STATUS, Terminal
from simreal_deploy.servo.messages import SWITCH
from simreal_deploy.teleop.keyboard import Keyboard
from simreal_deploy.teleop.keystrokes import PRESENT, STOP_KEY, Keystrokes
from simreal_deploy.teleop.velocity import STILL, ZEROS, Velocity, velocity

POLL = 0.04  # s; a key ends the wait at once
STEER_PERIOD = 0.1  # s
DRAW_PERIOD = 0.25  # s, unless a key or a log line comes first
ESTOP_TIMEOUT = 1.0  # s for which an unconfirmed estop delays leaving


class Console:
    """`attached`: the nodes are not ours, so their log comes over ROS and they outlive us."""

    def __init__(
        self, outlet: Outlet, namespace: str, ending: Ending, *, attached: bool = False
    ) -> None:
        from simreal_deploy.ros.console.station import Station

        self._outlet = outlet
        self._ending = ending
        self._leaving = "leave" if attached else "end the run"
        self._display = Display()
        self._presence = Presence()
        self._keystrokes = Keystrokes()
        self._keyboard = Keyboard()
        self._steered = self._drawn = self._watched = -math.inf
        self._station = Station(namespace, (lambda line: self.log([line])) if attached else None)
        self._terminal = Terminal(outlet)

    def log(self, lines: list[str]) -> None:
        if lines:
            self._terminal.log([self._display.log_line(line) for line in lines])
            self._drawn = -math.inf

    def attend(self) -> None:
        """One turn of the loop, which takes up to POLL."""
        data = self._terminal.read(POLL)
        now = time.monotonic()
        picture = self._station.picture
        for key in self._keystrokes.feed(now, data):
            self._press(now, key)
        self._station.spin()
        if self._terminal.gone:
            self._ending.request()
        steerable = bool(picture.ranges) and picture.in_touch(now) and not self._ending
        self._keyboard.follow(list(picture.policies), picture.active, steerable=steerable)
        self._watch_terminal(now)
        if now - self._steered >= STEER_PERIOD and self._station.velocity:
            self._steered = now
            self._station.velocity.offer(self._velocity())
        if now - self._drawn >= DRAW_PERIOD and self._terminal.held:
            self._drawn = now
            prompt = self._keyboard.prompt(now)
            stopping = self._station.stopping
            controls = ConsoleState(self._velocity(), prompt, stopping, self._leaving)
            self._terminal.show(
                self._display.status(now, picture, controls, *self._terminal.size())
            )

    def _velocity(self) -> Velocity:
        return velocity(self._keyboard.deflection, self._station.picture.ranges)

    def _press(self, now: float, key: str) -> None:
        if key == PRESENT:
            self._presence.answer()
            return
        self._presence.hear_key(now)
        if self._ending and key != STOP_KEY:
            return
        request = self._keyboard.press(now, key)
        station = self._station
        if request == "halt":
            if station.velocity:
                station.velocity.halt()
        elif request:
            station.picture.refusal = ""
            station.call(SWITCH + self._keyboard.choice if request == "switch" else request)
        self._steered = self._drawn = -math.inf

    def _watch_terminal(self, now: float) -> None:
        moving = self._keyboard.deflection != STILL
        held = self._terminal.held
        absent = (
            not held or self._presence.lost(now) or self._outlet.blocked_for(now) > PRESENCE_TIMEOUT
        )
        frozen = now - self._watched > PRESENCE_TIMEOUT
        self._watched = now
        if moving and (absent or frozen):
            self._keyboard.zero()
            self.log(["warning: the terminal does not respond, so the keys' velocity is zero"])
        elif held and self._presence.asks(now, moving=moving):
            self._outlet.write(ASK_STATUS)

    def close(self) -> None:
        try:
            self._ending.request()
            deadline = time.monotonic() + ESTOP_TIMEOUT
            while (now := time.monotonic()) < deadline and (
                self._station.stopping or self._presence.expects(now)
            ):
                self.attend()
            for _ in range(ZEROS):
                if self._station.velocity:
                    self._station.velocity.offer(STILL)
            if self._station.stopping:
                self.log(["warning: no robot_node has confirmed the estop"])
        finally:
            self._terminal.close()
            self._station.close()
