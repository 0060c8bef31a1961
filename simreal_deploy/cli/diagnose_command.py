"""simreal diagnose"""

import json
from typing import TYPE_CHECKING

from simreal_deploy.cli.log_options import LogArgument, reads_logs
from simreal_deploy.cli.options import JsonOption, ModelOption, PluginOption, RobotOption
from simreal_deploy.cli.report_command import KnownWorldOption, surveyed
from simreal_deploy.pages.text import printable
from simreal_deploy.recording.reading.options import LogOptions

if TYPE_CHECKING:
    from simreal_deploy.analysis.diagnosis.diagnose import Diagnosis


def _lines(result: "Diagnosis") -> list[str]:
    lines = [f"assumed: {text}" for text in result.assumed]
    lines += [f"not checked: {check}, as {why}" for check, why in result.unchecked.items()]
    for number, each in enumerate(result.findings, 1):
        lines.append(f"{number}. {result.headline(each)}")
        lines += [f"   {each.evidence}", f"   Next: {each.advice}"]
    conclusion = f"look first at {result.findings[0].layer}" if result.findings else "no finding"
    return [*lines, f"{conclusion}; {result.coverage()}"]


@reads_logs
def diagnose_command(
    log: LogArgument,
    as_json: JsonOption = False,
    world: KnownWorldOption = "",
    robot: RobotOption = "",
    model: ModelOption = "",
    plugin: PluginOption = None,
    *,
    options: LogOptions,
) -> None:
    """Say whether a run's trouble lies in the policy, the simulator, perception or control."""
    from simreal_deploy.analysis.diagnosis.diagnose import diagnose

    survey = surveyed(log, options, robot, model, world, plugin or [], truth=False)
    result = diagnose(survey, survey.world)
    if as_json:
        print(json.dumps(result.content()))
    else:
        print(*map(printable, _lines(result)), sep="\n")
