"""What every node's process does around the node: DDS settings, signals, spinning, errors."""

import contextlib
import importlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
import rclpy.node
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from simreal_deploy.common.errors import Exit, InputError, SimrealError
from simreal_deploy.common.real_time import RealTime, collect_garbage, defer_garbage
from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.config import network
from simreal_deploy.ros.config.claim import claim, domain
from simreal_deploy.safety.limits import check_first_run

DISCOVERY_TIMEOUT = 5.0  # s before a node says which link is missing

Value = TypeVar("Value", str, bool, float)


class Program:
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
        self.born = time.monotonic()
        self.real_time: RealTime | None = None
        """What it takes once it is set up, if commands pass through it."""

    def parameter(self, name: str, default: Value, description: str) -> Value:
        """Read once, at the start."""
        described = ParameterDescriptor(
            description=description, dynamic_typing=True, read_only=True
        )
        value = self.node.declare_parameter(name, default, described).value
        if isinstance(default, str):
            return str(value) if isinstance(value, str | int | float) else ",".join(map(str, value))
        if isinstance(value, bool) != isinstance(default, bool) or not isinstance(
            value, int | float
        ):
            kind = "true or false" if isinstance(default, bool) else "a number"
            raise InputError(f"must be {kind}, but is {value!r}", field=name)
        return type(default)(value)

    def required(self, name: str, description: str) -> str:
        if not (value := self.parameter(name, "", description)):
            raise InputError(
                f"is missing; add --ros-args -p {name}:=... ({description})", field=name
            )
        return value

    def first_run(self) -> float:
        return check_first_run(self.parameter("first_run", 1.0, "share of torque and commands"))

    def wants_real_time(self, *, lockstep: bool = False) -> RealTime:
        """For a node that commands pass through."""
        self.real_time = RealTime(
            int(self.parameter("priority", 0.0, "the servo process's, in SCHED_FIFO; 0 for none")),
            self.parameter("lock_memory", False, "keep memory from being paged out"),
            self.parameter("cpus", "", "the servo process's CPU, then any for the nodes"),
        )
        self.real_time.check(lockstep=lockstep)
        return self.real_time

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """On the steady clock, whatever `use_sim_time` says."""
        self.node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def where(self) -> str:
        return f"namespace {self.node.get_namespace()} of ROS_DOMAIN_ID {domain()}"

    def work(self) -> int:
        """The main thread's share. The process ends when it returns."""
        while not self.ending:
            time.sleep(0.05)
        return Exit.DONE

    def close(self) -> None:
        """Called last, with no callback running, even after an error."""


def _executor(program: Program) -> Any:
    if program.events_executor and os.environ.get("SIMREAL_EXECUTOR") != "single":
        with contextlib.suppress(ImportError):
            return importlib.import_module("rclpy.experimental").EventsExecutor()
    return SingleThreadedExecutor()


def release() -> network.Release:
    """By what rclpy has, since ROS_DISTRO is unset with the wheels."""
    if hasattr(rclpy, "InitContextManager"):
        return network.Release.KILTED
    informed = hasattr(rclpy.subscription.Subscription, "CallbackType")
    return network.Release.JAZZY if informed else network.Release.HUMBLE


def run(name: str, kind: Callable[[Any, Ending], Program], *, alone: bool = True) -> int:
    """`alone`: a second of this name in the namespace is refused."""
    ending = Ending.on_signals()  # rclpy's handlers would close the context before our last words
    try:
        network.configure(os.environ, rclpy.get_rmw_implementation_identifier(), release())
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


def _spin(program: Program) -> int:
    executor = _executor(program)
    failures = []
    for node in program.nodes:
        executor.add_node(node)
    spinning = True

    def spin() -> None:
        try:
            while spinning:
                executor.spin_once(timeout_sec=0.05)
                collect_garbage()
        except Exception as error:
            failures.append(error)
            program.ending.request()

    defer_garbage()
    for note in program.real_time.for_node() if program.real_time else ():
        program.log.warning(note)
    thread = threading.Thread(target=spin, name="executor", daemon=True)
    thread.start()
    try:
        status = program.work()
    finally:
        spinning = False
        thread.join(2.0)
        program.close()
        executor.shutdown(timeout_sec=1.0)
        for node in program.nodes[1:]:
            node.destroy_node()
    for error in failures:
        if isinstance(error, SimrealError):
            raise error
        traceback.print_exception(error)
        return Exit.FAULT
    return status
