"""Runs the control loop by the clock. It never waits for ROS, a disk or a log."""

import contextlib
import math
import socket
import time

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, Exit, one_line
from simreal_deploy.common.link import Link, hold
from simreal_deploy.common.real_time import collect_garbage
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.frame_names import base_frame
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.servo import messages
from simreal_deploy.servo.announcer import Announcer
from simreal_deploy.servo.frames import SAMPLE_PERIOD, FrameWriter, Mark
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.inbox import Inbox
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.messages import Interest
from simreal_deploy.servo.pacer import Pacer
from simreal_deploy.servo.parking import park
from simreal_deploy.servo.remote_control import RemoteControl
from simreal_deploy.servo.routes import Routes
from simreal_deploy.servo.simulated_operator import SimulatedOperator
from simreal_deploy.servo.takeover.standby import BEATS, Standby, servo_timeout

SUPERVISION_PERIOD = 0.02  # s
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
ANSWER_WAIT = 0.001  # s into a tick, and half of it at most, until which its write may wait
LATE_ANSWERS = 3  # in a row, after which it waits only for one answer in TRY_AGAIN
TRY_AGAIN = 16
GARBAGE_TICKS = 16
_SAMPLED, _ALL = Interest.SAMPLED.value, Interest.ALL.value
SHUTDOWN_REPEATS = 5  # times that the last command is sent, since a packet may be lost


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
        self._routes = Routes(link)
        self._frames = FrameWriter(len(interface.robot.joint_names))
        self._sampled = -SAMPLE_PERIOD
        self._stop_lock: socket.socket | None = None
        self._unestimated = interface.estimate_is_optional
        interface.estimating = not self._unestimated
        self.driver = driver = interface.driver
        self._standby = standby
        self._beat_due = -math.inf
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
        self._health = Health(self.loop, self.pacer, self._routes, lockstep=setup.lockstep)
        self.announcer = Announcer(link, self.loop, self._health)
        greeting = self._hello(), self._frames.descriptor
        self.inbox = Inbox(
            self.loop, self._routes, listener, self._health, self.announcer, greeting
        )
        self._remote = RemoteControl(link, self.inbox.serve)
        self._autostart = setup.autostart
        shortcut = bool(interface.simulator)
        self._operator = SimulatedOperator(self.loop, shortcut=shortcut and setup.autostart)
        # An emulator that a person has started is ended by that person too, as a robot is.
        self._unattended = shortcut or (bool(interface.emulation) and setup.autostart)
        self._release_at = math.inf
        self._over = False  # a timed run has come to its end
        self._supervision_due = 0.0
        self._routine = False
        self._late_answers = 0
        self._run_time = 0.0
        self._end = math.inf
        self.ending = ending

    def _hello(self) -> messages.Hello:
        interface = self.interface
        robot = interface.robot
        return messages.Hello(
            joint_names=robot.joint_names,
            signals=sorted(interface.signals),
            period=self.driver.period,
            simulated=bool(interface.simulator),
            base_frame=base_frame(robot),
            emulated=bool(interface.emulation),
            reads=interface.topics,
            gantry=bool(interface.stage) and robot.floating,
            late_estimate=interface.estimate_is_optional,
            lockstep=self.setup.lockstep,
            robot_files=(str(robot.path.absolute()), str(robot.source.path.absolute())),
            imu_mount=ImuMount.of(robot),
            foreign_joints=bool(self.driver.topics),
        )

    def run(self) -> messages.Ended:
        """However it ends, the motors are left in the safe state."""
        guard = self.guard
        self.pacer.restart()
        self._health.reported = self.pacer.start
        try:
            while not (self.pacer.now >= self._end and guard.at_rest):
                self.tick()
                if self.exchange.unanswered is not None and self.driver.writes_at_once:
                    self.pass_on_answer()
                self.announcer.alert(self.pacer.slack)
                if not self.pacer.ticks % GARBAGE_TICKS:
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
            self.announcer.announce()
            self.link.send(self._health.status())
        if guard.fault:
            return messages.Ended(Exit.FAULT, f"ended in fault, {guard.fault}")
        return messages.Ended(
            Exit.DONE, f"ended in passive, after {self._run_time:.1f} s of policy"
        )

    def _while_parking(self, state: RobotState, command: MotorCommand) -> None:
        """Keep up the beats, the heat model and the reports. No request is served any more."""
        self._parting = self.interface.for_motors(command)
        self.pacer.advance(wait=False)
        now = self.pacer.now
        with contextlib.suppress(DriverError):
            self._beat(now)
        if np.isfinite(state.data).all():
            self.guard.wind_down.forecast.update(now, state, command)
        self.announcer.announce()
        if self.announcer.report():
            self.announcer.note(
                "parking the arm: it sinks until it rests, or its motors can bear it"
            )
        self.inbox.refuse_all("the run is ending")
        collect_garbage()

    def tick(self) -> None:
        now = self.pacer.now
        guard = self.guard
        gap = now - self._ticked
        self._ticked = now
        if gap > self._stall and guard.driving:  # the motors may have timed out meanwhile
            guard.trip(Fault(Cause.DRIVER, f"the servo loop stalled for {1e3 * gap:.0f} ms"))
        estimating = self.interface.estimating
        stamp = self.pacer.stamp
        self.loop.read(now)
        # The policy then works while the guard judges. If that trips, no answer counts.
        early = self._routine and guard.mode is Mode.RUN
        asked = early and self.loop.ask(stamp)
        self.loop.judge()
        if guard.mode is not self.announcer.mode:
            self.announcer.announce()
        if self.state.time == now:
            self._unestimated = not estimating
        has_state = self.state.time > -math.inf
        if not has_state and now > LINK_TIMEOUT:
            self.announcer.note("the driver has had no state from the robot; check its link")
        self.inbox.listen()
        if self.driver.remote or self._remote.pad:
            self._remote.update(now, self.driver.remote)
        if now >= self._supervision_due + asked * SUPERVISION_PERIOD:  # rather not before an answer
            self._supervise(now)
        # A simulator's truth moves on in `write`, but the frame is of the state just read.
        simulator = self.interface.simulator
        truth = simulator.truth.copy() if simulator else None
        if not early:
            asked = self.loop.ask(stamp)
        if asked and guard.policy_in_control and not simulator:
            self._await_prompt_answer()
        self.loop.write()
        self._after_write()
        self._health.note_torque()
        if guard.mode is Mode.RUN:
            self._run_time += self.driver.period if simulator else gap
        if has_state:
            self._keep_frame(stamp, truth, asked=asked)

    def _keep_frame(self, stamp: int, truth: Floats | None, *, asked: bool) -> None:
        sampled = asked or stamp - self._sampled >= SAMPLE_PERIOD
        marks = 0
        uncertainty = None
        if sampled:
            uncertainty = self.interface.uncertainty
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
        self._frames.write(
            stamp, marks, self.state.data, self.loop.command.data, truth, uncertainty
        )
        interest = self.inbox.heartbeat.frames
        if interest == _ALL or (sampled and interest == _SAMPLED):
            if self.link.backed_up:  # the next notice covers this frame too
                self.link.flush()
            else:
                self.link.send(messages.NewFrames(self._frames.count))

    def _after_write(self) -> None:
        try:
            if self.pacer.now >= self._beat_due:
                self._beat(self.pacer.now)
        except (DriverError, OSError) as error:  # the motors still obey, so there is no hurry
            fault = Fault(Cause.DRIVER, one_line(error))
            if self.guard.driving:
                self.guard.stop(fault)
            else:
                self.guard.trip(fault)
        if self.guard.mode is not self.announcer.mode:
            self.announcer.announce()

    def pass_on_answer(self) -> None:
        """Spend the time before the next tick listening, and send an answer on as it comes."""
        exchange = self.exchange
        answers = self.exchange.answers
        while self.guard.policy_in_control and exchange.unanswered is not None:
            if (slack := self.pacer.slack - WRITE_TIME) <= 0:
                return
            self.inbox.listen(slack)
            if exchange.answers > answers:
                self.loop.write(between_ticks=True)
                self._after_write()
                return

    def _beat(self, now: float) -> None:
        if self._standby and now >= self._beat_due:
            self._beat_due = now + self._stall / BEATS
            parting = self._parting or self.interface.for_motors(self.guard.parting_command())
            self._standby.beat(parting.data.tobytes())

    def _supervise(self, now: float) -> None:
        """Do what is due without being asked: start, switch, stop or end."""
        guard = self.guard
        setup = self.setup
        self.announcer.report()
        self._autostart &= not self.inbox.operated
        if self._autostart:
            self._start_by_itself(now)
        try:
            self._requests.follow_up(now)
        except Refusal as refusal:
            self.announcer.refuse_switch(str(refusal))
        if guard.asks_policy:
            self._watch_node(now)
        timed = setup.duration is not None
        out_of_time = self._run_time > (setup.duration or math.inf) - self.driver.period / 2
        cut_short = guard.fault or guard.stopping_for or guard.finished
        self._over |= out_of_time or (timed and bool(cut_short))
        if self.ending or self.link.closed or self._over:
            self._close(now)
        self._routine = self._is_routine()
        self._supervision_due = now + SUPERVISION_PERIOD * self._routine
        self.announcer.tell_of_stop(attended=not (self._requests.closing and self._unattended))
        self.announcer.announce()

    def _is_routine(self) -> bool:
        """Nothing that `_supervise` does is due at a particular tick. In a simulation, all is."""
        profile = self.guard.profile
        if self.interface.simulator or not profile or profile.then or self._requests.pending:
            return False
        return self.guard.mode is Mode.RUN and self._routes.is_direct(profile.token)

    def _watch_node(self, now: float) -> None:
        """Nobody could call `stop` without robot_node, so the robot stops by itself."""
        guard = self.guard
        assert guard.profile is not None
        silence = 0.0 if self.setup.lockstep else now - self.inbox.node_heard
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

    def _start_by_itself(self, now: float) -> None:
        guard = self.guard
        # In lockstep, time begins with the ramp, so that every run counts it alike.
        while self.setup.lockstep and guard.mode is Mode.PASSIVE and not self._may_stand():
            if self.ending or self.link.closed or self.inbox.operated or self._overdue():
                break
            self.announcer.report()
            self.inbox.listen(0.05)
        self._autostart &= not self.inbox.operated
        try:
            if self._autostart and (guard.mode is Mode.STAND or self._may_stand()):
                self._autostart = not self._operator.start(now)
        except Refusal as refusal:
            if guard.ramp is None or now > guard.ramp.end + START_TIMEOUT:
                self.announcer.note(f"cannot start yet: {refusal}")
        if self._autostart and self._overdue():
            guard.trip(Fault(Cause.POLICY_SILENT, f"not started within {GIVE_UP:g} s"))

    def _may_stand(self) -> bool:
        return self.inbox.heartbeat.ready and self._requests.has_policy

    def _overdue(self) -> bool:
        """A timed run has nobody watching, and must end even if it never starts."""
        allowed = GIVE_UP + (self.guard.ramp.duration if self.guard.ramp else 0.0)
        return self.setup.duration is not None and time.monotonic() - self.pacer.start > allowed

    def _ask(self, stamp: int) -> None:
        guard = self.guard
        state = self.loop.policy_state()
        assert guard.profile is not None
        token = guard.profile.token
        inputs = guard.profile.inputs
        values = state.data.tobytes()
        for name in inputs:
            values += np.asarray(state.inputs[name], float).tobytes()
        ask = messages.PolicyRequest(
            stamp, token, self.exchange.episode, values, inputs, float(self.loop.pace)
        )
        link = self._routes.link_of(token)
        link.send(ask, droppable=True)
        if self.setup.lockstep:
            self._await_answer(link, ask)
        if self.inbox.heartbeat.requests and link is not self.link:
            self.link.send(ask, droppable=True)

    def _await_prompt_answer(self) -> None:
        """An answer that comes within the tick spares a second write, or a period's delay."""
        exchange = self.exchange
        if self._late_answers >= LATE_ANSWERS and exchange.answers % TRY_AGAIN:
            return
        spare = self.driver.period - min(ANSWER_WAIT, self.driver.period / 2)
        while exchange.unanswered is not None and self.guard.policy_in_control:
            if (left := self.pacer.slack - spare) <= 0:
                break
            self.inbox.listen(left)
        self._late_answers = 0 if exchange.unanswered is None else self._late_answers + 1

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
            self.announcer.report()
            self.inbox.listen(0.002 if link.backed_up else 0.02)
