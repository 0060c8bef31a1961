"""policy_node: answers each state that the robot sends with a command."""

import functools
import secrets
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_deploy.analysis.twin.follow import LEASH, Follower
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.share import split_paths, user_path
from simreal_deploy.common.signals import Ending
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of, require_confirmed
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.config.chords import parse_chords
from simreal_deploy.ros.config.claim import claim
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.policies import NamedPolicy
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.tick_publisher import Shortcut, TickPublisher
from simreal_deploy.ros.messages.topic_inputs import topic_inputs
from simreal_deploy.ros.nodes import runner
from simreal_deploy.servo.messages import OK, WARN, Alive, PolicyRequest, Report
from simreal_deploy.servo.payloads import RobotInfo
from simreal_deploy.servo.roster import ALIVE_PERIOD, ALIVE_TIMEOUT
from simreal_deploy.sim.world import World
from simreal_deploy.teleop.presence import HOW_TO_ATTEND, Presence

PRESENCE_DEPTH = 8  # several controls share the topic


class PolicyNode(runner.NodeProcess):
    def __init__(self, node: Any, ending: Ending, shortcut: Shortcut | None = None) -> None:
        """With a `shortcut`, its owner calls `answer`, from any thread."""
        super().__init__(node, ending)
        self._lock = threading.Lock()
        options = self.read_options(Node.POLICY, "policy", "robot")
        self.real_time = options.real_time
        name, bundle = NamedPolicy.parse(options.policy)
        standby = options.standby
        then = options.then
        self._claim = claim(
            f"policy_node for {name}" if standby else "policy_node", node.get_namespace()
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
        self._needs_operator = True
        self._told = ""
        self._command = self._steering.command(0.0)
        self._profile = profile_of(policy, token=secrets.randbits(48)).model_copy(update=self._role)
        self._state = RobotState.zeros(robot)
        self._base_frame: str | None = None
        self._episode = -1
        self._tick = 0
        self._played = 0
        """Ticks of the sequence, which waits for an operator."""
        self._stamp = -1
        self._ticks = 0
        self._slowest = 0.0
        self._missed_robot = False
        self.born = self._asked = time.monotonic()

        self._publisher = TickPublisher(node, policy, self._profile.token, self._follower, shortcut)
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        locked = self._locked
        if not shortcut:
            topics.POLICY_REQUEST.subscribe(node, self._on_request, raw=True)
        if policy.contract.command.kind == "twist":
            topics.cmd_vel(stamped=options.stamped_cmd_vel).subscribe(node, locked(self._on_twist))
            if options.command or commands:
                topics.PRESENCE.subscribe(node, locked(self._on_presence), depth=PRESENCE_DEPTH)
        elif policy.contract.command.kind == "pose":
            topics.GOAL_POSE.subscribe(node, locked(self._on_goal))
        for each in self._topics.values():
            each.topic.subscribe(node, locked(each.take))
        topics.ROBOT_INFO.subscribe(node, locked(self._on_robot))
        self._stop = node.create_client(Trigger, "stop")
        self._profile_publisher = topics.PROFILE.publisher(node)
        self.every(1.0, locked(self._report))
        alive = topics.ALIVE.publisher(node)
        token = String(data=Alive(self._profile.token).encode())
        self.every(ALIVE_PERIOD, locked(lambda: self._publish_alive(alive, token)))

    def work(self) -> int:
        """A policy never leaves a robot that depends on it: it asks for a stop, and sees it out."""
        status = super().work()
        asked = self._asked
        if self._episode >= 0 and self._is_requested():
            time.sleep(self._policy.period + 0.1)
        if self._asked != asked:
            self.log.warning("stopping the robot first, since this policy is in control")
            while self._is_requested():
                self._stop.call_async(Trigger.Request())
                time.sleep(0.5)
        return status

    def _locked(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Never in the midst of a tick, whose record must hold what the policy saw."""

        @functools.wraps(callback)  # rclpy passes what the signature asks for
        def call(*arguments: object) -> None:
            with self._lock:
                callback(*arguments)

        return call

    def _publish_alive(self, alive: Any, token: Any) -> None:
        alive.publish(token)
        if (withheld := self._why_withheld()) and withheld != self._told:
            self.log.warning(withheld)
        self._told = withheld
        if self._base_frame is not None:  # one that stands by is never asked, and would not look
            self._publish_profile()

    def _on_robot(self, message: Any) -> None:
        info = RobotInfo.decode(message.data)
        robot = self._policy.robot
        if info.joint_names != robot.joint_names:
            problem = (
                "robot_node has other joints, or another order; give both nodes one robot file"
            )
            raise InputError(problem, file=robot.path)
        require_confirmed(self._policy, simulated=info.simulated)
        self._base_frame = info.base_frame
        self._episode = -1
        self._stamp = -1
        policy = self._policy
        token = self._profile.token
        self._needs_operator = info.needs_operator
        self._steering.cut_to(info.first_run)
        if self._follower:
            self._follower.first_run = info.first_run
        if info.lockstep:
            policy.use_simulated_time()
        self._profile = profile_of(policy, token, simulated=info.simulated).model_copy(
            update=self._role
        )
        self._publish_profile(again=True)

    def _publish_profile(self, *, again: bool = False) -> None:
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
        if again or lacking != self._profile.waiting_for:
            self._profile = self._profile.model_copy(update={"waiting_for": lacking})
            self._profile_publisher.publish(String(data=self._profile.model_dump_json()))

    def _is_requested(self) -> bool:
        return time.monotonic() - self._asked < max(ALIVE_TIMEOUT, 2 * self._policy.period)

    def _is_running(self) -> bool:
        return self._episode > 0 and self._is_requested()

    def _on_twist(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        self._steering.set_twist(time.monotonic(), twist.linear.x, twist.linear.y, twist.angular.z)

    def _on_presence(self, message: Any) -> None:
        now = time.monotonic()
        if self._needs_operator and not self._presence.controls(now):
            self.log.info(f"an operator is present, at the {message.data}")
        self._presence.hear(now, message.data)

    def _on_goal(self, message: Any) -> None:
        frame = message.header.frame_id
        if self._base_frame is None or frame not in ("", "base_link", self._base_frame):
            text = (
                f"a goal in frame {frame!r} is ignored; give it in {self._base_frame or 'the base'}"
            )
            self.log.warning(text, throttle_duration_sec=5.0)
            return
        self._steering.set_goal(conversions.pose_values(message.pose))
        self._publish_profile()

    def _on_request(self, raw: bytes) -> None:
        # Deserializing takes longer than most inferences, so the numbers are first read straight
        # from the end of the bytes. The token tells whether they were found there.
        size = self._request_size()
        start = len(raw) - 8 * size
        if not (start > 0 and self._answer_array(np.frombuffer(raw, float, size, start))):
            message = deserialize_message(raw, topics.POLICY_REQUEST.kind)
            self._answer_array(np.frombuffer(message.data))

    def _request_size(self) -> int:
        return PolicyRequest.size(self._state.data.size, self._profile.inputs)

    def _answer_array(self, values: Floats) -> bool:
        if values.size != self._request_size():
            return False
        request = PolicyRequest.decode(values, self._profile.token, self._profile.inputs)
        return request is not None and self.answer(request)

    def answer(self, request: PolicyRequest) -> bool:
        """False if the request is meant for another policy."""
        if request.token != self._profile.token or request.inputs != self._profile.inputs:
            return False
        with self._lock:
            self._answer(request)
        return True

    def _answer(self, request: PolicyRequest) -> None:
        self._asked = began = time.monotonic()
        stamp = request.stamp
        episode = request.episode
        if (stamp, episode) == (self._stamp, self._episode):  # lockstep asks again
            self._publisher.repeat()
            return
        fresh = episode != self._episode
        self._stamp = stamp
        self._episode = episode
        if fresh:
            self._law.reset()
            self._steering.begin()
            self._tick = self._played = 0
        self._publish_profile()
        if episode == 0:
            self._publisher.command(self._policy.stand_command, stamp, fresh=fresh)
            return
        if self._profile.waiting_for:
            return
        command = self._command = self._steer(began, request.pace)
        self._publisher.command(self._law.step(self._read(request), command), stamp, fresh=fresh)
        self._slowest = max(self._slowest, time.monotonic() - began)
        self._publisher.record(stamp, episode, self._tick, self._state, command)
        self._tick += 1
        self._ticks += 1
        if self._follower:
            self._held.update(self._follower.held)
            self._publish_profile()  # a twin that has lost its robot is a fault, at once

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
        state.inputs = {name: each.values for name, each in self._topics.items()}
        request.read_into(state)
        return state

    def _report(self) -> None:
        level = OK
        text = "ready"
        if self._base_frame is None:
            level = WARN
            text = f"no robot_node has appeared in {self.where()}; is it running?"
            if not self._missed_robot and time.monotonic() - self.born > runner.DISCOVERY_TIMEOUT:
                self._missed_robot = True
                self.log.warning(text)
        elif withheld := self._why_withheld():
            level = WARN
            text = withheld
        elif self._slowest > self._policy.period:
            level = WARN
            text = "a tick took longer than the policy's period"
        now = time.monotonic()
        command = self._command if self._is_running() else self._steering.command(now)
        values = {
            "ticks": str(self._ticks),
            "slowest_tick_ms": f"{1e3 * self._slowest:.2f}",
            "command": ",".join(f"{x:g}" for x in command),
            "operator": ",".join(self._presence.controls(now)),
            "command_clamps": str(self._steering.clamps),
            "rejected_commands": str(self._steering.rejected),
        }
        self._slowest = 0.0
        reports = [Report("policy", level, text, values)]
        if self._follower and self._is_running():
            reports.append(self._following(self._follower))
        self._diagnostics.publish(conversions.diagnostics(self.node, reports, self._profile.name))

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


def main() -> int:
    return runner.run("policy_node", PolicyNode, alone=False)


if __name__ == "__main__":
    sys.exit(main())
