"""robot_node: connects the servo process to ROS."""

import functools
import itertools
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.duration import Duration
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_deploy.common.errors import Exit, InputError, SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.alerts import Pulse
from simreal_deploy.recording.folder import require_writable
from simreal_deploy.ros import shutdown
from simreal_deploy.ros.black_box.handle import BlackBox, RunDescription, faults_folder
from simreal_deploy.ros.config.claim import is_overdue, servo_address, taken
from simreal_deploy.ros.config.network import NAMESPACE_VARIABLE
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.command_intake import CommandIntake
from simreal_deploy.ros.messages.frame_publisher import FramePublisher
from simreal_deploy.ros.messages.robot_description import RobotDescription
from simreal_deploy.ros.nodes import runner
from simreal_deploy.ros.nodes.emulated_remote import EmulatedRemote
from simreal_deploy.ros.nodes.gamepad import Gamepad
from simreal_deploy.safety.modes import Cause, Fault, Mode
from simreal_deploy.safety.profile import policy_name
from simreal_deploy.servo import messages
from simreal_deploy.servo.payloads import RobotInfo

if TYPE_CHECKING:
    from simreal_deploy.ros.messages.tf_publisher import TfPublisher
    from simreal_deploy.ros.nodes.inline_policy import InlinePolicy

HEARTBEAT_PERIOD = 0.05  # s
LOOK_EVERY = 3  # heartbeats, for new subscribers
NODES_TIMEOUT = 15.0  # s that an automatic start waits for the other nodes
OPEN_TIMEOUT = 20.0  # s before a driver that has not opened is reported
MAX_POLICIES = 32
SERVO_TIMEOUT = 3.0  # s of the servo process's silence before it is reported
CLOSE_TIMEOUT = 8.0  # s for a servo process that no policy reaches to lower the robot, and end


