"""A ROS node inside a process that is not one of our nodes: a driver, a relay or an emulator."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterEvent
from rclpy.signals import SignalHandlerOptions

from simreal_deploy.drivers.topic_sensors import SIM
from simreal_deploy.ros.config import network
from simreal_deploy.ros.rclpy_release import make_executor, release


def dds_environment(
    inherited: Mapping[str, str], middleware: str, release: network.Release, *, emulated: bool
) -> dict[str, str]:
    """An emulation stays on this host. A real robot is looked for as far as the user lets ROS."""
    environment = dict(inherited)
    if not emulated:
        environment.setdefault(network.LAN_VARIABLE, "1")
    elif not network.obstacle(environment, middleware):  # else it takes the user's --lan
        environment[network.LAN_VARIABLE] = "0"
    network.configure(environment, middleware, release)
    return environment


@functools.cache
def _middleware() -> str:
    middleware = str(rclpy.get_rmw_implementation_identifier())
    too_late = getattr(type(ParameterEvent), "_TYPE_SUPPORT", None) is not None
    return network.STARTED_FAST_DDS if too_late and "fastrtps" in middleware else middleware


@contextlib.contextmanager
def _within(environment: Mapping[str, str]) -> Iterator[None]:
    def become(wanted: Mapping[str, str]) -> None:
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(dict(wanted.items() - os.environ.items()))

    before = dict(os.environ)
    become(environment)
    try:
        yield
    finally:
        become(before)


class EmbeddedNode:
    """Has its own context, takes no signals, and runs callbacks only in `spin`.

    In emulation the node is in `sim/` under robot_node's namespace.
    """

    def __init__(self, name: str, *, emulated: bool, events: bool = False) -> None:
        self._emulated = emulated
        home = os.environ.get(network.NAMESPACE_VARIABLE, "").strip("/")
        namespace = "/".join(filter(None, [home, SIM if emulated else ""]))
        self._context = rclpy.Context()
        with _within(dds_environment(os.environ, _middleware(), release(), emulated=emulated)):
            rclpy.init(
                args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO
            )
            self.node: Any = rclpy.create_node(
                name,
                context=self._context,
                namespace=f"/{namespace}",
                enable_rosout=False,
                start_parameter_services=False,
            )
        self._executor = make_executor(events=events, context=self._context)
        self._executor.add_node(self.node)

    def resolve(self, name: str) -> str:
        """The full name for one from the robot file. In emulation, absolute ones move too."""
        return str(self.node.resolve_topic_name(name.lstrip("/") if self._emulated else name))

    def spin(self, timeout: float) -> None:
        """Run one callback, waiting at most `timeout` seconds for it to be due."""
        self._executor.spin_once(timeout_sec=timeout)

    def close(self) -> None:
        self._executor.shutdown(timeout_sec=1.0)
        self.node.destroy_node()
        self._context.try_shutdown()
