"""Answers each state that the robot sends with a command. It makes no call to ROS.

A call that waits in DDS keeps Python's interpreter lock, so all such calls are the bridge's.
"""

import secrets
import select
import socket
import time
from typing import Any

import numpy as np

from simreal_deploy.analysis.twin.follow import LEASH, Follower
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import collect_garbage
from simreal_deploy.common.share import split_paths, user_path
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of, require_confirmed
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.command import GoalCommand, MotorCommand
from simreal_deploy.robot.frame_names import base_frame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.config.chords import parse_chords
from simreal_deploy.ros.config.claim import claim, is_overdue, place, policy_address, servo_address
from simreal_deploy.ros.config.policies import NamedPolicy
from simreal_deploy.ros.messages.topic_inputs import topic_inputs
from simreal_deploy.ros.policy import messages
from simreal_deploy.ros.policy.cameras import PolicyCameras
from simreal_deploy.ros.policy.clouds import PolicyClouds
from simreal_deploy.ros.policy.frame_log import FrameLog
from simreal_deploy.ros.policy.outlets import Outlets
from simreal_deploy.servo.messages import (
    OK,
    WARN,
    Alive,
    Note,
    PolicyCommand,
    PolicyProfile,
    PolicyRequest,
    Report,
    Request,
)
from simreal_deploy.servo.payloads import Answer, PolicyInput, RobotInfo, TickLabel, TickLayout
from simreal_deploy.servo.roster import ALIVE_PERIOD, ALIVE_TIMEOUT
from simreal_deploy.sim.world import World
from simreal_deploy.teleop.presence import HOW_TO_ATTEND, Presence

MAX_MESSAGES = 32  # of a link before each answer; a flood must not delay it
RETRY_PERIOD = 0.005  # s, while a reader has no room
REPORT_PERIOD = 1.0  # s
GOAL_WARNING_PERIOD = 5.0  # s


