"""`simreal convert` and `simreal repair`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.log_options import LogArgument, reads_logs, with_robot
from simreal_deploy.cli.options import ModelOption, RobotOption
from simreal_deploy.cli.progress import progress
from simreal_deploy.common.share import user_path
from simreal_deploy.recording.reading.options import LogOptions


@reads_logs
def convert_command(
    log: LogArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new .csv or .npz file.")],
    robot: RobotOption = "",
    model: ModelOption = "",
    *,
    options: LogOptions,
) -> None:
    """Export a log as one table, a row a sample."""
    from simreal_deploy.common.output import require_new
    from simreal_deploy.recording.export import export_log
    from simreal_deploy.recording.reading.log import stream_log

    require_new(output := user_path(output))
    options = with_robot(options, robot, model)
    with progress("converting", brief=True) as show:
        source = functools.partial(stream_log, user_path(log), options)
        count, outline = export_log(source, output, show, options.robot)
    print_assumptions(outline.assumptions)
    joints = len(outline.joint_names)
    columns = ", ".join(outline.columns)
    print(f"wrote {output}: {count} samples of {joints} joints, with {columns}")


def repair_command(
    bag: Annotated[
        Path, typer.Argument(metavar="BAG", help="A bag's folder, or one of its files.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
) -> None:
    """Copy all that can be read of a damaged bag into a whole one."""
    from simreal_deploy.recording.reading.bag import Bag
    from simreal_deploy.recording.repair import repair_bag

    output = user_path(output)
    opened = Bag.open(user_path(bag), namespace="")  # every robot's topics are copied
    with progress("repairing", brief=True) as show:
        count = repair_bag(opened, output, show)
    for text in opened.damage or ["none was found"]:
        print(f"damage: {text}")
    print(f"wrote {output}: {count} messages")
