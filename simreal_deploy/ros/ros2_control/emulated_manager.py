"""What a controller manager publishes about its controller and its hardware."""

import math
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.msg import State, TransitionEvent

from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.ros2_control.settings import ControlSettings

REPORT_PERIOD = 0.1  # s; a real manager's default of 1 s would hold up each start
INACTIVE = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")
ACTIVE = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
ACTIVATING = State(id=State.TRANSITION_STATE_ACTIVATING, label="activating")
DEACTIVATING = State(id=State.TRANSITION_STATE_DEACTIVATING, label="deactivating")


class EmulatedManager:
    """`ros` is the controller's node. As in ros2_control, the two share a process."""

    def __init__(self, ros: EmbeddedNode, settings: ControlSettings) -> None:
        controller = ros.resolve(str(settings.controller))
        namespace, _, self._name = ros.resolve(settings.manager_node).rpartition("/")
        self._controller = controller.rpartition("/")[2]
        self._node: Any = rclpy.create_node(
            self._name,
            namespace=namespace or "/",
            context=ros.node.context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._reports = self._node.create_publisher(DiagnosticArray, ros.resolve("/diagnostics"), 1)
        events = f"{controller}/transition_event"
        self._events = ros.node.create_publisher(TransitionEvent, events, 10)
        self._active = True
        self._reported = -math.inf

    def report(self, now: float, *, controller: bool, hardware: bool) -> None:
        """Each flag is whether that part is active."""
        if controller != self._active:
            self._active = controller
            way = (INACTIVE, ACTIVATING, ACTIVE) if controller else (ACTIVE, DEACTIVATING, INACTIVE)
            for start, goal in (way[:2], way[1:]):
                self._events.publish(TransitionEvent(start_state=start, goal_state=goal))
        if now - self._reported >= REPORT_PERIOD:
            self._reported = now
            self._reports.publish(DiagnosticArray(status=self._statuses(hardware)))

    def _statuses(self, hardware: bool) -> list[Any]:
        state = ACTIVE if self._active else INACTIVE
        controllers = DiagnosticStatus(
            name=f"{self._name}: Controllers Activity",
            values=[KeyValue(key=f"{self._controller}.state", value=state.label)],
        )
        components = DiagnosticStatus(name=f"{self._name}: Hardware Components Activity")
        if not hardware:
            components.level = DiagnosticStatus.WARN
            components.message = "No hardware components are currently active"
        return [controllers, components]

    def close(self) -> None:
        self._node.destroy_node()
