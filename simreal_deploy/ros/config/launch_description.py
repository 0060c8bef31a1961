"""What both launch files describe."""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from simreal_deploy.common.errors import Exit, InputError
from simreal_deploy.ros.stack import Stack

_ARGUMENTS = {
    "policy": "A bundle's folder, or the name of one that ships.",
    "robot": "A robot.yaml, an MJCF or URDF file, or the name of a robot that ships.",
    "also": "More bundles to switch to, each BUNDLE or NAME=BUNDLE, parted by colons.",
    "then": "The policy that takes over when a motion ends.",
    "first_run": "The share of each torque limit and velocity command to use, such as 0.5.",
    "driver": "What connects to the robot.",
    "model": "An MJCF or URDF file, in place of the one that the robot file names.",
    "emulate": "Start the driver's emulator, and run on that.",
    "mishaps": "What the emulator does wrong, such as 'drop=0.05 silent@8'.",
    "world": "A world.yaml, or the name of one that ships. Simulation only.",
    "seed": "Draws the world.",
    "record": "A new folder for the recording.",
    "start": "Stand up and start the policy unasked. Not on hardware.",
    "command": "Such as 0.5,0,0. It holds until an operator sends another.",
    "commands": "A CSV file of commands, played from each start until an operator sends one.",
    "duration": "Seconds of running policy, or 0 for no end.",
    "lockstep": "The simulator waits for each command, and publishes /clock.",
    "namespace": "Of the nodes, their topics and their services.",
    "provider": "onnxruntime's execution provider.",
    "plugins": "Python files with your own terms, parted by colons.",
    "stamped_cmd_vel": "cmd_vel is a TwistStamped.",
    "view": "Serve a page that shows the robot, on 127.0.0.1.",
    "view_port": "The page's port, or 0 for any free one.",
    "twin": "Keep a simulation in step with the robot, and warn when they differ.",
    "twin_world": "What the twin knows of the robot: a world.yaml, or the name of one that ships.",
    "estimator": "The twin estimates parameters online with this: a folder, or a shipped name.",
    "follow_twin": "The policy drives a twin, which the robot follows. Fixed bases only.",
    "twin_leash": "Radians by which that twin may lead a joint, or 0 for the default.",
    "tf": "Publish tf and robot/markers, for RViz and Foxglove.",
    "gamepad": "The layout of joy: auto, off, or one from docs/driving.md.",
    "hanging": "The real robot's base is fixed clear of the ground, as an excitation needs.",
    "priority": "The servo process's real-time priority, 2 to 98, or 0 for none.",
    "lock_memory": "Keep the control loop's memory from being paged out.",
    "cpus": "Such as 3,1-2: the servo process's CPU, then any for the two nodes.",
    "inline_policy": "Run the first policy inside robot_node: quicker, but less isolated.",
    "lan": "Let other hosts reach a simulation.",
}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def describe(driver: str | None) -> LaunchDescription:
    """`driver` is the default one; with None, the user has to name it."""
    defaults = {name: getattr(Stack, name, None) for name in _ARGUMENTS} | {"driver": driver}
    arguments = [
        DeclareLaunchArgument(
            name, description=text, default_value=None if value is None else str(value).lower()
        )
        for (name, text), value in zip(_ARGUMENTS.items(), defaults.values(), strict=True)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_actions)])


def _typed(name: str, text: str) -> Any:
    default = getattr(Stack, name, "")
    try:
        return _FLAGS[text.lower()] if isinstance(default, bool) else type(default)(text)
    except (KeyError, ValueError):
        kind = "true or false" if isinstance(default, bool) else "a number"
        raise InputError(f"must be {kind}, but is {text!r}", field=name) from None


def _actions(context: Any) -> list[Any]:
    given = {name: _typed(name, LaunchConfiguration(name).perform(context)) for name in _ARGUMENTS}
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
