"""Tells robot_node what has changed, for its topics and its log."""

import sys
import time

from simreal_deploy.common.link import Link
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.loop import ControlLoop

AWAITING_HOIST = "the robot halts, and balances until it is hoisted; or support it and call release"


class Announcer:
    def __init__(self, link: Link, loop: ControlLoop, health: Health) -> None:
        self._link = link
        self._guard = loop.guard
        self._interface = loop.interface
        self._health = health
        self.mode: Mode | None = None
        """The last that was announced."""
        self._in_control: str | None = None
        self._noted: set[str] = set()
        self._told: tuple[object, ...] = ()
        self.recorders: list[Link] = []
        self.pending: list[str] = []
        """Notes from a signal handler, which must not send."""

    def announce(self) -> None:
        """Any new mode, or new policy in control."""
        guard = self._guard
        name = guard.profile.name if guard.profile and guard.asks_policy else ""
        if name != self._in_control:
            self._in_control = name
            ranges = guard.profile.twist_range if guard.profile and name else None
            self._tell_recorders("policy/active", name)
            self._link.send(messages.InControl(name, ranges))
        if guard.mode is not self.mode:
            self.mode = guard.mode
            if self._interface.emulation and guard.mode is Mode.RUN:
                self._interface.emulation.start_mishaps()
            self._tell_recorders("mode", guard.mode.value)
            self._link.send(messages.ModeChange(guard.mode, guard.fault))
            if guard.fault:
                self._link.send(self._health.status())

    def _tell_recorders(self, topic: str, text: str) -> None:
        self.recorders = [link for link in self.recorders if not link.closed]
        for link in self.recorders:
            link.send(messages.Announced(topic, text, time.monotonic_ns()), droppable=True)

    def report(self) -> bool:
        """Send the status, if it is due. Tells whether it was."""
        while self.pending:
            self.note(self.pending.pop(0))
        if due := self._health.is_due:
            self._link.send(self._health.status(), droppable=True)
        return due

    def tell_of_stop(self, *, attended: bool) -> None:
        """Why the robot stops and, where a person is needed, what it waits for."""
        guard = self._guard
        if guard.mode is not Mode.STOPPING:
            self._told = ()
            return
        waits = guard.awaits_hoist and attended
        reason = guard.stopping_for
        if self._told != (waits, reason):
            self._told = (waits, reason)
            if reason:
                self.say(f"stopping for {reason}")
            if waits:
                self.say(AWAITING_HOIST)

    def note(self, text: str) -> None:
        """Say it once in a run."""
        if text not in self._noted:
            self._noted.add(text)
            self.say(text)

    def say(self, text: str) -> None:
        if self._link.closed:
            print(f"servo: {text}", file=sys.stderr)
        else:
            self._link.send(messages.Note(text))
