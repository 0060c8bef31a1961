"""Runs the control loop by the clock. It never waits for ROS, a disk or a log."""

import contextlib
import math
import socket
import sys
import time

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, Exit, one_line
from simreal_deploy.common.link import Link, hold
from simreal_deploy.common.real_time import collect_garbage
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.servo import messages
from simreal_deploy.servo.frames import SAMPLE_PERIOD, FrameWriter, Mark
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.messages import Interest
from simreal_deploy.servo.pacer import Pacer
from simreal_deploy.servo.parking import park
from simreal_deploy.servo.peers import Peers
from simreal_deploy.servo.remote_control import RemoteControl
from simreal_deploy.servo.routes import Routes
from simreal_deploy.servo.simulated_operator import SimulatedOperator
from simreal_deploy.servo.takeover.standby import BEATS, Standby, servo_timeout
from simreal_deploy.teleop.pad import HELD, HOLD_TIME, PRESSED

NODE_TIMEOUT = 0.5  # s without a word from robot_node, through which stop and estop come
RELAY_TIMEOUT = 0.08  # s of that, after which a policy's silence on its topics is robot_node's
LINK_TIMEOUT = 3.0  # s before we say that the robot has sent nothing
START_TIMEOUT = 5.0  # s after the ramp before we say why an automatic start has not happened
GIVE_UP = 30.0  # s after which a timed run that has not started ends
LOCKSTEP_TIMEOUT = 5.0  # s of wall time that lockstep waits for an answer
ASK_AGAIN = 0.25  # s of wall time after which lockstep repeats its question
FAULT_LINGER = 0.3  # s of a fault that are still recorded, when it ends the run
HOIST_TIMEOUT = 60.0  # s that a biped waits after SIGTERM; systemd kills at 90
WRITE_TIME = 0.0003  # s before a tick, from which an answer waits for it
ANSWER_WAIT = 0.001  # s for which a tick's write waits for a policy that answers so soon
SHUTDOWN_REPEATS = 5  # times that the last command is sent, since a packet may be lost
AWAITING_HOIST = "the robot halts, and balances until it is hoisted; or support it and call release"


