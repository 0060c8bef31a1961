"""Deals with all that is sent to the servo process."""

import math
import socket

import numpy as np

from simreal_deploy.common.link import Link
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.robot.command import GoalCommand, MotorCommand
from simreal_deploy.safety.modes import Mode, Refusal
from simreal_deploy.servo import messages, news
from simreal_deploy.servo.announcer import Announcer
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.peers import Peers
from simreal_deploy.servo.routes import Routes
from simreal_deploy.teleop.pad import HELD, HOLD_TIME, PRESSED

CATCH_UP = 0.25  # s for robot_node to pass on all that it had been holding


class Inbox:
    def __init__(
        self,
        loop: ControlLoop,
        routes: Routes,
        listener: socket.socket | None,
        health: Health,
        announcer: Announcer,
        greeting: tuple[messages.Hello, int],
    ) -> None:
        """`greeting` describes the robot, and has the descriptor of the ring of frames."""
        self._loop = loop
        self._requests = loop.requests
        self._routes = routes
        self._peers = Peers(routes.node, listener)
        self._health = health
        self._announcer = announcer
        self._greeting = greeting
        self.heartbeat = messages.Heartbeat(ready=False)
        """robot_node's last."""
        self.node_heard = 0.0
        """s of the loop's time."""
        self._overtaken_until = -math.inf
        """Until then, a request through robot_node may be older than a stop that came directly."""
        self.operated = False
        """An operator's request has been carried out."""

    def greet(self, link: Link) -> None:
        hello, ring = self._greeting
        link.send(hello, descriptor=ring)

    def listen(self, timeout: float = 0.0) -> None:
        """Take in all that has been sent, waiting up to `timeout` for the first of it."""
        if not (links := self._peers.ready(timeout)):
            return
        loop = self._loop
        for sender, message in self._peers.receive(links):
            if sender is self._routes.node:
                self.node_heard = loop.now
                self._overtaken_until = min(self._overtaken_until, loop.now + CATCH_UP)
            if isinstance(message, messages.PolicyCommand):
                profile = loop.guard.profile
                if profile and sender is self._routes.link_of(profile.token):
                    command = MotorCommand(np.frombuffer(message.command).reshape(5, -1))
                    if message.goals:
                        command = GoalCommand(command.data, np.frombuffer(message.goals))
                    loop.submit(message.stamp, command)
                    if timeout and loop.exchange.unanswered is None:
                        return  # the answer that was waited for goes out first
            elif isinstance(message, messages.Heartbeat):
                self.heartbeat = message
                loop.interface.estimating |= message.estimate
            elif isinstance(message, messages.Alive):
                self._requests.roster.hear(message.token)
            elif isinstance(message, messages.Request):
                self.serve(message, sender)
            elif isinstance(message, messages.PressRemote) and loop.interface.emulation:
                loop.interface.emulation.press(message.remote)
            elif isinstance(message, messages.PolicyProfile):
                self._introduce(sender, message)
            elif isinstance(message, messages.WantFrames):
                self.greet(sender)
                self._announcer.add_recorder(sender)
            elif isinstance(message, messages.WantScene):
                ring = loop.interface.share_snapshots()
                config = None if ring is None else loop.interface.config
                sender.send(messages.Scene(config), descriptor=ring)
            elif isinstance(message, news.WantNews):
                self._announcer.add_recorder(sender)

    def refuse_all(self, reason: str) -> None:
        for sender, message in self._peers.receive(self._peers.ready()):
            if isinstance(message, messages.Request):
                sender.send(messages.ServiceReply(message.number, False, reason))

    def _introduce(self, sender: Link, message: messages.PolicyProfile) -> None:
        if not self._routes.introduce(message.token, sender):
            return
        try:
            needs = self._requests.introduce(message.profile).needs
        except Refusal as refusal:
            self._announcer.note(str(refusal))
            return
        self._announcer.tell_recorders(news.PROFILE, message.profile, message.token)
        may_read = not (message.reads_only_needs and ESTIMATED.isdisjoint(needs))
        self._loop.interface.estimating |= may_read

    def serve(self, request: messages.Request, sender: Link | None = None) -> None:
        """A button gets no reply."""
        service = request.service
        relayed = sender is self._routes.node
        repeated = service == "stop" and self._loop.guard.mode is Mode.STOPPING
        if service in messages.STOPS and not (relayed or repeated):
            self._overtaken_until = math.inf
        try:
            harmless = service in messages.STOPS + messages.GANTRY
            if relayed and not harmless and self._loop.now < self._overtaken_until:
                raise Refusal("a stop has overtaken it; try again")
            if service.startswith((PRESSED, HELD)) and not (service := self._switch_for(service)):
                return
            self._requests.carry_out(service, self._loop.now, request.button)
        except Refusal as refusal:
            self._health.refusal = f"{service}: {refusal}"
            if sender and not request.button:
                sender.send(messages.ServiceReply(request.number, False, str(refusal)))
            else:
                self._announcer.refuse_button(request.button, service, str(refusal))
            return
        self.operated = True
        self._health.refusal = ""
        self._announcer.announce()
        if sender and not request.button:
            text = f"in {self._loop.guard.mode.value}"
            if pending := self._requests.pending:
                text += f"; {pending} takes over once the robot stands still"
            sender.send(messages.ServiceReply(request.number, True, text))

    def _switch_for(self, gesture: str) -> str:
        """The service that a chord asks for, if any. A walker's is pressed; any other's is held."""
        chord = gesture.partition("/")[2]
        profile = self._requests.roster.bound_to(chord)
        if profile is None:
            return ""
        held = gesture.startswith(HELD)
        if held == (profile.twist_range is None):
            return messages.SWITCH + profile.name
        if not held:
            self._announcer.say(
                f"hold {chord.upper()} for {HOLD_TIME:g} s to switch to {profile.name}"
            )
        return ""
