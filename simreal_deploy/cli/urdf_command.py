"""`simreal urdf`."""

from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.options import ModelOption
from simreal_deploy.common.share import user_path


def urdf_command(
    robot: Annotated[str, typer.Argument(metavar="ROBOT", help="A robot file, model or name.")],
    model: ModelOption = "",
    meshes: Annotated[
        Path | None, typer.Option(help="The folder for an MJCF's meshes; by default, a cache.")
    ] = None,
) -> None:
    """Print the robot's URDF, for robot_state_publisher."""
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.robot.urdf_writer import urdf_of

    print(urdf_of(Robot.load(robot, model), meshes and user_path(meshes)), end="")
