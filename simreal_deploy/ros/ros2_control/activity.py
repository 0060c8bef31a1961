"""Whether the controller and its hardware are active.

An inactive controller keeps its subscription and parameters, and has no lifecycle services. Three
other sources tell of it:

    <controller>/transition_event   at once, but only of changes
    /diagnostics of the manager     each second, but not on Humble
    the manager's list services     on request, but only with controller_manager_msgs installed
"""

import math
import time
from collections.abc import Callable, Collection
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import TransitionEvent
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages.polling import NeverExecuted, waiting
from simreal_deploy.ros.ros2_control.command_port import node_of, wait_for
from simreal_deploy.ros.ros2_control.settings import ControlSettings

try:
    from controller_manager_msgs import srv as manager_services
except ImportError:  # it comes with ros2_control, which this computer need not have
    manager_services = None

ACTIVE = "active"
CONTROLLERS = "Controllers Activity"
HARDWARE = "Hardware Components Activity"
NO_HARDWARE = "No hardware components"  # begins the summary if none is loaded, or none is active
FIRST_REPORT_TIMEOUT = 4.0  # s; discovery, and a few of the manager's periods
ASK_PERIOD = 0.5  # s
QOS = QoSProfile(depth=64, reliability=ReliabilityPolicy.BEST_EFFORT)


class PolledService:
    """Asks now and then, and never waits for the reply."""

    def __init__(self, node: Any, kind: Any, name: str, hear: Callable[[Any, int], None]) -> None:
        """`hear` gets each reply, and the ns at which it was sent."""
        self._client = node.create_client(kind, name, callback_group=NeverExecuted())
        self._hear = hear
        self._asked = -math.inf
        self.answered = False

    def poll(self) -> None:
        client = self._client
        with client.handle:
            header, reply = client.handle.take_response(client.srv_type.Response)
            if time.monotonic() - self._asked >= ASK_PERIOD and client.service_is_ready():
                self._asked = time.monotonic()
                client.handle.send_request(client.srv_type.Request())
        if header is not None:
            self.answered = True
            self._hear(reply, header.source_timestamp)


def failed_components(components: Collection[Any], interfaces: Collection[str]) -> list[str]:
    """Those of a manager's list that have one of these command interfaces, and are not active."""
    return [
        f"{each.name} is {each.state.label}"
        for each in components
        if each.state.label != ACTIVE
        and any(interface.name in interfaces for interface in each.command_interfaces)
    ]


class Activity:
    def __init__(self, ros: EmbeddedNode, settings: ControlSettings, joints: list[str]) -> None:
        self._ros = ros
        node = ros.node
        self._controller = ros.resolve(str(settings.controller))
        self._name = self._controller.rpartition("/")[2]
        self._manager = ros.resolve(settings.manager_node)
        self._interfaces = {f"{joint}/{settings.interface}" for joint in joints}
        self._state = ""
        self._state_time = 0
        self._failed: list[str] = []
        self._no_hardware = False
        self._events = self._subscribe(TransitionEvent, f"{self._controller}/transition_event")
        self._reports = self._subscribe(DiagnosticArray, ros.resolve("/diagnostics"), raw=True)
        self._services = []
        if manager_services:
            self._services = [
                PolledService(node, kind, f"{self._manager}/{name}", hear)
                for kind, name, hear in (
                    (manager_services.ListControllers, "list_controllers", self._hear_controllers),
                    (
                        manager_services.ListHardwareComponents,
                        "list_hardware_components",
                        self._hear_components,
                    ),
                )
            ]

    def _subscribe(self, kind: Any, topic: str, *, raw: bool = False) -> Any:
        return self._ros.node.create_subscription(
            kind, topic, lambda _: None, QOS, callback_group=NeverExecuted(), raw=raw
        )

    @property
    def trouble(self) -> str:
        """Why commands do not reach the motors, as far as is known."""
        if self._failed or self._no_hardware:
            which = f"the component {listed(self._failed)}" if self._failed else "none is active"
            remedy = "see the manager's log, and `ros2 control list_hardware_components`"
            return f"the hardware of {self._controller} has stopped: {which}; {remedy}"
        if self._state not in ("", ACTIVE):
            return (
                f"{self._controller} is {self._state}, so its commands are dropped; see the "
                "manager's log for a hardware error, and activate it with "
                f"`ros2 control switch_controllers --activate {self._name}`"
            )
        return ""

    def connect(self) -> None:
        """Wait for the first report, if there is a manager to give one."""

        def told() -> bool:
            self.survey()
            return bool(self._state) and all(service.answered for service in self._services)

        if self._manager in self._nodes():
            wait_for(self._ros, told, FIRST_REPORT_TIMEOUT)

    def finding(self) -> Finding:
        self.survey()
        if self.trouble:
            return failure("active", self.trouble)
        if self._state:
            return Finding("ok", "active", f"{self._controller} is active")
        if self._manager not in self._nodes():
            remedy = "name the controller's in drivers.ros2_control.manager"
            return Finding("warning", "active", f"not checked: no node {self._manager}; {remedy}")
        remedy = (
            "check that it is this controller's manager, and is not frozen"
            if self._services
            else "install controller_manager_msgs here, so that it can be asked"
        )
        text = f"{self._manager} does not tell whether {self._controller} is active"
        return failure("active", f"{text}; {remedy}")

    def listen(self) -> None:
        """Cheap enough for each tick."""
        for event, info in waiting(self._events):
            label = event.goal_state.label
            self._note("inactive" if label == "deactivating" else label, info["source_timestamp"])

    def survey(self) -> None:
        for service in self._services:
            service.poll()
        for data, info in waiting(self._reports):
            if CONTROLLERS.encode() in data:  # other nodes' reports are not worth decoding
                report = deserialize_message(data, DiagnosticArray)
                self._hear_report(report, info["source_timestamp"])
        self.listen()

    def _note(self, state: str, sent: int) -> None:
        """A report may have been overtaken by an event. Both have the manager's clock."""
        if sent >= self._state_time:
            self._state = state
            self._state_time = sent

    def _hear_controllers(self, reply: Any, sent: int) -> None:
        for controller in reply.controller:
            if controller.name == self._name:
                self._note(controller.state, sent)

    def _hear_components(self, reply: Any, sent: int) -> None:
        self._failed = failed_components(reply.component, self._interfaces)

    def _hear_report(self, report: Any, sent: int) -> None:
        for status in report.status:
            source, _, task = status.name.rpartition(": ")
            if task == CONTROLLERS and self._is_manager(source):
                for each in status.values:
                    if each.key == f"{self._name}.state":
                        self._note(each.value, sent)
            elif task == HARDWARE and self._is_manager(source):
                self._no_hardware = status.message.startswith(NO_HARDWARE)

    def _is_manager(self, source: str) -> bool:
        """By default a report has no namespace, so it may be of another robot's manager."""
        if source.startswith("/"):
            return source == self._manager
        publishers = self._ros.node.get_publishers_info_by_topic(self._reports.topic_name)
        return {node_of(each) for each in publishers if each.node_name == source} == {self._manager}

    def _nodes(self) -> set[str]:
        nodes = self._ros.node.get_node_names_and_namespaces()
        return {f"{namespace.rstrip('/')}/{name}" for name, namespace in nodes}