class PolicyLoop:
    def __init__(self, bridge: Link, given: messages.Options) -> None:
        options = given.options
        self._bridge = bridge
        self._namespace = given.namespace
        self._may_link = options.direct and not given.remapped
        self._servo: Link | None = None
        name, bundle = NamedPolicy.parse(options.policy)
        standby = options.standby
        then = options.then
        self._claim = claim(
            f"policy_node for {name}" if standby else "policy_node", given.namespace
        )
        robot = Robot.load(options.robot, options.model)
        plugins = split_paths(options.plugins)
        policy = Policy.load(bundle, robot, provider=options.provider, plugins=plugins)
        self._policy = policy
        self._follower: Follower | None = None
        if options.follow_twin:
            world = World.load(options.twin_world)
            self._follower = Follower(policy, world, options.twin_leash or LEASH)
        self._law = self._follower or policy
        self._held: set[str] = set()
        self._topics = topic_inputs(policy)
        self._clouds = PolicyClouds.of(policy, (options.robot, options.model), given.namespace)
        self._may_lack = bool(
            self._topics or policy.chunks or self._follower or policy.images or self._clouds
        )
        self._steering = Steering(policy, options.command, options.first_run)
        commands = options.commands
        self._sequence = CommandSequence.load(user_path(commands), policy) if commands else None
        if self._sequence:  # a policy that needs a goal has one from now
            self._steering.follow(self._sequence.at(0))
        ends = policy.motion_time if then not in ("", name) else None
        self._role = {"name": name, "standby": standby, "then": (then, ends) if ends else None}
        if chord := parse_chords(options.chords).get(name):
            self._role["chord"] = chord
        self._presence = Presence()
        self._told = ""
        self._command = self._steering.command(0.0)
        self._profile = profile_of(policy, token=secrets.randbits(48)).model_copy(update=self._role)
        self._declared = not policy.has_custom_terms
        """It reads no signal but those of its profile."""
        self._state = RobotState.zeros(robot)
        self.robot: RobotInfo | None = None
        """Once robot_node has appeared."""
        self._episode = -1
        self._tick = 0
        self._played = 0
        """Ticks of the sequence, which waits for an operator."""
        self._stamp = -1
        self._request: PolicyRequest | None = None
        self._answered = b""
        self._ticks = 0
        self._slowest = 0.0
        self._missed_robot = False
        self._born = self._asked = self._alive_due = time.monotonic()
        self._report_due = self._born + REPORT_PERIOD
        self._goal_warning_due = 0.0
        self.notes: list[str] = []
        """Warnings that are sent with the next sign of life."""
        self._frame_log = FrameLog(policy, name if standby else "")
        self._cameras: PolicyCameras | None = None
        if policy.images:
            self._cameras = PolicyCameras(
                policy, options.cameras, given.namespace, name if standby else "", self.notes.append
            )
        self._sensors = [each for each in (self._cameras, self._clouds) if each]
        description = self._description()
        address = policy_address(self._profile.token, given.namespace)
        self.outlets = Outlets(address, description.layout, bridge, self._frame_log.descriptor)
        self._answers = 0
        bridge.send(description, descriptor=self._frame_log.descriptor)

    def _description(self) -> messages.Description:
        policy = self._policy
        blank = RobotState.zeros(policy.robot)
        blank.inputs = {name: np.zeros(size) for name, size in policy.inputs.items()}
        consumed = self._consumed(blank, np.zeros(len(policy.contract.command.names)))
        records = (
            consumed.parts(len(policy.robot.joint_names)),
            {"observation": policy.observation.size},
            {"action": policy.action.size},
        )
        return messages.Description(
            name=self._profile.name,
            token=self._profile.token,
            command_kind=policy.contract.command.kind,
            inputs={n: (policy.contract.inputs[n], policy.inputs[n]) for n in self._topics},
            layout=TickLayout(
                policy.robot.joint_names, records, bool(self._follower), self._frame_log.channels
            ),
            base_frame=base_frame(policy.robot),
            camera_topics=tuple(topic for each in self._sensors for topic in each.topics),
        )

    def attend(self) -> None:
        """Wait for a message and deal with it. It takes up to `ALIVE_PERIOD`."""
        links = [link for link in (self._bridge, self._servo) if link and not link.closed]
        listener = self.outlets.listener
        wait = RETRY_PERIOD if self.outlets.flush() else self._alive_due - time.monotonic()
        sources: list[Link | socket.socket] = [listener, *links]
        for each in self._sensors:
            sources += each.links
        ready = select.select(sources, (), (), max(wait, 0.0))[0]
        for each in self._sensors:
            each.take(ready)
        if listener in ready:
            self.outlets.accept()
        self._request = None
        for link in links:
            for _ in range(MAX_MESSAGES if link in ready else 0):
                if (message := link.receive_ready()) is None:
                    break
                self._take(message)
        if self._request:  # only the newest, or a slow policy would fall ever further behind
            self._answer(self._request)
        if (now := time.monotonic()) >= self._alive_due:
            self._alive_due = now + ALIVE_PERIOD
            self._show_life(now)
        collect_garbage()

    def see_robot_out(self) -> None:
        """A policy never leaves a robot that depends on it: it asks for a stop, and sees it out."""
        asked = self._asked
        if self._episode >= 0 and self._is_requested():
            self._attend_for(self._policy.period + 0.1)
        if self._asked == asked:
            return
        self._bridge.send(Note("stopping the robot first, since this policy is in control"))
        while self._is_requested():
            if self._servo:
                self._servo.send(Request(0, "stop"), droppable=True)
            else:
                self._bridge.send(messages.CallStop())
            self._attend_for(0.5)

    def _attend_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.attend()

    def _take(self, message: object) -> None:
        if isinstance(message, PolicyRequest):
            if message.token == self._profile.token and message.inputs == self._profile.inputs:
                self._request = message
        elif isinstance(message, messages.Twist):
            self._steering.set_twist(*message)
        elif isinstance(message, messages.InputReading):
            self._topics[message.name].reading = message.reading
        elif isinstance(message, messages.Present):
            if self._needs_operator and not self._presence.controls(message.time):
                text = f"an operator is present, at the {message.control}"
                self._bridge.send(messages.Info(text))
            self._presence.hear(*message)
        elif isinstance(message, messages.Goal):
            self._take_goal(message)
        elif isinstance(message, messages.Subscribed):
            self.outlets.subscribed = message.wanted
        elif isinstance(message, messages.Resolved):
            for each in self._sensors:
                each.resolve(*message)
        elif isinstance(message, RobotInfo):
            self._meet(message)

    @property
    def _needs_operator(self) -> bool:
        return self.robot is None or self.robot.needs_operator

    def _tell_both(self, message: object, *, droppable: bool = False) -> None:
        for link in (self._servo, self._bridge):
            if link:
                link.send(message, droppable=droppable)

    def _show_life(self, now: float) -> None:
        self.outlets.forget_departed()
        self._tell_both(Alive(self._profile.token), droppable=True)
        if (withheld := self._why_withheld()) and withheld != self._told:
            self.notes.append(withheld)
        self._told = withheld
        if self.robot:  # one that stands by is never asked, and would not look
            self._send_profile()
        if now >= self._report_due:
            self._report_due = max(self._report_due + REPORT_PERIOD, now)
            self._report(now)
        while self.notes:
            self._bridge.send(Note(self.notes.pop(0)))

    def _meet(self, info: RobotInfo) -> None:
        policy = self._policy
        if info.joint_names != policy.robot.joint_names:
            problem = (
                "robot_node has other joints, or another order; give both nodes one robot file"
            )
            raise InputError(problem, file=policy.robot.path)
        require_confirmed(policy, simulated=info.simulated)
        for line in [line for each in self._sensors for line in each.connect(info)]:
            self._bridge.send(messages.Info(line))
        self.robot = info
        self._episode = -1
        self._stamp = -1
        self._steering.cut_to(info.first_run)
        if self._follower:
            self._follower.first_run = info.first_run
        if info.lockstep:
            policy.use_simulated_time()
        profile = profile_of(policy, self._profile.token, simulated=info.simulated)
        self._profile = profile.model_copy(update=self._role)
        self._request = None
        if self._servo:
            self._servo.close()
        self._servo = Link.connect(servo_address(self._namespace)) if self._may_link else None
        if not self._servo:
            self._bridge.send(messages.UseTopics(self._profile.inputs, self._state.data.size))
        self._send_profile(again=True)

    def _send_profile(self, *, again: bool = False) -> None:
        """Tell the guard about the policy, whenever what it lacks has changed."""
        chunks = self._policy.chunks
        driven = self._profile.inputs
        lacks = [each.lacking() for name, each in self._topics.items() if name not in driven]
        if not self._steering.has_goal:
            lacks.append("a goal on goal_pose")
        if chunks and chunks.stalled and self._is_requested():
            lacks.append("its next action chunk; inference is too slow for this chunk length")
        if self._follower and self._is_requested():
            lacks.append(self._follower.lacking)
        lacking = " and ".join(filter(None, lacks))
        blind = " and ".join(filter(None, [each.problem() for each in self._sensors]))
        if self._declared and self._cameras and self._cameras.need_odometry:
            self._declared = False
            again = True
        if again or lacking != self._profile.waiting_for or blind != self._profile.camera_problem:
            news = {"waiting_for": lacking, "camera_problem": blind}
            self._profile = self._profile.model_copy(update=news)
            text = self._profile.model_dump_json()
            self._tell_both(PolicyProfile(text, self._profile.token, self._declared))

    def _is_requested(self) -> bool:
        return time.monotonic() - self._asked < max(ALIVE_TIMEOUT, 2 * self._policy.period)

    def _is_running(self) -> bool:
        return self._episode > 0 and self._is_requested()

    def _take_goal(self, goal: messages.Goal) -> None:
        base = self.robot.base_frame if self.robot else "the base"
        if self.robot and goal.frame in ("", "base_link", base):
            self._steering.set_goal(np.array(goal.pose))
            self._send_profile()
        elif (now := time.monotonic()) >= self._goal_warning_due:
            self._goal_warning_due = now + GOAL_WARNING_PERIOD
            self.notes.append(f"a goal in frame {goal.frame!r} is ignored; give it in {base}")

    def _answer(self, request: PolicyRequest) -> None:
        self._asked = began = time.monotonic()
        stamp = request.stamp
        episode = request.episode
        if (stamp, episode) == (self._stamp, self._episode):  # lockstep asks again
            if self._answered and not self._servo:  # only a topic can lose an answer
                self._bridge.send(Answer(stamp, 0, self._answers, self._answered, fresh=False))
            return
        fresh = episode != self._episode
        self._stamp = stamp
        self._episode = episode
        self._answered = b""
        if fresh:
            if self._policy.chunks:  # waiting for an inference would trip the watchdog
                self._policy.chunks.abandon()
            self._law.reset()
            self._steering.begin()
            self._tick = self._played = 0
        state = self._read(request)
        if self._cameras:
            self._cameras.show(state, fresh=fresh, running=episode > 0)
        if self._clouds:
            self._clouds.show(state)
        if fresh or self._may_lack:
            self._send_profile()
        if episode == 0:
            self._send_command(self._policy.stand_command)
            self._hand_on(fresh)
            return
        if self._profile.waiting_for:
            return
        self._command = self._steer(began, request.pace)
        self._send_command(self._law.step(state, self._command))
        self._slowest = max(self._slowest, time.monotonic() - began)
        self._frame_log.note(self._state, stamp, self._tick)
        self._hand_on(fresh, self._record())
        for frame in self._frame_log.store():
            self.outlets.send_frame(frame)
        self._tick += 1
        self._ticks += 1
        if self._follower:
            self._held.update(self._follower.held)
            self._send_profile()  # a twin that has lost its robot is a fault, at once

    def _send_command(self, motors: MotorCommand) -> None:
        self._answered = motors.data.tobytes()
        if self._servo:
            goals = motors.goals.tobytes() if isinstance(motors, GoalCommand) else b""
            self._servo.send(PolicyCommand(self._stamp, self._answered, goals), droppable=True)

    def _hand_on(self, fresh: bool, record: bytes = b"") -> None:
        self._answers += 1
        now = time.monotonic_ns()
        answer = Answer(self._stamp, now, self._answers, self._answered, fresh, record)
        self.outlets.send(answer, needed=not self._servo)

    def _record(self) -> bytes:
        policy = self._policy
        label = TickLabel(self._profile.token, self._stamp, self._episode, self._tick).encode()
        parts: list[Any] = [self._consumed(self._state, self._command).encode()]
        parts += [*policy.network_inputs.values(), policy.action, label]
        if follower := self._follower:
            parts += [follower.state.joint_pos, follower.state.joint_vel, follower.correction]
        return np.concatenate(parts, dtype=float).tobytes()

    def _consumed(self, state: RobotState, command: Floats) -> PolicyInput:
        chunks = self._policy.chunks
        return PolicyInput(
            state.data,
            {name: state.inputs[name] for name in self._policy.inputs},
            command,
            chunks.arrived if chunks else None,
            self._follower.leash if self._follower else None,
            self._frame_log.records,
        )

    def _steer(self, now: float, pace: float) -> Floats:
        steering = self._steering
        if self._sequence and (self._played or not steering.awaits_operator):
            self._sequence.play(steering, self._played)
        if self._needs_operator:
            steering.attend(present=bool(self._presence.controls(now)))
        self._played += not steering.awaits_operator
        return steering.step(now, pace)

    def _why_withheld(self) -> str:
        if not (self._steering.withheld and self._is_running()):
            return ""
        what = "the file of commands" if self._sequence else "--command"
        if self._steering.abandoned:
            return f"{what} has ended until the policy starts anew, since the operator has left"
        return f"{what} waits for an operator; {HOW_TO_ATTEND}"

    def _read(self, request: PolicyRequest) -> RobotState:
        state = self._state
        state.inputs = {name: each.reading.values for name, each in self._topics.items()}
        request.read_into(state)
        return state

    def _report(self, now: float) -> None:
        level = OK
        text = "ready"
        if self.robot is None:
            level = WARN
            text = f"no robot_node has appeared in {place(self._namespace)}; is it running?"
            age = now - self._born
            if not self._missed_robot and is_overdue("robot_node", self._namespace, age):
                self._missed_robot = True
                self.notes.append(text)
        elif withheld := self._why_withheld():
            level = WARN
            text = withheld
        elif self._slowest > self._policy.period:
            level = WARN
            text = "a tick took longer than the policy's period"
        command = self._command if self._is_running() else self._steering.command(now)
        values = {
            "ticks": str(self._ticks),
            "slowest_tick_ms": f"{1e3 * self._slowest:.2f}",
            "command": ",".join(f"{x:g}" for x in command),
            "operator": ",".join(self._presence.controls(now)),
            "command_clamps": str(self._steering.clamps),
            "rejected_commands": str(self._steering.rejected),
            "dropped_ticks": str(self.outlets.dropped),
        }
        self._slowest = 0.0
        reports = [Report("policy", level, text, values)]
        if self._follower and self._is_running():
            reports.append(self._following(self._follower))
        for each in self._sensors:
            reports += each.reports()
        self._bridge.send(messages.Status(reports), droppable=True)

    def _following(self, follower: Follower) -> Report:
        values = {
            "largest_gap": f"{np.abs(follower.gap).max():.3f}",
            "leash": f"{follower.leash:g}",
        }
        held = sorted(self._held)
        self._held = set()
        if held:
            text = f"the robot does not keep up with its twin at {listed(held)}; is it blocked?"
            return Report("follow", WARN, text, values)
        return Report("follow", OK, "the robot follows its twin", values)