class RobotNode(runner.NodeProcess):
    def __init__(self, node: Any, ending: Ending) -> None:
        super().__init__(node, ending)
        options = self.read_options(Node.ROBOT, "robot")
        config = options.driver_config
        namespace = node.get_namespace()
        setup = messages.Setup(
            config,
            autostart=options.start,
            duration=options.duration or None,
            lockstep=options.lockstep,
            first_run=options.first_run,
            real_time=options.real_time,
            address=servo_address(namespace),
            stop_lock=shutdown.stop_lock(namespace),
        )
        self._awaits_recorder = options.wait_for_recorder
        self._awaits_twin = options.wait_for_twin
        self._awaited = options.wait_for_policies
        self._hardware = f"{config.driver}/{Path(config.robot).name}"
        self._inline = self._inline_policy() if options.inline_policy else None
        os.environ[NAMESPACE_VARIABLE] = namespace
        self._link, self._servo = Link.spawn("simreal_deploy.servo")
        self._link.send(setup)
        tf = self._tf_publisher(options) if options.tf else None
        hello = self._hello()
        self.real_time = options.real_time.resolved(simulated=hello.simulated)
        self._replies: queue.SimpleQueue[messages.ServiceReply] = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._beats = itertools.count()
        self._policies: set[str] = set()
        self._missed_policy = self._has_moved = False
        self._stop: socket.socket | None = None
        self._forwarded: signal.Signals | None = None
        self.born = time.monotonic()

        self._description: RobotDescription | None = None
        if options.tf and hello.foreign_joints:
            self.log.info("no TF or URDF: the stack that publishes the joint states has its own")
            tf = None
        elif options.tf:
            self._description = RobotDescription(node, hello, tf)
        ring = os.dup(self._link.descriptor)
        self._frames = FramePublisher(node, hello, self._link.descriptor, tf)
        self._intake = CommandIntake(hello.joint_names, self._link.send)
        self._gamepad = Gamepad(
            node,
            options.gamepad,
            self._link.send,
            stamped=options.stamped_cmd_vel,
            frame=hello.base_frame,
        )
        self._emulated_remote = (
            EmulatedRemote(node, options.gamepad, self._link.send) if hello.emulated else None
        )
        topics.GAINS.subscribe(node, self._intake.on_gains, depth=8)
        self._relaying = True
        self._commands: Any = None
        self._relay()
        topics.PROFILE.subscribe(node, self._on_profile, depth=MAX_POLICIES)
        topics.ALIVE.subscribe(node, self._on_alive, depth=MAX_POLICIES)
        topics.RECORDER_READY.subscribe(node, self._on_recorder)
        topics.ROBOT_INFO.subscribe(node, self._on_other_robot, depth=8)
        for name in messages.SERVICES + (messages.GANTRY if hello.gantry else ()):
            node.create_service(Trigger, name, functools.partial(self._serve, name))
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        self._active = topics.ACTIVE_POLICY.publisher(node)
        self._mode = topics.MODE.publisher(node)
        self._started = time.time_ns()
        info = RobotInfo(
            **hello._asdict(),
            driver=options.driver,
            first_run=options.first_run,
            stamped_cmd_vel=options.stamped_cmd_vel,
            needs_operator=not (hello.simulated or options.start),
            started=self._started,
        )
        self._black_box = None if hello.simulated else self._keep_faults(options, hello, info, ring)
        os.close(ring)
        self._info = topics.ROBOT_INFO.publisher(node)
        self._info.publish(String(data=info.encode()))
        self.every(HEARTBEAT_PERIOD, self._beat)

    def _keep_faults(
        self, options: NodeOptions, hello: messages.Hello, info: RobotInfo, ring: int
    ) -> BlackBox:
        folder = faults_folder(options)
        try:
            require_writable(folder)
            self.log.info(f"the seconds before any fault will be kept in {folder}")
        except InputError:
            self.log.warning(f"no fault can be kept in {folder}; give another as `record_faults`")
        names = self.node.get_namespace(), self.node.get_fully_qualified_name(), self._hardware
        return BlackBox(RunDescription(options, folder, *names, hello, info), ring)

    def _tf_publisher(self, options: NodeOptions) -> "TfPublisher | None":
        if not topics.TF.kind:
            self.log.info("no TF: tf2_msgs is missing; it comes with a ROS installation")
            return None
        # It brings MuJoCo, for which the servo process's start should not wait.
        from simreal_deploy.ros.messages.tf_publisher import TfPublisher

        return TfPublisher(options.load_robot(), from_odom=options.odom_tf)

    def _inline_policy(self) -> "InlinePolicy":
        from simreal_deploy.ros.nodes.inline_policy import InlinePolicy  # it brings onnxruntime

        inline = InlinePolicy(self.ending, self.fail)
        self.nodes.append(inline.node)
        return inline

    def _hello(self) -> messages.Hello:
        told = False
        while not isinstance(first := self._link.receive(0.1), messages.Hello | messages.Ended):
            if self._link.closed:
                break
            self._publish(first)
            if self.ending:
                self._servo.terminate()
            if not told and time.monotonic() - self.born > OPEN_TIMEOUT:
                told = True
                self.log.warning(f"the driver for {self._hardware} has not opened; check its link")
        if isinstance(first, messages.Hello):
            return first
        self._servo.wait()
        if isinstance(first, messages.Ended):
            raise (InputError if first.status == Exit.BAD_INPUT else SimrealError)(first.text)
        raise SimrealError("the servo process ended before it had opened the driver")

    def _beat(self) -> None:
        age = time.monotonic() - self.born
        if self._awaits_recorder and self._policies and age > NODES_TIMEOUT:
            self._awaits_recorder = False
            self.log.warning(f"no recorder_node is ready in {self.where()}; going on without it")
        missing = not (self._policies or self._missed_policy)
        if missing and is_overdue("policy_node", self.node.get_namespace(), age):
            self._missed_policy = True
            self.log.warning(f"no policy_node has appeared in {self.where()}; is it running?")
        frames = self._frames
        if not next(self._beats) % LOOK_EVERY:
            if self._description:
                self._description.look()
            frames.look_for_subscribers()
        self._awaits_twin &= topics.FRAME not in frames.wanted
        all_there = len(self._policies) >= self._awaited and not self._awaits_twin
        ready = (all_there or age > NODES_TIMEOUT) and not self._awaits_recorder
        self._link.send(frames.heartbeat(ready), droppable=True)
        self._relay()
        self._gamepad.steer()
        if self._emulated_remote:
            self._emulated_remote.switch_off_if_silent()

    def _relay(self) -> None:
        """Listen on joint_command only for a policy that needs it, so that no other publishes."""
        if self._relaying and self._commands is None:
            self._commands = topics.COMMAND.subscribe(
                self.node, self._intake.on_raw_command, raw=True
            )
        elif self._commands is not None and not self._relaying:
            self.node.destroy_subscription(self._commands)
            self._commands = None

    def _on_profile(self, message: Any) -> None:
        text = message.data[: 1 << 16]
        try:
            content = json.loads(text)
            token = int(content.get("token", 0))
            name = policy_name(content["name"]) if "name" in content else ""
        except (ValueError, AttributeError, TypeError, OverflowError, RecursionError):
            token = 0  # the servo process says what is wrong with it
            name = ""
        self._link.send(messages.PolicyProfile(text, token))
        if name and name not in self._policies and len(self._policies) < MAX_POLICIES:
            self._policies.add(name)
            service = messages.SWITCH + name
            self.node.create_service(Trigger, service, functools.partial(self._serve, service))

    def _on_alive(self, message: Any) -> None:
        if alive := messages.Alive.decode(message.data):
            self._link.send(alive, droppable=True)

    def _on_recorder(self, _: Any) -> None:
        self._frames.look_for_subscribers()  # it may be one, and must miss no frame
        self._awaits_recorder = False

    def _on_other_robot(self, message: Any) -> None:
        """On another host, out of the lock's reach. The one that came later leaves."""
        try:
            started = RobotInfo.decode(message.data).started
        except InputError:
            return
        if started is None or started >= self._started:
            return
        refusal = taken("robot_node", self.node.get_namespace())
        if not self._has_moved:
            raise refusal
        self.log.error(str(refusal))  # the other's clock may be behind, and leaving drops a robot

    def _serve(self, service: str, _: Any, response: Any) -> Any:
        number = next(self._numbers)
        self._link.send(messages.Request(number, service))
        try:
            while (reply := self._replies.get(timeout=1.0)).number != number:
                pass
            response.success = reply.success
            response.message = reply.text
        except queue.Empty:
            response.success = False
            response.message = "the servo process does not answer"
        return response

    def work(self) -> int:
        """Publish what the servo process sends, until it ends."""
        heard = reported = time.monotonic()
        while not self._link.closed:
            message = self._link.receive(0.2)
            now = time.monotonic()
            if isinstance(message, messages.Ended):
                self.log.info(message.text)
                return message.status
            if message is not None:
                heard = now
                self._publish(message)
            elif self.ending and now - heard > CLOSE_TIMEOUT:
                break
            elif now - max(heard, reported) > SERVO_TIMEOUT:
                reported = now
                self._servo.send_signal(signal.SIGHUP)  # should it wake, it must not carry on
                self._report_loss("is frozen")
            if self.ending:
                self._pass_on_ending()
        self._report_loss("has died" if self._link.closed else "does not end")
        return Exit.FAULT

    def _pass_on_ending(self) -> None:
        """A stop takes as long as it takes: a real biped's lasts until somebody hoists it."""
        # Nobody else ends this process during a stop, so the kernel does if it hangs.
        signal.alarm(round(shutdown.SHUTDOWN_TIMEOUT))
        self._stop = self._stop or shutdown.announce_stop(self.node.get_namespace())
        if self._forwarded != (number := self.ending.signal_to_forward):
            self._forwarded = number
            self._servo.send_signal(number)

    def _publish(self, message: object) -> None:
        if isinstance(message, messages.NewFrames):
            self._frames.frames(message.written)
        elif isinstance(message, messages.PolicyRequest):
            self._frames.request(message)
        elif isinstance(message, messages.Relay):
            self._relaying = message.needed
        elif isinstance(message, messages.ServiceReply):
            self._replies.put(message)
        elif isinstance(message, messages.ModeChange):
            self._has_moved |= message.mode.active
            self._mode.publish(String(data=message.mode.value))
            if message.fault:
                self.log.error(f"fault, {message.fault}")
            else:
                self.log.info(f"mode: {message.mode.value}")
        elif isinstance(message, messages.Sticks):
            self._gamepad.take_remote(message)
        elif isinstance(message, Pulse):
            self._gamepad.rumble(message)
        elif isinstance(message, messages.InControl):
            self._gamepad.ranges = message.twist_range
            self._active.publish(String(data=message.name))
            if message.name and len(self._policies) > 1:
                self.log.info(f"policy: {message.name}")
        elif isinstance(message, messages.ServoStatus):
            for report in message.reports:
                if "refused_commands" in report.values:
                    report.values["malformed_commands"] = str(self._intake.malformed)
                    dropped = int(report.values["dropped_messages"]) + self._frames.reader.lost
                    report.values["dropped_messages"] = str(dropped)
            message.reports.extend(self._gamepad.reports())
            self._diagnostics.publish(
                conversions.diagnostics(self.node, message.reports, self._hardware)
            )
        elif isinstance(message, messages.Note):
            self.log.warning(message.text)

    def _report_loss(self, how: str) -> None:
        fault = Fault(Cause.DRIVER, f"the servo process {how}")
        values = {"mode": Mode.FAULT.value, "cause": fault.cause.value}
        reports = [messages.Report("guard", messages.ERROR, str(fault), values)]
        if self._black_box:
            self._black_box.tell_of_loss(fault, reports)
        self._publish(messages.ModeChange(Mode.FAULT, fault))
        self._publish(messages.ServoStatus(reports))

    def close(self) -> None:
        self._link.close()
        if self._inline:
            self._inline.close()
        deadline = time.monotonic() + 0.5
        for publisher in (self._mode, self._diagnostics, *self._frames.publishers.values()):
            publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0.0)))
        try:
            self._servo.wait(CLOSE_TIMEOUT)
        except subprocess.TimeoutExpired:  # never killed: it alone can make the robot safe
            self.log.error(f"the servo process {self._servo.pid} is still there")
        if self._black_box:
            self._black_box.close()
        if self._stop:
            self._stop.close()


def main() -> int:
    return runner.run("robot_node", RobotNode)


if __name__ == "__main__":
    sys.exit(main())
