"""The console's ROS node. It hears only slow topics, and never waits for an answer."""

import functools
import math
import os
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rcl_interfaces.msg import Log
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.link import Link
from simreal_deploy.ros.config import network
from simreal_deploy.ros.config.claim import place, servo_address
from simreal_deploy.ros.console.robot_status import RobotStatus
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.velocity_publisher import VelocityPublisher
from simreal_deploy.ros.rclpy_release import release
from simreal_deploy.servo.messages import GANTRY, SERVICES, STOPS, SWITCH, Request, ServiceReply
from simreal_deploy.servo.payloads import RobotInfo

REPLY_TIMEOUT = 3.0  # s
REPEAT_STOP = 0.2  # s; a request is lost until both sides have discovered each other
QUEUE_DEPTH = 32
_ROSOUT = topics.Topic("/rosout", Log, foreign=True)
_LEVELS = {10: "DEBUG", 20: "INFO", 30: "WARN", 40: "ERROR"}


class ConsoleNode:
    def __init__(self, namespace: str, log: Callable[[str], None] | None = None) -> None:
        """`log` is given the nodes' log lines, as they would print them."""
        network.configure(os.environ, rclpy.get_rmw_implementation_identifier(), release())
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._namespace = namespace.strip("/")
        self._node = node = rclpy.create_node(
            f"console_{os.getpid()}",
            namespace=f"/{self._namespace}",
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self.robot = RobotStatus(place(namespace))
        self.velocity: VelocityPublisher | None = None
        """Once robot_node has said which type cmd_vel has."""
        self._presence = topics.PRESENCE.publisher(node)
        self.stopping = False
        """An estop is wanted, and has not been confirmed."""
        self._stop_sent = -math.inf
        self._busy = False
        self._clients = {name: node.create_client(Trigger, name) for name in SERVICES + GANTRY}
        self._calls: list[tuple[str, float, Any]] = []
        self._servo: Link | None = None
        self._listen(topics.MODE, lambda text: setattr(self.robot, "mode", text.data))
        self._listen(topics.ACTIVE_POLICY, lambda text: setattr(self.robot, "active", text.data))
        self._listen(topics.PROFILE, self._on_profile)
        self._listen(topics.ROBOT_INFO, self._on_robot)
        self._listen(topics.DIAGNOSTICS, self._on_diagnostics)
        if log:
            self._listen(_ROSOUT, functools.partial(self._on_log, log))

    def _listen(self, topic: topics.Topic, callback: Callable[[Any], None]) -> None:
        def take(message: Any) -> None:
            self._busy = True
            callback(message)

        topic.subscribe(self._node, take, depth=QUEUE_DEPTH)

    def _on_profile(self, message: Any) -> None:
        self.robot.take_profile(message.data)
        for service in {SWITCH + name for name in self.robot.policies} - self._clients.keys():
            self._clients[service] = self._node.create_client(Trigger, service)

    def _on_robot(self, message: Any) -> None:
        try:
            info = RobotInfo.decode(message.data)
        except InputError:
            return
        self.robot.needs_operator = info.needs_operator
        self.robot.first_run = info.first_run
        self.robot.gantry = info.gantry
        if self.velocity:
            self.velocity.close()
        self.velocity = VelocityPublisher(self._node, info.base_frame, stamped=info.stamped_cmd_vel)

    def _is_ours(self, node: str) -> bool:
        namespace, _, name = node.rpartition("/")
        ours = name.startswith(("robot_node", "policy_node", "recorder_node", "twin_node"))
        return ours and namespace == self._namespace

    def _on_diagnostics(self, message: Any) -> None:
        for node, hardware, report in conversions.reports_in(message):
            if self._is_ours(node):
                self.robot.take_report(time.monotonic(), hardware, report)

    def _on_log(self, log: Callable[[str], None], message: Any) -> None:
        if self._is_ours(message.name.replace(".", "/")):
            level = _LEVELS.get(message.level, "FATAL")
            log(f"[{level}] [{message.stamp.sec}.0] [{message.name}]: {message.msg}")

    def show_presence(self) -> None:
        self._presence.publish(String(data="console"))

    def call(self, service: str) -> None:
        """estop is repeated until it is confirmed. No other is kept for later."""
        if service == "estop":
            self.stopping = True
            self._stop_sent = -math.inf
            self._repeat_stop()
        elif self.stopping:
            self.robot.refusal = f"{service}: the estop is not confirmed yet"
        elif not self._send(service):
            self.robot.refusal = f"{service}: no robot_node offers it"

    def _send(self, service: str) -> bool:
        """A stop also goes straight to a servo process on this host, whatever ails robot_node."""
        if service in STOPS:
            self._servo = self._servo or Link.connect(servo_address(self._namespace))
            if self._servo:
                self._servo.send(Request(STOPS.index(service), service), droppable=True)
        direct = service in STOPS and self._servo is not None
        client = self._clients[service]
        if not client.service_is_ready():
            return direct
        self._calls.append((service, time.monotonic(), client.call_async(Trigger.Request())))
        return True

    def _hear_servo(self) -> None:
        while self._servo and isinstance(reply := self._servo.receive(), ServiceReply):
            self._take_reply(STOPS[reply.number], reply.success, reply.text)
        if self._servo and self._servo.closed:
            self._servo.close()
            self._servo = None

    def _take_reply(self, service: str, success: bool, text: str) -> None:
        if not success:
            self.robot.refusal = f"{service}: {text}"
        elif service == "estop":
            self.stopping = False

    def _repeat_stop(self) -> None:
        now = time.monotonic()
        if self.stopping and now - self._stop_sent > REPEAT_STOP and self._send("estop"):
            self._stop_sent = now

    def spin(self) -> None:
        """Take in what has come, but not without end."""
        for _ in range(QUEUE_DEPTH):
            self._busy = False
            self._executor.spin_once(timeout_sec=0.0)
            if not self._busy:
                break
        self._hear_servo()
        self._calls = [call for call in self._calls if not self._settle(*call)]
        self._repeat_stop()

    def _settle(self, service: str, sent: float, future: Any) -> bool:
        if future.done():
            self._take_reply(service, future.result().success, future.result().message)
            return True
        if time.monotonic() - sent < REPLY_TIMEOUT:
            return False
        self._clients[service].remove_pending_request(future)
        if service != "estop":
            self.robot.refusal = f"{service}: robot_node has not answered"
        return True

    def close(self) -> None:
        if self._servo:
            self._servo.close()
        self._executor.shutdown(timeout_sec=1.0)
        self._node.destroy_node()
        rclpy.shutdown()
