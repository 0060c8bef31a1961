"""simreal predict"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.log_options import LogArgument, reads_logs
from simreal_deploy.cli.options import ModelOption, RobotOption, WorldOption
from simreal_deploy.cli.progress import progress
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.share import user_path
from simreal_deploy.recording.reading.options import LogOptions


@reads_logs
def predict_command(
    log: LogArgument,
    robot: RobotOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new .npz file.")],
    world: WorldOption = "",
    model: ModelOption = "",
    *,
    options: LogOptions,
) -> None:
    """Replay a log's commands open loop in a world, and say how far its joints end up from it."""
    import io

    import numpy as np

    from simreal_deploy.analysis.log_units import require_radians
    from simreal_deploy.pages.output import require_new, write_new
    from simreal_deploy.recording.reading.log import read_log
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.predict import error_lines, predict_log

    output = user_path(output)
    if output.suffix != ".npz":
        raise InputError("is written as NPZ; end its name with .npz", file=output)
    require_new(output)
    loaded = Robot.load(robot, model)
    base = World.load(world)
    with progress("reading", brief=True) as show:
        read = read_log(user_path(log), replace(options, robot=loaded), show)
    require_radians(loaded, read)
    print_assumptions(loaded.assumptions())
    found = predict_log(loaded, base, read, lambda text: print_assumptions([text]))
    data = io.BytesIO()
    np.savez(data, time=read.time, joint_names=read.joint_names, **found)  # type: ignore[arg-type]
    write_new(output, data.getvalue())
    print(*error_lines(loaded, read, found["joint_pos"]), f"wrote {output}", sep="\n")