class Servo:
    def __init__(
        self,
        setup: messages.Setup,
        interface: RobotInterface,
        link: Link,
        ending: Ending,
        standby: Standby | None = None,
        listener: socket.socket | None = None,
    ) -> None:
        self.setup = setup
        self.interface = interface
        self.link = link
        """To robot_node."""
        self._peers = Peers(link, listener)
        self._routes = Routes(link)
        self._frames = FrameWriter(len(interface.robot.joint_names))
        self._sampled = -SAMPLE_PERIOD
        self._node = messages.Heartbeat(ready=False)
        self._stop_lock: socket.socket | None = None
        self.notes: list[str] = []
        """Warnings that the next tick sends."""
        self._unestimated = interface.estimate_is_optional
        interface.estimating = not self._unestimated
        self.driver = driver = interface.driver
        self._standby = standby
        self._beaten = -math.inf
        self._parting: MotorCommand | None = None  # for the motors, once the loop has ended
        self._ticked = 0.0
        self._stall = servo_timeout(driver)
        self.loop = ControlLoop(interface, self._ask, setup.first_run)
        self.guard = self.loop.guard
        self.state = self.loop.state
        self.exchange = self.loop.exchange
        self._requests = self.loop.requests
        self.pacer = Pacer(
            driver.period, simulated=bool(interface.simulator), lockstep=setup.lockstep
        )
        self._health = Health(self.loop, self.pacer, link, self._routes, lockstep=setup.lockstep)
        self._remote = RemoteControl(link, lambda request: self._serve(link, request))
        self._announced: Mode | None = None
        self._in_control: str | None = None
        self._noted: set[str] = set()
        self._autostart = setup.autostart
        shortcut = bool(interface.simulator)
        self._operator = SimulatedOperator(self.loop, shortcut=shortcut and setup.autostart)
        # An emulator that a person has started is ended by that person too, as a robot is.
        self._unattended = shortcut or (bool(interface.emulation) and setup.autostart)
        self._release_at = math.inf
        self._over = False  # a timed run has come to its end
        self._told: tuple[object, ...] = ()
        self._heard = 0.0
        self._run_time = 0.0
        self._end = math.inf
        self.ending = ending

    def greet(self, link: Link) -> None:
        """Describe the robot, and hand over the ring of frames."""
        interface = self.interface
        robot = interface.robot
        hello = messages.Hello(
            joint_names=robot.joint_names,
            signals=sorted(interface.signals),
            period=self.driver.period,
            simulated=bool(interface.simulator),
            base_frame=robot.source.model.body(robot.root_body).name or "base_link",
            emulated=bool(interface.emulation),
            reads=interface.topics,
            gantry=bool(interface.stage) and robot.floating,
            late_estimate=interface.estimate_is_optional,
            lockstep=self.setup.lockstep,
            robot_files=(str(robot.path.absolute()), str(robot.source.path.absolute())),
        )
        link.send(hello, descriptor=self._frames.descriptor)

    def run(self) -> messages.Ended:
        """However it ends, the motors are left in the safe state."""
        guard = self.guard
        self.pacer.restart()
        self._health.reported = self.pacer.start
        try:
            while not (guard.at_rest and self.pacer.now >= self._end):
                self.tick()
                if self.driver.writes_at_once:
                    self.pass_on_answer()
                collect_garbage()
                self.pacer.advance(wait=not (self.setup.lockstep and guard.driving))
        except BaseException as error:
            guard.trip(Fault(Cause.DRIVER, f"{type(error).__name__}: {one_line(error)}"))
            raise
        finally:
            self._parting = self.interface.for_motors(guard.parting_command())
            with contextlib.suppress(Exception):
                park(self.driver, self._parting, self._while_parking)
            for _ in range(SHUTDOWN_REPEATS):
                with contextlib.suppress(Exception):
                    self.driver.write(self._parting)
                with contextlib.suppress(DriverError):
                    self._beat(math.inf)
                time.sleep(self.driver.period)
            self._announce()
            self.link.send(self._health.status())
        if guard.fault:
            return messages.Ended(Exit.FAULT, f"ended in fault, {guard.fault}")
        return messages.Ended(
            Exit.DONE, f"ended in passive, after {self._run_time:.1f} s of policy"
        )

    def _while_parking(self, state: RobotState, command: MotorCommand) -> None:
        """Keep up the beats, the heat model and the reports. No request is served any more."""
        self._parting = command
        self.pacer.advance(wait=False)
        now = self.pacer.now
        with contextlib.suppress(DriverError):
            self._beat(now)
        if np.isfinite(state.data).all():
            self.guard.wind_down.forecast.update(now, state, command)
        self._announce()
        if time.monotonic() - self._health.reported >= 1.0:
            self._note("parking the arm: it sinks until it rests, or its motors can bear it")
            self.link.send(self._health.status(), droppable=True)
        for sender, message in self._peers.receive():
            if isinstance(message, messages.Request):
                sender.send(messages.ServiceReply(message.number, False, "the run is ending"))
        collect_garbage()

    def tick(self) -> None:
        now = self.pacer.now
        guard = self.guard
        gap = now - self._ticked
        self._ticked = now
        if guard.driving and gap > self._stall:  # the motors may have timed out meanwhile
            guard.trip(Fault(Cause.DRIVER, f"the servo loop stalled for {1e3 * gap:.0f} ms"))
        estimating = self.interface.estimating
        self.loop.sense(now)
        if self.state.time == now:
            self._unestimated = not estimating
        if math.isinf(self.state.time) and now > LINK_TIMEOUT:
            self._note("the driver has had no state from the robot; check its link")
        self._announce()
        self._report()
        self._listen()
        self._remote.update(now, self.driver.remote)
        self._supervise(now)
        self._announce()
        # A simulator's truth moves on in `act`, but the frame is of the state just read.
        simulator = self.interface.simulator
        truth = simulator.truth.copy() if simulator else None
        asked = self.loop.act(self.pacer.stamp)
        self._after_write()
        self._health.note_torque()
        if guard.mode is Mode.RUN:
            self._run_time += self.driver.period if simulator else gap
        if not math.isinf(self.state.time):
            self._keep_frame(truth, asked=asked)

    def _keep_frame(self, truth: Floats | None, *, asked: bool) -> None:
        stamp = self.pacer.stamp
        sampled = asked or stamp - self._sampled >= SAMPLE_PERIOD
        marks = 0
        if sampled:
            marks |= Mark.SAMPLED
            self._sampled = stamp
            if self.interface.emulation:
                truth = self.interface.emulation.truth
        if self.state.time == self.pacer.now:
            marks |= Mark.FRESH
        if self.guard.mode is Mode.RUN:
            marks |= Mark.RUNNING
        if self._unestimated:
            marks |= Mark.UNESTIMATED
        self._frames.write(stamp, marks, self.state.data, self.loop.command.data, truth)
        interest = self._node.frames
        if interest is Interest.ALL or (sampled and interest is Interest.SAMPLED):
            if self.link.backed_up:  # the next notice covers this frame too
                self.link.flush()
            else:
                self.link.send(messages.NewFrames(self._frames.count))

    def _after_write(self) -> None:
        try:
            self._beat(self.pacer.now)
        except (DriverError, OSError) as error:  # the motors still obey, so there is no hurry
            fault = Fault(Cause.DRIVER, one_line(error))
            if self.guard.driving:
                self.guard.stop(fault)
            else:
                self.guard.trip(fault)
        self._announce()

    def pass_on_answer(self) -> None:
        """Spend the time before the next tick listening, and send an answer on as it comes."""
        exchange = self.exchange
        answers = self.exchange.answers
        while self.guard.policy_in_control and exchange.unanswered is not None:
            if (slack := self.pacer.slack - WRITE_TIME) <= 0:
                return
            self._listen(slack)
            if exchange.answers > answers:
                self.loop.write(between_ticks=True)
                self._after_write()
                return

    def _beat(self, now: float) -> None:
        if self._standby and now >= self._beaten + self._stall / BEATS:
            self._beaten = now
            parting = self._parting or self.interface.for_motors(self.guard.parting_command())
            self._standby.beat(parting.data.tobytes())

    def _listen(self, timeout: float = 0.0) -> None:
        """Take in all that has been sent, waiting up to `timeout` for the first of it."""
        for sender, message in self._peers.receive(timeout):
            if sender is self.link:
                self._heard = self.pacer.now
            if isinstance(message, messages.PolicyCommand):
                profile = self.guard.profile
                if profile and sender is self._routes.link_of(profile.token):
                    command = MotorCommand(np.frombuffer(message.command).reshape(5, -1))
                    self.loop.submit(message.stamp, command)
            elif isinstance(message, messages.Heartbeat):
                self._node = message
                self.interface.estimating |= message.requests
            elif isinstance(message, messages.Alive):
                self._requests.roster.hear(message.token)
            elif isinstance(message, messages.Request):
                self._serve(sender, message)
            elif isinstance(message, messages.PressRemote) and self.interface.emulation:
                self.interface.emulation.press(message.remote)
            elif isinstance(message, messages.PolicyProfile):
                self._introduce(sender, message)
            elif isinstance(message, messages.WantFrames):
                self.greet(sender)

    def _introduce(self, sender: Link, message: messages.PolicyProfile) -> None:
        if not self._routes.introduce(message.token, sender):
            return
        try:
            needs = self._requests.introduce(message.profile).needs
        except Refusal as refusal:
            self._note(str(refusal))
            return
        # A policy of someone else's may read more than it says.
        self.interface.estimating |= sender is self.link or not ESTIMATED.isdisjoint(needs)

    def _report(self) -> None:
        while self.notes:
            self._note(self.notes.pop(0))
        if time.monotonic() - self._health.reported >= 1.0:
            self.link.send(self._health.status(), droppable=True)

    def _serve(self, sender: Link, request: messages.Request) -> None:
        service = request.service
        try:
            if service.startswith((PRESSED, HELD)) and not (service := self._switch_for(service)):
                return
            self._requests.carry_out(service, self.pacer.now, request.button)
        except Refusal as refusal:
            self._health.refusal = text = f"{service}: {refusal}"
            if request.button:
                self._say(f"refused the {request.button}'s {text}")
            else:
                sender.send(messages.ServiceReply(request.number, False, str(refusal)))
            return
        self._autostart = False  # the operator has taken over
        self._health.refusal = ""
        self._announce()
        if not request.button:
            text = f"in {self.guard.mode.value}"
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
            text = f"hold {chord.upper()} for {HOLD_TIME:g} s to switch to {profile.name}"
            self.link.send(messages.Note(text))
        return ""

    def _supervise(self, now: float) -> None:
        """Do what is due without being asked: start, switch, stop or end."""
        guard = self.guard
        setup = self.setup
        if self._autostart:
            self._start_by_itself(now)
        try:
            self._requests.follow_up(now)
        except Refusal as refusal:
            self._health.refusal = str(refusal)
            self._note(str(refusal))
        if guard.asks_policy:
            self._watch_node(now)
        timed = setup.duration is not None
        out_of_time = self._run_time > (setup.duration or math.inf) - self.driver.period / 2
        cut_short = guard.fault or guard.stopping_for or guard.finished
        self._over |= out_of_time or (timed and bool(cut_short))
        if self.ending or self.link.closed or self._over:
            self._close(now)
        self._tell_of_stop()

    def _watch_node(self, now: float) -> None:
        """Nobody could call `stop` without robot_node, so the robot stops by itself."""
        guard = self.guard
        assert guard.profile is not None
        silence = 0.0 if self.setup.lockstep else now - self._heard
        if silence < RELAY_TIMEOUT and not self.link.closed:
            return
        fault = Fault(Cause.NODE_SILENT, "robot_node has frozen or died")
        relayed = guard.policy_in_control and not self._routes.is_direct(guard.profile.token)
        if relayed and (self.link.closed or not guard.policy_is_answering()):
            guard.trip(fault)
        elif silence > NODE_TIMEOUT or self.link.closed:
            guard.stop(fault)

    def _close(self, now: float) -> None:
        """Stop. The process ends once the robot is at rest, for which a biped needs a person."""
        guard = self.guard
        self._end = min(self._end, now + (FAULT_LINGER if guard.fault else 0.0))
        self._requests.closing = True
        if self.link.closed and self.setup.stop_lock and not self._stop_lock:
            self._stop_lock = hold(self.setup.stop_lock)
        self._autostart = False
        guard.stop()
        if self._unattended or (self._over and self.interface.stage):
            self._operator.finish(now)
        if self.ending.insistent:
            self._release_at = min(self._release_at, now + HOIST_TIMEOUT)
        if now >= self._release_at:
            guard.release()

    def _tell_of_stop(self) -> None:
        guard = self.guard
        if guard.mode is not Mode.STOPPING:
            self._told = ()
            return
        waits = guard.awaits_hoist and not (self._requests.closing and self._unattended)
        reason = guard.stopping_for
        if self._told != (waits, reason):
            self._told = (waits, reason)
            if reason:
                self._say(f"stopping for {reason}")
            if waits:
                self._say(AWAITING_HOIST)

    def _start_by_itself(self, now: float) -> None:
        guard = self.guard
        # In lockstep, time begins with the ramp, so that every run counts it alike.
        while self.setup.lockstep and guard.mode is Mode.PASSIVE and not self._may_stand():
            if self.ending or self.link.closed or not self._autostart or self._overdue():
                break
            self._report()
            self._listen(0.05)
        try:
            if self._autostart and (guard.mode is Mode.STAND or self._may_stand()):
                self._autostart = not self._operator.start(now)
        except Refusal as refusal:
            if guard.ramp is None or now > guard.ramp.end + START_TIMEOUT:
                self._note(f"cannot start yet: {refusal}")
        if self._autostart and self._overdue():
            guard.trip(Fault(Cause.POLICY_SILENT, f"not started within {GIVE_UP:g} s"))

    def _may_stand(self) -> bool:
        return self._node.ready and self._requests.has_policy

    def _overdue(self) -> bool:
        """A timed run has nobody watching, and must end even if it never starts."""
        allowed = GIVE_UP + (self.guard.ramp.duration if self.guard.ramp else 0.0)
        return self.setup.duration is not None and time.monotonic() - self.pacer.start > allowed

    def _ask(self, stamp: int) -> None:
        guard = self.guard
        state = self.state
        assert guard.profile is not None
        token = guard.profile.token
        inputs = guard.profile.inputs
        values = np.concatenate([state.data, *(state.inputs[name] for name in inputs)]).tobytes()
        ask = messages.PolicyRequest(
            stamp, token, self.exchange.episode, values, inputs, float(guard.pace)
        )
        link = self._routes.link_of(token)
        link.send(ask, droppable=True)
        if self.setup.lockstep:
            self._await_answer(link, ask)
        elif guard.policy_in_control and not self.interface.simulator:
            self._await_prompt_answer()
        if self._node.requests and link is not self.link:
            self.link.send(ask, droppable=True)

    def _await_prompt_answer(self) -> None:
        """An answer that comes within the tick spares a second write, or a period's delay."""
        exchange = self.exchange
        wait = min(ANSWER_WAIT, self.pacer.slack / 2)
        if exchange.usual_answer_time < wait:
            deadline = time.monotonic() + wait
            while exchange.unanswered is not None and (left := deadline - time.monotonic()) > 0:
                self._listen(left)
                if not self.guard.policy_in_control:
                    return

    def _await_answer(self, link: Link, ask: messages.PolicyRequest) -> None:
        began = asked = time.monotonic()
        while self.exchange.unanswered is not None and self.guard.asks_policy:
            lacking = self.guard.profile and self.guard.profile.waiting_for
            ended = self.ending and not self.guard.policy_in_control
            if ended or link.closed or (lacking and self.guard.policy_in_control):
                return
            if time.monotonic() - began > LOCKSTEP_TIMEOUT:
                self.guard.trip(Fault(Cause.POLICY_SILENT, f"no answer in {LOCKSTEP_TIMEOUT:g} s"))
            elif time.monotonic() - asked > ASK_AGAIN:
                asked = time.monotonic()
                link = self._routes.link_of(ask.token)
                link.send(ask, droppable=True)
            link.flush()
            self._report()
            self._listen(0.002 if link.backed_up else 0.02)

    def _announce(self) -> None:
        name = self.guard.profile.name if self.guard.profile and self.guard.asks_policy else ""
        if name != self._in_control:
            self._in_control = name
            ranges = self.guard.profile.twist_range if self.guard.profile and name else None
            self.link.send(messages.InControl(name, ranges))
        if self.guard.mode is not self._announced:
            self._announced = self.guard.mode
            if self.interface.emulation and self.guard.mode is Mode.RUN:
                self.interface.emulation.start_mishaps()
            self.link.send(messages.ModeChange(self.guard.mode, self.guard.fault))
            if self.guard.fault:
                self.link.send(self._health.status())

    def _note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self._say(text)

    def _say(self, text: str) -> None:
        if self.link.closed:
            print(f"servo: {text}", file=sys.stderr)
        else:
            self.link.send(messages.Note(text))
