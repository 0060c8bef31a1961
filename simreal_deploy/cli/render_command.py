"""simreal render"""

import enum
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.log_options import LogArgument, reads_logs
from simreal_deploy.cli.options import ModelOption, RobotOption, positive
from simreal_deploy.cli.progress import progress
from simreal_deploy.cli.video_options import AzimuthOption, ElevationOption, SizeOption, view_of
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.share import user_path
from simreal_deploy.recording.reading.options import LogOptions

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot


class Ghost(enum.Enum):
    TWIN = "twin"
    PREDICTION = "prediction"


@reads_logs
def render_command(
    log: LogArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.mp4", help="A new file.")],
    robot: RobotOption = "",
    model: ModelOption = "",
    start: Annotated[float | None, typer.Option(help="s after the log's first sample.")] = None,
    end: Annotated[float | None, typer.Option(help="s, likewise.")] = None,
    speed: Annotated[float, typer.Option(help="0.25 is slow motion.", callback=positive)] = 1.0,
    ghost: Annotated[
        Ghost | None, typer.Option(help="Show this over the robot.", case_sensitive=False)
    ] = None,
    world: Annotated[
        str, typer.Option("--world", metavar="WORLD", help="The ghost's, such as a fitted one.")
    ] = "",
    horizon: Annotated[
        float | None,
        typer.Option(
            help="s after which a prediction starts again. Unset: 0.5 on legs, else never.",
            callback=positive,
        ),
    ] = None,
    size: SizeOption = None,
    azimuth: AzimuthOption = None,
    elevation: ElevationOption = None,
    *,
    options: LogOptions,
) -> None:
    """Make a video of a log, with the twin or a prediction as a ghost."""
    from simreal_deploy.recording.reading.log import read_log
    from simreal_deploy.rendering.log_footage import between, frame_rows, log_footage, unbroken
    from simreal_deploy.rendering.log_poses import LogPoses
    from simreal_deploy.rendering.video_file import require_video
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.ghosts import Ghosts

    if world and not ghost:
        raise InputError("is a ghost's; add --ghost twin or --ghost prediction", field="--world")
    if horizon and ghost is not Ghost.PREDICTION:
        raise InputError("is a prediction's; add --ghost prediction", field="--horizon")
    view = view_of(size, azimuth, elevation)
    require_video(output := user_path(output), view)
    log = user_path(log)
    loaded = _robot(log, robot, model)
    known = World.load(world)
    with progress("reading", brief=True) as show:
        read = read_log(log, replace(options, robot=loaded), show).for_robot(loaded)
    part = between(read, start, end)
    rows = frame_rows(part, speed)
    poses = LogPoses(loaded, part, rows)
    notes = [*loaded.assumptions(), *read.assumptions, *poses.notes]
    if (gaps := len(unbroken(part)) - 1) > 0:
        notes.append(f"the video skips the log's gaps, of which there are {gaps}")
    remarks = [log.absolute().name]
    if speed != 1:
        remarks.append(f"at {speed:g} times its speed")
    second = None
    captions = [""] * len(rows)
    if ghost:
        ghosts = Ghosts(loaded, known, part, rows, poses)
        with progress(f"simulating the {ghost.value}", brief=True) as show:
            second = ghosts.twin(show) if ghost is Ghost.TWIN else ghosts.prediction(horizon, show)
        notes += ghosts.notes
        captions = ghosts.captions
        remarks.append(f"with the {ghost.value} in blue")
    texts = [f"{', '.join(remarks)}\n{each}" for each in captions]
    origin = float(read.time[0])
    footage = log_footage(
        loaded, part, rows, poses.qpos, origin=origin, remarks=texts, ghost=second
    )
    print_assumptions(dict.fromkeys([*notes, *footage.scenery.notes]))
    with progress("rendering") as show:
        footage.write(output, view, show)
    print(f"wrote {output}: {footage.duration:.1f} s")


def _robot(log: Path, given: str, model: str) -> "Robot":
    """The one given, or else the copy in a recording."""
    from simreal_deploy.recording.folder import ROBOT_FOLDER
    from simreal_deploy.recording.reading.bag_files import METADATA, SUFFIXES
    from simreal_deploy.robot.robot import Robot

    if not log.exists():
        raise InputError("does not exist; check the path", file=log)
    folder = log.parent if log.name.endswith((METADATA, *SUFFIXES)) else log
    recorded = folder / ROBOT_FOLDER / "robot.yaml"
    if not (given or recorded.is_file()):
        raise InputError("has no robot of its own to draw; give --robot", file=log)
    return Robot.load(given or recorded, model)
