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
WorldOption = Annotated[
    str, typer.Option("--world", metavar="WORLD", help="A world.yaml, or a shipped name.")
]
ProviderOption = Annotated[str, typer.Option(help="onnxruntime's execution provider.")]
PluginOption = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file with your own terms; it is run."),
]


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above zero")
    return value
