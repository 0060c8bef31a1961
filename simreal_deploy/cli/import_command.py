"""simreal import"""

import math
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from simreal_deploy.cli.options import PluginOption, RobotOption, positive
from simreal_deploy.common.errors import InputError

_ACTIONS = "Joints and actions"
_TERMS = "Observations"
_MOTION = "Motion tracking"
_LEROBOT = "LeRobot"


class Quaternion(str, Enum):
    WXYZ = "wxyz"
    XYZW = "xyzw"


class Prefer(str, Enum):
    CONFIG = "config"
    NETWORK = "network"


class ActionOrder(str, Enum):
    LISTED = "listed"
    SIMULATOR = "simulator"


class AtEnd(str, Enum):
    HOLD = "hold"
    LOOP = "loop"
    STOP = "stop"


class Units(str, Enum):
    DEG = "deg"
    PERCENT = "percent"
    RAD = "rad"


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


def _option(panel: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **more)


def _above_zero(panel: str, metavar: str, text: str, **more: Any) -> Any:
    return _option(panel, metavar, text, callback=positive, **more)


def _from_zero(panel: str, metavar: str, text: str) -> Any:
    return _option(panel, metavar, text, callback=_finite, min=0)


def import_command(
    source: Annotated[Path, typer.Argument(help="The export: its folder, or one file of it.")],
    robot: RobotOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's new folder.")],
    network: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The network, where the export has none or several."),
    ] = None,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Infer the conventions from ticks logged in training."),
    ] = None,
    family: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="The description to read the export by."),
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Vouch for guessed conventions, for hardware.")
    ] = False,
    plugin: PluginOption = None,
    prefer: Annotated[
        Prefer | None,
        typer.Option(metavar="config|network", help="Which is right, where the two disagree."),
    ] = None,
    rate: Annotated[float | None, _above_zero(_ACTIONS, "HZ", "The policy's rate.")] = None,
    joint_order: Annotated[
        str | None, _option(_ACTIONS, "NAMES", "Comma-separated joints, isaac or model.")
    ] = None,
    root: Annotated[
        str | None, _option(_ACTIONS, "BODY", "The body that training took for the base.")
    ] = None,
    flip: Annotated[
        list[str] | None, _option(_ACTIONS, "JOINTS", "Joints of opposite sign in training.")
    ] = None,
    gains: Annotated[
        list[str] | None, _option(_ACTIONS, "JOINTS=KP,KD", "Gains, by name or pattern.")
    ] = None,
    hold: Annotated[
        list[str] | None, _option(_ACTIONS, "JOINTS=POSITION", "Where undriven joints are held.")
    ] = None,
    action_order: Annotated[
        ActionOrder | None,
        _option(_ACTIONS, "listed|simulator", "The order of an action with preserve_order."),
    ] = None,
    action_clip: Annotated[
        float | None, _from_zero(_ACTIONS, "X", "The bound on the network's output; 0 for none.")
    ] = None,
    term: Annotated[
        list[str] | None,
        _option(_TERMS, "LABEL=TERM", "What a term is: a name, or keys such as {scale: 2}."),
    ] = None,
    command_range: Annotated[
        list[str] | None, _option(_TERMS, "COLUMN=LOW,HIGH", "Training's range of a command.")
    ] = None,
    quaternion: Annotated[
        Quaternion | None, _option(_TERMS, "wxyz|xyzw", "The order in observed quaternions.")
    ] = None,
    gait_period: Annotated[float | None, _above_zero(_TERMS, "S", "The clock's period.")] = None,
    gait_standstill: Annotated[
        float | None,
        _from_zero(_TERMS, "X", "The command below which that clock reads zero; 0 for never."),
    ] = None,
    scan: Annotated[
        str | None, _option(_TERMS, "LENGTH,WIDTH,SPACING", "The height scan's grid, m.")
    ] = None,
    scan_offset: Annotated[
        float | None, _option(_TERMS, "M", "Subtracted from each height.", callback=_finite)
    ] = None,
    scan_body: Annotated[str | None, _option(_TERMS, "BODY", "The scanner's body.")] = None,
    motion: Annotated[Path | None, _option(_MOTION, "FILE", "The motion, CSV or NPZ.")] = None,
    motion_fps: Annotated[float | None, _above_zero(_MOTION, "HZ", "Its frame rate.")] = None,
    motion_start: Annotated[float | None, _from_zero(_MOTION, "S", "Where it starts.")] = None,
    motion_end: Annotated[float | None, _above_zero(_MOTION, "S", "Where it ends.")] = None,
    at_end: Annotated[AtEnd | None, _option(_MOTION, "hold|loop|stop", "What follows.")] = None,
    anchor: Annotated[str | None, _option(_MOTION, "BODY", "The body that tracks it.")] = None,
    max_tilt: Annotated[
        float | None, _above_zero(_MOTION, "RAD", "The tilt that counts as a fall.", max=3.1416)
    ] = None,
    dataset: Annotated[
        Path | None, _option(_LEROBOT, "FOLDER", "The data set that it was trained on.")
    ] = None,
    lerobot_units: Annotated[
        Units | None,
        _option(_LEROBOT, "deg|percent|rad", "Of its positions; percent is -100 to 100."),
    ] = None,
) -> None:
    """Make a bundle from a training framework's export."""
    from simreal_deploy.importers.importer import import_policy
    from simreal_deploy.importers.lerobot.reader import NAME as LEROBOT
    from simreal_deploy.importers.overrides import Overrides
    from simreal_deploy.policy.summary import summary
    from simreal_deploy.robot.robot import Robot

    places = _table("--hold", "JOINTS=POSITION", hold)
    overrides = Overrides(
        network=network,
        trace=trace,
        family=family,
        confirm=confirm or None,
        plugin=plugin or None,
        rate=rate,
        joint_order=joint_order,
        root=root,
        flip=[each.strip() for text in flip or () for each in text.split(",")] or None,
        gains=_table("--gains", "JOINTS=KP,KD", gains, least=0.0),
        hold={name: values[0] for name, values in places.items()} if places else None,
        prefer=prefer.value if prefer else None,
        action_order=action_order.value if action_order else None,
        action_clip=action_clip,
        term=dict(map(_term, term)) if term else None,
        command_range=_table("--command-range", "COLUMN=LOW,HIGH", command_range),
        quaternion=quaternion.value if quaternion else None,
        gait_period=gait_period,
        gait_standstill=gait_standstill,
        scan=_numbers("--scan", "LENGTH,WIDTH,SPACING", scan, 0.0) if scan is not None else None,
        scan_offset=scan_offset,
        scan_body=scan_body,
        motion=motion,
        motion_fps=motion_fps,
        motion_start=motion_start,
        motion_end=motion_end,
        at_end=at_end.value if at_end else None,
        anchor=anchor,
        max_tilt=max_tilt,
        dataset=dataset,
        lerobot_units=lerobot_units.value if lerobot_units else None,
    )
    loaded = Robot.load(robot)
    policy, assumptions = import_policy(source, loaded, output, overrides)
    print(summary(policy))
    for assumption in assumptions + loaded.assumptions():
        print(f"assumed: {assumption}")
    if guessed := policy.contract.guessed:
        print(f"guessed: {guessed}")
        if policy.contract.source == LEROBOT:  # it has no trace, and no camera to simulate
            print("For an arm or an emulator, give what is missing, or check it and add --confirm.")
        else:
            remedy = "settle that" if trace else "import it with --trace"
            print(f"It simulates. For hardware, {remedy}, or check it and add --confirm.")
    print(f"wrote {output}")


