"""What every node's process does around the node: DDS settings, signals, spinning, errors."""

import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
import rclpy.node
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.signals import SignalHandlerOptions

from simreal_deploy.common.errors import Exit, InputError, SimrealError
from simreal_deploy.common.real_time import (
    RealTime,
    collect_garbage,
    defer_garbage,
    yield_if_runaway,
)
from simreal_deploy.common.signals import Ending, end_with_parent, refuse_suspension
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.ros import shutdown
from simreal_deploy.ros.config import network
from simreal_deploy.ros.config.claim import claim, place
from simreal_deploy.ros.config.option import REQUIRED, Node
from simreal_deploy.ros.config.run_options import NodeOptions, parameters_of
from simreal_deploy.ros.rclpy_release import make_executor, release

SPIN_TIMEOUT = 0.5  # s; the executor is woken when the node ends


class NodeProcess:
    """One node. Its callbacks run in a thread, which leaves the main one free for signals."""

    events_executor = True
    """Use rclpy's faster executor, where the release has it."""

    def __init__(self, node: Any, ending: Ending) -> None:
        self.node = node
        self.log = node.get_logger()
        self.nodes = [node]
        """All that the process spins."""
        self.ending = ending
        """A signal has come, or a callback has failed."""
        self.failures: list[Exception] = []
        """Of callbacks. After one, no more are run."""
        self.born = time.monotonic()
        self.real_time: RealTime | None = None
        """The scheduling that a node on the control path takes once it is set up."""
        self.notes: list[str] = []
        """Warnings from a signal handler, for the executor's thread to log."""

    @property
    def failed(self) -> bool:
        return bool(self.failures)

    def fail(self, error: Exception) -> None:
        """End the process for an error in another thread than the main one."""
        self.failures.append(error)
        self.ending.request()

    def read_options(self, kind: Node, *required: str) -> NodeOptions:
        """Declare the node's parameters, and read them once. Other options keep their defaults."""
        values: dict[str, Any] = {"policy": "", "robot": ""}
        for parameter in parameters_of(kind):
            name = parameter.name
            descriptor = ParameterDescriptor(
                description=parameter.description, dynamic_typing=True, read_only=True
            )
            default = "" if parameter.default is REQUIRED else parameter.default
            given = self.node.declare_parameter(name, default, descriptor).value
            values[name] = parameter.from_parameter(given)
            if name in required and not values[name]:
                problem = f"is missing; add --ros-args -p {name}:=... ({parameter.description})"
                raise InputError(problem, field=name)
        return NodeOptions(**values)

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """On the steady clock, whatever `use_sim_time` says."""
        self.node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def where(self) -> str:
        return place(self.node.get_namespace())

    def work(self) -> int:
        """What the main thread does. The process ends when this returns."""
        while not self.ending:
            time.sleep(0.05)
        if not self.failed:
            shutdown.outlive_robot(self.node.get_namespace())
        return Exit.DONE

    def close(self) -> None:
        """Called last, with no callback running, even after an error."""


def take_signals() -> Ending:
    ending = Ending.on_signals()  # rclpy's handlers would close the context before our last words
    refuse_suspension()
    if parent := os.environ.pop(shutdown.PARENT_VARIABLE, ""):
        end_with_parent()
        if not Path("/proc", parent).exists():
            ending.request()
    return ending


@unblocked_output()
def run(name: str, kind: Callable[[Any, Ending], NodeProcess], *, alone: bool = True) -> int:
    """`alone`: a second of this name in the namespace is refused."""
    ending = take_signals()
    try:
        with network.configured(os.environ, rclpy.get_rmw_implementation_identifier(), release()):
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            node = rclpy.create_node(name)
        try:
            with claim(name, node.get_namespace()) if alone else contextlib.nullcontext():
                return _spin(kind(node, ending))
        finally:
            node.destroy_node()
            rclpy.shutdown()
    except SimrealError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status


def _spin(process: NodeProcess) -> int:
    executor = make_executor(events=process.events_executor)
    for node in process.nodes:
        executor.add_node(node)
    spinning = True

    def spin() -> None:
        try:
            while spinning:
                executor.spin_once(timeout_sec=SPIN_TIMEOUT)
                collect_garbage()
                while process.notes:
                    process.log.warning(process.notes.pop(0))
        except Exception as error:
            process.fail(error)

    defer_garbage()
    for note in process.real_time.for_node() if process.real_time else ():
        process.log.warning(note)
    yield_if_runaway(process.notes.append)
    thread = threading.Thread(target=spin, name="executor", daemon=True)
    thread.start()
    try:
        status = process.work()
    finally:
        spinning = False
        executor.wake()
        thread.join(2.0)
        process.close()
        executor.shutdown(timeout_sec=1.0)
        for node in process.nodes[1:]:
            node.destroy_node()
    for error in process.failures:
        if isinstance(error, SimrealError):
            raise error
        traceback.print_exception(error)
        return Exit.FAULT
    return status
