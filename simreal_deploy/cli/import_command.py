"""simreal import"""

from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.options import RobotOption, positive


def import_command(
    source: Annotated[Path, typer.Argument(help="The export: its folder, or one file of it.")],
    robot: RobotOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's new folder.")],
    network: Annotated[
        Path | None, typer.Option(help="The network, where the export has none or several.")
    ] = None,
    trace: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Work the conventions out from ticks logged in training."
        ),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(callback=positive, help="The policy's rate, Hz.")
    ] = None,
    gait_period: Annotated[
        float | None, typer.Option(callback=positive, help="The period of its gait clock, s.")
    ] = None,
    gait_standstill: Annotated[
        float | None,
        typer.Option(min=0, help="The command below which that clock reads zero; 0 for never."),
    ] = None,
) -> None:
    """Make a bundle from a training framework's export."""
    from simreal_deploy.importers.export import Overrides
    from simreal_deploy.importers.importer import import_policy
    from simreal_deploy.policy.summary import summary
    from simreal_deploy.robot.robot import Robot

    overrides = Overrides(
        network=network,
        trace=trace,
        rate=rate,
        gait_period=gait_period,
        gait_standstill=gait_standstill,
    )
    loaded = Robot.load(robot)
    policy, assumptions = import_policy(source, loaded, output, overrides)
    print(summary(policy))
    for assumption in assumptions + loaded.assumptions():
        print(f"assumed: {assumption}")
    print(f"wrote {output}")
