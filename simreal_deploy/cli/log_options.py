"""Options of the commands that read a log."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.recording.reading.options import LogOptions

LogArgument = Annotated[
    Path, typer.Argument(metavar="LOG", help="A bag, a CSV or NPZ file, or a LeRobot data set.")
]

_PANEL = "Logs that others recorded"

TopicOption = Annotated[
    list[str] | None,
    typer.Option(
        "--topic",
        metavar="ROLE=TOPIC",
        help="Roles: joint_states, joint_command, joint_gains, imu, odom, cmd_vel.",
        rich_help_panel=_PANEL,
    ),
]
BagNamespaceOption = Annotated[
    str | None,
    typer.Option("--namespace", help="The robot's, among several.", rich_help_panel=_PANEL),
]
JointOrderOption = Annotated[
    str,
    typer.Option(
        "--joint-order",
        metavar="A,B,...",
        help="The joints of an array without names, such as a Float64MultiArray.",
        rich_help_panel=_PANEL,
    ),
]
CommandKindOption = Annotated[
    str | None,
    typer.Option(
        "--command-kind",
        metavar="position|velocity|effort",
        help="What such a command holds.",
        rich_help_panel=_PANEL,
    ),
]
ClockOption = Annotated[
    str | None,
    typer.Option(
        "--clock",
        metavar="header|log",
        help="Go by header stamps, or by the times of arrival.",
        rich_help_panel=_PANEL,
    ),
]
LerobotUnitsOption = Annotated[
    str | None,
    typer.Option(
        "--lerobot-units",
        metavar="deg|percent|rad",
        help="Of a LeRobot data set's positions; percent is its -100 to 100.",
        rich_help_panel=_PANEL,
    ),
]
LerobotEpisodesOption = Annotated[
    str,
    typer.Option(
        "--lerobot-episodes",
        metavar="0,3-5",
        help="The episodes to read of such a data set.",
        rich_help_panel=_PANEL,
    ),
]


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options above, which it gets as its keyword `options`."""
    shared = inspect.signature(_log_options).parameters
    own = dict(inspect.signature(command).parameters)
    del own["options"]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        options = _log_options(**{name: given.pop(name) for name in shared})
        command(**given, options=options)

    # Typer reads both.
    parameters = [*own.values(), *shared.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def with_robot(options: LogOptions, robot: str, model: str) -> LogOptions:
    """For a command that can do without `--robot`."""
    from simreal_deploy.robot.robot import Robot

    if model and not robot:
        raise InputError("needs --robot, whose model it replaces", field="--model")
    return replace(options, robot=Robot.load(robot, model) if robot else None)


def _log_options(
    topic: TopicOption = None,
    namespace: BagNamespaceOption = None,
    joint_order: JointOrderOption = "",
    command_kind: CommandKindOption = None,
    clock: ClockOption = None,
    lerobot_units: LerobotUnitsOption = None,
    lerobot_episodes: LerobotEpisodesOption = "",
) -> LogOptions:
    pairs = [each.replace(":=", "=").partition("=") for each in topic or []]
    for role, sign, _ in pairs:
        if not sign:
            problem = f"{role!r} has no role; write it as joint_states={role}"
            raise InputError(problem, field="--topic")
    names = joint_order.replace(",", " ").split()
    for field, given in (("--topic", [role for role, _, _ in pairs]), ("--joint-order", names)):
        if twice := repeated(given):
            raise InputError(f"has {twice!r} twice; keep one", field=field)
    return LogOptions(
        topics={role.strip(): name.strip() for role, _, name in pairs},
        namespace=namespace,
        joint_order=tuple(names),
        command_kind=_one_of("--command-kind", command_kind, "position", "velocity", "effort"),
        clock=_one_of("--clock", clock, "header", "log"),
        lerobot_units=_one_of("--lerobot-units", lerobot_units, "deg", "percent", "rad"),
        lerobot_episodes=tuple(map(_episodes, lerobot_episodes.replace(",", " ").split())),
    )


def _episodes(text: str) -> range:
    ends = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)
    if not ends or not (episodes := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
        problem = f"{text!r} is no number or rising range; write them as 0,3-5"
        raise InputError(problem, field="--lerobot-episodes")
    return episodes


def _one_of(field: str, value: str | None, *valid: str) -> Any:
    if value is not None and value not in valid:
        raise InputError(unknown("value", value, valid), field=field)
    return value
