"""simreal export"""

import sys
from typing import Annotated

import typer

from simreal_deploy.cli.options import ModelOption, RobotOption, positive
from simreal_deploy.common.errors import InputError, unknown

TARGETS = ("isaaclab", "mjlab", "mjcf")


def export_command(
    world: Annotated[str, typer.Argument(metavar="WORLD", help="A world.yaml, or a shipped name.")],
    robot: RobotOption,
    to: Annotated[str, typer.Option(metavar="TARGET", help="isaaclab, mjlab or mjcf.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A new file. Unset: print it.")
    ] = "",
    model: ModelOption = "",
    physics_dt: Annotated[
        float | None,
        typer.Option(callback=positive, help="s of training's physics step, to count delays in."),
    ] = None,
) -> None:
    """Turn a world into randomization terms for training, or into a calibrated model."""
    from simreal_deploy.common.share import find_world, user_path
    from simreal_deploy.pages.output import require_new, write_new
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.export.isaac_lab import to_isaac_lab
    from simreal_deploy.sysid.export.ledger import Ledger
    from simreal_deploy.sysid.export.mjcf import to_mjcf
    from simreal_deploy.sysid.export.mjlab import to_mjlab

    if to not in TARGETS:
        raise InputError(unknown("target", to, TARGETS), field="--to")
    if to == "mjcf" and physics_dt:
        raise InputError(
            "is for trainers; a model keeps its own, so leave it out", field="--physics-dt"
        )
    path = user_path(output) if output else None
    if path:
        require_new(path)
    loaded_world = World.load(find_world(world))
    loaded_robot = Robot.load(robot, model)
    if to == "mjcf":
        export = to_mjcf(loaded_world, loaded_robot, path.parent if path else None)
    else:
        to_trainer = to_mjlab if to == "mjlab" else to_isaac_lab
        export = to_trainer(Ledger(loaded_world, loaded_robot), physics_dt)
    if path:
        write_new(path, export.text)
        print("\n".join([*export.remarks, f"wrote {path}"]))
    else:
        sys.stdout.write(export.text)
        sys.stderr.writelines(f"{remark}\n" for remark in export.remarks)
