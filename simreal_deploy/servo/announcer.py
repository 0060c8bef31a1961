"""Tells robot_node what has changed, for its topics and its log, and the operator by alerts."""

import json
import sys
import time

from simreal_deploy.common.link import Link
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo import messages, news
from simreal_deploy.servo.alerter import Alerter
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.loop import ControlLoop

MAX_LATEST = 64  # announcements that a new recorder is told; most are profiles
AWAITING_HOIST = "the robot halts, and balances until it is hoisted; or support it and call release"


class Announcer:
    def __init__(self, link: Link, loop: ControlLoop, health: Health) -> None:
        self._link = link
        self._guard = loop.guard
        self._interface = loop.interface
        self._health = health
        self._alerter = Alerter(loop.guard.robot.file.guard)
        self.mode: Mode | None = None
        """The last that was announced."""
        self._in_control: str | None = None
        self._noted: set[str] = set()
        self._told: tuple[object, ...] = ()
        self._recorders: list[Link] = []
        self._latest: dict[tuple[str, int], news.Announced] = {}
        self.pending: list[str] = []
        """Notes from a signal handler, which must not send."""

    def announce(self) -> None:
        """Any new mode, or new policy in control."""
        guard = self._guard
        name = guard.profile.name if guard.profile and guard.asks_policy else ""
        if name != self._in_control:
            self._in_control = name
            ranges = guard.profile.twist_range if guard.profile and name else None
            self.tell_recorders(news.ACTIVE_POLICY, name)
            self._link.send(messages.InControl(name, ranges))
        if guard.mode is not self.mode:
            self.mode = guard.mode
            if self._interface.emulation and guard.mode is Mode.RUN:
                self._interface.emulation.start_mishaps()
            self.tell_recorders(news.MODE, guard.mode.value)
            self._link.send(messages.ModeChange(guard.mode, guard.fault))
            if guard.fault:
                self._send_status(droppable=False)
                self.tell_recorders(news.FAULT, str(guard.fault))

    def add_recorder(self, link: Link) -> None:
        """The black box is one too."""
        self._recorders.append(link)
        for message in self._latest.values():
            link.send(message)

    def tell_recorders(self, topic: str, text: str, token: int = 0) -> None:
        message = news.Announced(topic, text, time.monotonic_ns(), token, self._link.closed)
        self._latest.pop((topic, token), None)
        self._latest[topic, token] = message
        if len(self._latest) > MAX_LATEST:
            del self._latest[next(iter(self._latest))]
        self._recorders = [link for link in self._recorders if not link.closed]
        for link in self._recorders:
            link.send(message, droppable=True)

    def _send_status(self, *, droppable: bool) -> None:
        status = self._health.status()
        self._link.send(status, droppable=droppable)
        self._alerter.note_reports(status.reports)
        if self._recorders:
            self.tell_recorders(news.STATUS, json.dumps(status.reports))

    def report(self) -> bool:
        """Send the status, if it is due. Tells whether it was."""
        while self.pending:
            self.note(self.pending.pop(0))
        if due := self._health.is_due:
            self._send_status(droppable=True)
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
                self.tell_recorders(news.STOPPING_FOR, str(reason))
            if waits:
                self.say(AWAITING_HOIST)

    def refuse_button(self, device: str, service: str, reason: str) -> None:
        """A button gets no reply, so its refusal is an alert."""
        self.say(f"refused the {device}'s {service}: {reason}")
        self._alerter.note_refusal(reason)

    def refuse_switch(self, reason: str) -> None:
        """One that was due has been given up. The same may be given up at every tick."""
        if reason != self._health.refusal:
            self._alerter.note_refusal(reason)
        self._health.refusal = reason
        self.note(reason)

    def alert(self, slack: float) -> None:
        """Pass on any pulse that is due. Call it between ticks, with the s until the next."""
        self._alerter.note_fault(self._guard.fault or self._guard.stopping_for)
        if pulse := self._alerter.pulse(time.monotonic(), slack):
            self._interface.driver.indicate(pulse)
            self._link.send(pulse, droppable=True)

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
