"""mjlab's camera sensors: one of the model's cameras, or one that the sensor adds."""

import math

import mujoco

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import Number, Positive, parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.cameras import (
    Sensor,
    field_of_view,
    looking,
    mount,
    mount_on,
)
from simreal_deploy.importers.isaac_lab.frames import Offset
from simreal_deploy.robot.camera import WORLD, Side
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.tool_frame import compose, inverted

DEFAULT_FOVY = 45.0  # degrees


class _Camera(ExportSection):
    name: str
    camera_name: str | None = None
    parent_body: str | None = None
    pos: tuple[Number, Number, Number] = (0.0, 0.0, 1.0)
    quat: tuple[Number, Number, Number, Number] = (1.0, 0.0, 0.0, 0.0)
    fovy: Positive | None = None
    width: Side
    height: Side
    orthographic: bool = False


def read_camera(draft: Draft, robot: Robot, entry: Entry, start: Offset) -> Sensor:
    """`start` is where the scene has the robot's model. MuJoCo Warp renders no hit as 0."""
    config = parse(_Camera, entry)
    if config.orthographic:
        raise InputError("is on, as in no real camera; train without", field="orthographic")
    camera: Entry = {"width": config.width, "height": config.height}
    if config.camera_name:
        return Sensor(camera | _of_model(draft, robot, config), 0.0)
    pose = looking(Offset(pos=config.pos, rot=config.quat).pose(w_last=False), "opengl")
    if config.parent_body:
        place = mount_on(draft, robot, config.name, config.parent_body.rpartition("/")[2], pose)
    else:
        base = start.pose(w_last=False)
        place = mount(WORLD, pose if robot.floating else compose(inverted(base), pose))
    camera |= pruned(fov=field_of_view(_spans(config, config.fovy or DEFAULT_FOVY)), mount=place)
    return Sensor(camera, 0.0)


def _spans(config: _Camera, fovy: float) -> list[float]:
    down = 2 * math.tan(math.radians(fovy) / 2)
    return [down * config.width / config.height, down]


def _of_model(draft: Draft, robot: Robot, config: _Camera) -> Entry:
    model = robot.source.model
    name = str(config.camera_name).rpartition("/")[2]
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, name) < 0:
        raise InputError(
            f"is {name}, whose pose and optics are in training's MJCF, and "
            f"{robot.source.path.name} has no such camera; copy that element into it",
            field="camera_name",
        )
    own = model.camera(name)
    if own.mode[0] != mujoco.mjtCamLight.mjCAMLIGHT_FIXED:
        raise InputError(f"is {name}, which tracks a body; train with a fixed camera")
    pose = looking((*own.pos.tolist(), *own.quat.tolist()), "opengl")
    body = model.body(own.bodyid[0])
    place = mount_on(draft, robot, config.name, body.name, pose) if body.id else mount(WORLD, pose)
    sensor = model.cam_sensorsize[own.id].tolist()
    if not sensor[1]:
        spans = _spans(config, config.fovy or float(own.fovy[0]))
        return pruned(fov=field_of_view(spans), mount=place)
    # The image is the largest part of the sensor that has its aspect ratio.
    aspect = config.width / config.height
    width, height = min(sensor[0], sensor[1] * aspect), min(sensor[1], sensor[0] / aspect)
    fx, fy, cx, cy = model.cam_intrinsic[own.id].tolist()
    centre = [0.5 - cx / width, 0.5 - cy / height] if cx or cy else None
    return pruned(fov=field_of_view([width / fx, height / fy]), centre=centre, mount=place)
