"""simreal report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.log_options import LogArgument, reads_logs, with_robot
from simreal_deploy.cli.options import ModelOption, PluginOption, RobotOption
from simreal_deploy.cli.progress import progress
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.share import user_path
from simreal_deploy.pages.text import printable
from simreal_deploy.recording.reading.options import LogOptions

if TYPE_CHECKING:
    from simreal_deploy.analysis.report.survey import Survey

KnownWorldOption = Annotated[
    str,
    typer.Option(
        "--world", metavar="WORLD", help="What you know of the robot, such as a fitted world."
    ),
]


def surveyed(
    log: Path,
    options: LogOptions,
    robot: str,
    model: str,
    world: str,
    plugins: list[str],
    *,
    truth: bool,
) -> "Survey":
    """Reads a log once, for a diagnosis or a report."""
    from simreal_deploy.analysis.report.survey import survey_log
    from simreal_deploy.policy.custom import load_plugins
    from simreal_deploy.sim.world import World

    load_plugins(plugins)
    known = World.load(world) if world else None
    options = with_robot(options, robot, model)
    with progress("reading", brief=True) as show:
        survey = survey_log(user_path(log), options, show, plugins, truth=truth)
    if known and not survey.robot:
        raise InputError("needs --robot, as the log has no robot of its own", field="--world")
    survey.world = known
    return survey


@reads_logs
def report_command(
    log: LogArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="A new file.")
    ],
    robot: RobotOption = "",
    model: ModelOption = "",
    world: KnownWorldOption = "",
    plugin: PluginOption = None,
    *,
    options: LogOptions,
) -> None:
    """Show what happened in a run, as one offline HTML page."""
    from simreal_deploy.analysis.report.build import build_report
    from simreal_deploy.pages.output import require_new, write_new

    require_new(output := user_path(output))
    survey = surveyed(log, options, robot, model, world, plugin or [], truth=True)
    page = build_report(survey)
    write_new(output, page.html())
    lines = [f"note     {note}" for note in survey.notes]
    lines += [f"{finding.level:8} {finding.text}" for finding in page.findings]
    print(*map(printable, [*lines, f"wrote    {output}"]), sep="\n")
