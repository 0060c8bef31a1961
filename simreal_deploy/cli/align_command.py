"""simreal align"""

import contextlib
import importlib.util
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.options import ModelOption, NamespaceOption, PluginOption, RobotOption
from simreal_deploy.common.errors import Exit, InputError, located, unknown
from simreal_deploy.common.share import user_path

if TYPE_CHECKING:
    from simreal_deploy.commissioning.alignment.look import CameraTopics, Look
    from simreal_deploy.commissioning.alignment.overlay import Aligner, Overlay
    from simreal_deploy.policy.policy import Policy

WATCH_PERIOD = 1.0  # s
_PICTURE = "For a picture file"


def align_command(
    policy: Annotated[str, typer.Option(metavar="BUNDLE", help="It has training's camera.")],
    robot: RobotOption,
    source: Annotated[
        Path | None, typer.Argument(help="A bag, or a PNG or JPEG. Without one, the live topics.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.html", help="A new page with the overlays."),
    ] = None,
    image: Annotated[str, typer.Option(metavar="NAME", help="One of several images.")] = "",
    topic: Annotated[str, typer.Option(help="Of the camera's images, live or in the bag.")] = "",
    watch: Annotated[
        bool, typer.Option("--watch", help="Live: print the figures each second, until Ctrl-C.")
    ] = False,
    at: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="The time in a bag.")] = 0.0,
    joints: Annotated[
        str, typer.Option(metavar="NAME=RAD,...", help="The pose.", rich_help_panel=_PICTURE)
    ] = "",
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE.yaml", help="camera_calibration's.", rich_help_panel=_PICTURE),
    ] = None,
    fov: Annotated[
        float | None,
        typer.Option(min=5, max=170, help="Degrees across.", rich_help_panel=_PICTURE),
    ] = None,
    model: ModelOption = "",
    plugin: PluginOption = None,
    namespace: NamespaceOption = "",
    lan: Annotated[
        bool, typer.Option("--lan", help="Listen to other hosts too, as a run on hardware does.")
    ] = False,
) -> None:
    """Lay a real camera's image over the simulated one, and say which way to turn the camera."""
    from simreal_deploy.commissioning.alignment.look import CameraTopics
    from simreal_deploy.commissioning.alignment.overlay import Aligner
    from simreal_deploy.commissioning.alignment.page import alignment_page
    from simreal_deploy.pages.output import require_new, write_new
    from simreal_deploy.policy.policy import Policy
    from simreal_deploy.recording.reading.log import is_bag
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.ros.cameras.sources import real_sources

    if output:
        require_new(output := user_path(output))
    source = source and user_path(source)
    kind = "the live topics" if source is None else "a bag" if is_bag(source) else "a picture file"
    for flag, given, kinds in (
        ("--watch", watch, ["the live topics"]),
        ("--at", at, ["a bag"]),
        ("--topic", topic, ["the live topics", "a bag"]),
        ("--joints", joints, ["a picture file"]),
        ("--calibration", calibration, ["a picture file"]),
        ("--fov", fov, ["a picture file"]),
    ):
        if given and kind not in kinds:
            raise InputError(f"is for {' or '.join(kinds)}, not {kind}; leave it out", field=flag)
    loaded = Policy.load(policy, Robot.load(robot, model), plugins=plugin or ())
    name = _image_name(loaded, image)
    camera = next(each for each in real_sources(loaded, {name: topic}) if each.name == name)
    topics = CameraTopics(camera.topic, camera.info_topic, camera.settings)
    with located(loaded.bundle.path):
        aligner = Aligner(loaded.robot, name, camera.spec)
    if source is None:
        overlay = _live(aligner, loaded, topics, namespace, watch=watch, lan=lan)
    else:
        if is_bag(source):
            look = _recorded(source, loaded, name, topics, namespace, at, chosen=bool(topic))
        else:
            look = _pictured(source, loaded, name, topics, joints, calibration, fov)
        with located(source):
            overlay = aligner.compare(look)
    print_assumptions(overlay.notes)
    rows = list(overlay.advice())
    for what, error, move in rows:
        print(f"{what:7}{error:>10}  {move or 'good'}")
    print(f"{'basis  ' if rows else 'unknown:'} {overlay.basis}")
    if output:
        write_new(output, alignment_page(name, overlay).html())
        print(f"wrote   {output}")
    raise typer.Exit(Exit.DONE if rows else Exit.FAULT)


