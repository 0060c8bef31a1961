"""What both launch files describe."""

import contextlib
import os
from typing import Any

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnShutdown
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from simreal_deploy.common.errors import Exit
from simreal_deploy.common.signals import refuse_suspension
from simreal_deploy.ros.config.option import REQUIRED, declarations
from simreal_deploy.ros.config.run_options import RunOptions
from simreal_deploy.ros.shutdown import PARENT_VARIABLE, ShutdownDeadline
from simreal_deploy.ros.stack import Stack

_ARGUMENTS = declarations(RunOptions)
_NEVER = "1e9"  # s, in place of launch's own timeouts, which know nothing of a stop
_POLL = 0.2  # s


def describe(driver: str | None) -> LaunchDescription:
    """`driver` is the default one; with None, the user has to name it."""
    arguments = [
        DeclareLaunchArgument(
            name,
            description=declaration.description,
            default_value=driver if name == "driver" else _as_text(declaration.default),
        )
        for name, declaration in _ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_actions)])


def _as_text(default: object) -> str | None:
    if default is REQUIRED:
        return None
    return str(default).lower() if isinstance(default, bool) else str(default)


def _actions(context: Any) -> list[Any]:
    given = {
        name: declaration.from_text(LaunchConfiguration(name).perform(context))
        for name, declaration in _ARGUMENTS.items()
    }
    # A namespace that an including file has pushed comes before our own.
    outer = context.launch_configurations.get("ros_namespace", "")
    if not given["namespace"].startswith("/"):
        given["namespace"] = f"{outer.rstrip('/')}/{given['namespace']}"
    plan = Stack(**given).plan()
    with contextlib.suppress(ValueError):  # only the main thread may
        refuse_suspension()  # or Ctrl-Z would leave the robot running, out of Ctrl-C's reach

    def on_exit(event: Any, context: Any) -> Any:
        ends_run = event.action is nodes[0] or (
            event.returncode == Exit.BAD_INPUT
            and not plan.processes[nodes.index(event.action)].optional
        )
        return (
            Shutdown(reason="the run has ended") if ends_run and not context.is_shutdown else None
        )

    nodes = [
        Node(
            executable=command[0],
            arguments=command[1:],
            exec_name=name,
            additional_env=environment | {PARENT_VARIABLE: str(os.getpid())},
            output="screen",
            on_exit=on_exit,
            sigterm_timeout=_NEVER,
            sigkill_timeout=_NEVER,
        )
        for name, command, environment, _ in plan.processes
    ]
    deadline = ShutdownDeadline(plan.namespace)
    on_shutdown = OnShutdown(on_shutdown=lambda *_: _kill_if_hung(None, nodes, deadline))
    notes = [LogInfo(msg=f"assumed: {text}") for text in plan.assumptions]
    return [*notes, RegisterEventHandler(on_shutdown), *nodes]


def _kill_if_hung(_: Any, nodes: list[Any], deadline: ShutdownDeadline) -> list[Any]:
    running = [node for node in nodes if node.process_details and node.return_code is None]
    if not running:
        return []
    killed = []
    if deadline.has_passed():
        # robot_node goes alone at first: the servo process then keeps the policy for its stop.
        killed = running[:1] if running[0] is nodes[0] else running
        deadline.restart()
    kills = [
        EmitEvent(
            event=SignalProcess(signal_number="SIGKILL", process_matcher=matches_action(node))
        )
        for node in killed
    ]
    again = OpaqueFunction(function=_kill_if_hung, args=[nodes, deadline])
    return [*kills, TimerAction(period=_POLL, actions=[again], cancel_on_shutdown=False)]
