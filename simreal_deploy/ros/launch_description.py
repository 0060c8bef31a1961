"""What both launch files describe."""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from simreal_deploy.common.errors import Exit
from simreal_deploy.ros.config.option import REQUIRED, declarations
from simreal_deploy.ros.config.run_options import RunOptions
from simreal_deploy.ros.stack import Stack

_ARGUMENTS = declarations(RunOptions)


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
            additional_env=environment,
            output="screen",
            on_exit=on_exit,
        )
        for name, command, environment, _ in plan.processes
    ]
    return [*(LogInfo(msg=f"assumed: {text}") for text in plan.assumptions), *nodes]