def _image_name(policy: "Policy", given: str) -> str:
    if not policy.images:
        raise InputError("has no `images`, so there is no camera to align", file=policy.bundle.path)
    if not given and len(policy.images) > 1:
        raise InputError(f"is missing; choose among {', '.join(policy.images)}", field="--image")
    if given and given not in policy.images:
        raise InputError(unknown("image", given, policy.images), field="--image")
    return given or next(iter(policy.images))


def _live(
    aligner: "Aligner",
    policy: "Policy",
    topics: "CameraTopics",
    namespace: str,
    *,
    watch: bool,
    lan: bool,
) -> "Overlay":
    from simreal_deploy.ros.config.network import check_names

    check_names(namespace)
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("rclpy is missing; source ROS 2, or install this package's `ros` extra")
    from simreal_deploy.ros.cameras.live_looks import LiveLooks

    with contextlib.closing(LiveLooks(policy.robot, topics, namespace, lan=lan)) as looks:
        overlay = aligner.compare(looks.look())
        with contextlib.suppress(KeyboardInterrupt):
            line = _line(overlay)
            while watch:
                print(line, flush=True)
                time.sleep(WATCH_PERIOD)
                look = looks.look()
                try:
                    line = _line(overlay := aligner.compare(look))
                except InputError as error:  # a hand may cover the lens
                    line = str(error)
    return overlay


def _line(overlay: "Overlay") -> str:
    parts = [move or f"{what} is good" for what, _, move in overlay.advice()]
    return "; ".join(parts) or overlay.basis


def _recorded(
    path: Path,
    policy: "Policy",
    name: str,
    topics: "CameraTopics",
    namespace: str,
    at: float,
    *,
    chosen: bool,
) -> "Look":
    """Our own recordings have the frames, which are fitted already, not the camera's topic."""
    from simreal_deploy.commissioning.alignment.look import CameraTopics, look_in_bag
    from simreal_deploy.policy.images.record import ImageChannel
    from simreal_deploy.recording.reading.bag import Bag
    from simreal_deploy.robot.robot_file import CameraSettings

    bag = Bag.open(path, namespace or None)
    own = ImageChannel(name, policy.images[name].spec)
    if "policy/images/" in topics.image:
        topics = topics._replace(settings=CameraSettings())
    elif not chosen and not bag.find(topics.image) and bag.find(own.topic):
        topics = CameraTopics(own.topic, own.info_topic, CameraSettings())
    return look_in_bag(bag, policy.robot, topics, at)


def _pictured(
    path: Path,
    policy: "Policy",
    name: str,
    topics: "CameraTopics",
    joints: str,
    calibration: Path | None,
    fov: float | None,
) -> "Look":
    from simreal_deploy.commissioning.alignment import look

    robot = policy.robot
    settings = topics.settings
    pixels = look.read_picture(path, settings.depth_unit)
    notes = []
    if calibration and fov:
        raise InputError("and --calibration both give the lens; keep one", field="--fov")
    if calibration:
        lens = look.read_lens(user_path(calibration), rectified=bool(settings.rectified))
    else:
        trained = policy.images[name].camera.fov
        assert trained is not None  # it has a mount
        lens = look.ideal_lens(pixels, math.radians(fov) if fov else trained[0])
        if not fov:
            across = f"{math.degrees(trained[0]):.1f} degrees across"
            notes.append(f"the picture sees training's {across}; give --calibration or --fov")
    pose = dict(zip(robot.joint_names, policy.stand_command.target_pos.tolist(), strict=True))
    given = _parse_joints(joints)
    with located(field="--joints"):
        pose |= {robot.joint_names[robot.index(joint)]: value for joint, value in given.items()}
    if len(given) < len(pose):
        notes.append("each joint that --joints does not name is in the policy's standing pose")
    return look.Look(pixels, lens, settings.upside_down, look.pose_log(robot, pose, None, notes))


def _parse_joints(text: str) -> dict[str, float]:
    joints = {}
    for word in text.replace(",", " ").split():
        name, _, number = word.partition("=")
        with contextlib.suppress(ValueError):
            joints[name] = float(number)
        if not math.isfinite(joints.get(name, math.nan)):
            raise InputError(f"{word!r} is no NAME=RAD; write it as elbow=0.5", field="--joints")
    return joints