def _numbers(flag: str, form: str, text: str, least: float) -> Any:
    """The numbers of `text`, which has the shape of `form`."""
    name, _, listed = text.rpartition("=")
    try:
        values = tuple(float(word) for word in listed.split(","))
    except ValueError:
        values = ()
    valid = all(math.isfinite(value) and value >= least for value in values)
    if not valid or len(values) != form.count(",") + 1 or bool(name) != ("=" in form):
        signs = ", with no number below zero" if least == 0 else ""
        raise InputError(f"{text!r} does not fit; write {form}{signs}", field=flag)
    return values


def _table(
    flag: str, form: str, texts: list[str] | None, least: float = -math.inf
) -> dict[str, Any] | None:
    pairs = ((text.rpartition("=")[0], _numbers(flag, form, text, least)) for text in texts or ())
    return dict(pairs) or None


def _term(text: str) -> tuple[str, dict[str, Any]]:
    from simreal_deploy.common.yaml_file import parse_yaml

    label, _, entry = text.partition("=")
    try:
        value = parse_yaml(entry)
    except InputError:
        value = None
    keys = {"term": value} if isinstance(value, str | list) else value
    if not isinstance(keys, dict) or not isinstance(keys.get("lag", 0), int):
        problem = f"{text!r} does not fit; write LABEL=NAME, or 'LABEL={{term: NAME, scale: 2}}'"
        raise InputError(problem, field="--term")
    return label, keys
