"""Options that several commands share."""

import math
from typing import Annotated

import typer

RobotOption = Annotated[
    str,
    typer.Option(
        "--robot", metavar="ROBOT", help="A robot.yaml, an MJCF or URDF file, or a shipped name."
    ),
]
ModelOption = Annotated[
    str, typer.Option("--model", metavar="FILE", help="An MJCF or URDF file, for the robot's own.")
]
DriverOption = Annotated[
    str,
    typer.Option(help="mujoco, unitree, feetech, dynamixel, can, ros2_control, or your FILE.py."),
]
EmulateOption = Annotated[
    bool, typer.Option("--emulate", help="Start the driver's emulator, and use it as the robot.")
]
MishapOption = Annotated[
    list[str] | None,
    typer.Option("--mishap", help="What the emulator does wrong, such as drop=0.05 or silent@8."),
]
WorldOption = Annotated[
    str, typer.Option("--world", metavar="WORLD", help="A world.yaml, or a shipped name.")
]
NamespaceOption = Annotated[str, typer.Option(help="Of the nodes, topics and services.")]
HangingOption = Annotated[
    bool, typer.Option("--hanging", help="The real robot's base is fixed, clear of the ground.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")]
ProviderOption = Annotated[str, typer.Option(help="onnxruntime's execution provider.")]
PluginOption = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file with your own terms; it is run."),
]


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above zero")
    return value


FirstRunOption = Annotated[
    float, typer.Option(metavar="SHARE", help="Of each torque limit and velocity, such as 0.5.")
]
