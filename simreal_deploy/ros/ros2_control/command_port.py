"""The command topic: who listens to it, in which order, and who else publishes."""

import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, listed
from simreal_deploy.common.names import repeated
from simreal_deploy.ros.config.claim import lock
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import conversions
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.ros2_control.settings import ControlSettings

DISCOVERY_TIMEOUT = 10.0  # s for discovery
ASK_AGAIN = 1.0  # s; a reply is lost until the server has discovered the client too
# A takeover process's publisher is known by this lifespan, which is too long to have any effect.
# Discovery brings it with the publisher, whereas a node's name can come later.
TAKEOVER_MARK = Duration(seconds=31_415_926)


def wait_for(ros: EmbeddedNode, condition: Callable[[], object], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not (met := bool(condition())) and time.monotonic() < deadline:
        ros.spin(0.01)
    return met


def node_of(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class CommandPort:
    """It has no publisher until `advertise`, so that looking does not fault another's run."""

    def __init__(self, ros: EmbeddedNode, settings: ControlSettings, names: Sequence[str]) -> None:
        self._ros = ros
        self._settings = settings
        self._names = list(names)
        self.topic = ros.resolve(settings.commands)
        self._controller = ros.resolve(settings.controller) if settings.controller else ""
        self._kind = Float64MultiArray if self._controller else JointState
        self._order = self._names
        self._outlet: tuple[Any, Template] | None = None
        self._verified: set[bytes] = set()
        self._lock: socket.socket | None = None
        self.mismatch = ""
        """Why the controller must not be commanded."""

    def connect(self) -> None:
        if not wait_for(self._ros, self._listeners, DISCOVERY_TIMEOUT):
            who = "a configured forward command controller" if self._controller else "a listener"
            raise DriverError(
                f"{self.topic} lacks {who} after {DISCOVERY_TIMEOUT:g} s; start it, and check "
                "ROS_DOMAIN_ID, the namespace and drivers.ros2_control in the robot file"
            )
        if self._controller:
            self._verified = self._listeners()
            self._order, interface = self._parameters()
            self.mismatch = self._mismatch(interface)

    def claim(self) -> None:
        """Become the one commander."""
        if rivals := self.rivals():
            raise DriverError(rivals)
        if not self.try_lock():
            raise DriverError(f"another run on this computer commands {self.topic}; end it")

    def try_lock(self) -> bool:
        self._lock = self._lock or lock(f"commander of {self.topic}")
        return self._lock is not None

    def release(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def advertise(self, *, takeover: bool = False) -> None:
        if self.mismatch:
            raise DriverError(self.mismatch)
        qos = QoSProfile(depth=1, lifespan=TAKEOVER_MARK) if takeover else QoSProfile(depth=1)
        publisher = self._ros.node.create_publisher(self._kind, self.topic, qos)
        self._outlet = publisher, Template(self._message, len(self._names))
        if not wait_for(self._ros, publisher.get_subscription_count, DISCOVERY_TIMEOUT):
            raise DriverError(f"no subscriber of {self.topic} takes a reliable, volatile publisher")

    def publish(self, values: Floats) -> None:
        """`values` are in the robot's order."""
        if self._outlet:
            self._outlet[0].publish(self._outlet[1].fill(values, time.time_ns()))

    def flush(self, timeout: float) -> None:
        if self._outlet:
            self._outlet[0].wait_for_all_acked(Duration(seconds=timeout))

    def rivals(self) -> str:
        """Words the other publishers, if there are any."""
        own = self._ros.node.get_name()
        others = [
            node_of(each)
            for each in self._ros.node.get_publishers_info_by_topic(self.topic)
            if each.node_name != own and each.qos_profile.lifespan != TAKEOVER_MARK
        ]
        return f"{listed(others)} also publishes on {self.topic}; end it" if others else ""

    def loss(self) -> str:
        """Words the listener's absence. A controller that came back may have another order."""
        listeners = self._listeners()
        if self._controller and not listeners & self._verified:
            self.mismatch = f"{self._controller} has gone or was reloaded; start the run again"
        return self.mismatch or ("" if listeners else f"nothing listens on {self.topic} any more")

    def _listeners(self) -> set[bytes]:
        """A recorder of the topic is no controller."""
        wanted = self._controller.rpartition("/")[2]
        return {
            bytes(each.endpoint_gid)
            for each in self._ros.node.get_subscriptions_info_by_topic(self.topic)
            if each.topic_type.endswith(f"/{self._kind.__name__}")
            and wanted in ("", each.node_name)
        }

    def _parameters(self) -> tuple[list[str], str]:
        ros = self._ros
        deadline = time.monotonic() + DISCOVERY_TIMEOUT
        client = ros.node.create_client(GetParameters, f"{self._controller}/get_parameters")
        try:
            while wait_for(ros, client.service_is_ready, deadline - time.monotonic()):
                reply = client.call_async(GetParameters.Request(names=["joints", "interface_name"]))
                if wait_for(ros, reply.done, ASK_AGAIN):
                    if len(values := reply.result().values) != 2:  # it lacks one of them
                        return [], ""
                    return list(values[0].string_array_value), values[1].string_value
                if time.monotonic() > deadline:
                    break
        finally:
            ros.node.destroy_client(client)
        raise DriverError(f"{self._controller} does not tell its parameters; is it frozen?")

    def _mismatch(self, interface: str) -> str:
        name = self._controller
        order = self._order
        wanted = self._settings.interface
        if not (order and interface):
            return f"{name} has no `joints` and `interface_name`; use a ForwardCommandController"
        if interface != wanted:
            remedy = "correct drivers.ros2_control.interface, or name another controller"
            return f"{name} commands {interface}, but the robot file says {wanted}; {remedy}"
        if missing := [joint for joint in self._names if joint not in order]:
            return f"{name} does not command {listed(missing)}; add them to its `joints`"
        if extra := [joint for joint in order if joint not in self._names]:
            remedy = "give them a controller of their own"
            return f"{name} also commands {listed(extra)}, which the model lacks; {remedy}"
        if twice := repeated(order):
            return f"{name} lists {twice} twice; keep one in its `joints`"
        return ""

    def _message(self, values: Floats) -> Any:
        if self._controller:
            order = np.array([self._names.index(name) for name in self._order])
            return Float64MultiArray(data=values[order].tolist())
        rows = [values] if self._settings.interface == "position" else [None, None, values]
        return conversions.joint_state(self._names, *rows)
