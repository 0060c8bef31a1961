"""The ray casters of Isaac Lab and mjlab: grids, rings, lidars and the Bpearl."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.height_scan import add_input, scan_term
from simreal_deploy.importers.images import FAR_AWAY
from simreal_deploy.importers.isaac_lab.config import SCAN_OFFSET, TermConfig
from simreal_deploy.importers.isaac_lab.frames import Offset, link
from simreal_deploy.robot.input_spec import HeightScan
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.rays import MAX_RAYS, Rays
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import rotate

RANGES = "ray_ranges"
"""What `--term` calls each ray's length, which only an author's own function reads."""
Many = Annotated[int, Field(ge=1, le=MAX_RAYS)]
Step = Annotated[Positive, Field(ge=0.01)]
Angle = Annotated[Number, Field(ge=-360, le=360)]


class _Parallel(ExportSection):
    direction: tuple[Number, Number, Number] = (0.0, 0.0, -1.0)


class _Grid(_Parallel):
    size: tuple[NotNegative, NotNegative]
    resolution: Positive
    ordering: Literal["xy", "yx"] = "xy"


class _Ring(ExportSection):
    radius: NotNegative
    num_samples: Many


class _Rings(_Parallel):
    rings: list[_Ring] = Field(max_length=100)
    include_center: bool = True


class _Lidar(ExportSection):
    channels: Many
    vertical_fov_range: tuple[Angle, Angle]
    horizontal_fov_range: tuple[Angle, Angle]
    horizontal_res: Step


class _Bpearl(ExportSection):
    horizontal_fov: Angle
    horizontal_res: Step
    vertical_ray_angles: list[Number]


class _Caster(ExportSection):
    prim_path: str
    offset: Offset = Offset()
    attach_yaw_only: bool | None = None
    ray_alignment: str = "base"
    max_distance: Positive = 1e6
    pattern_cfg: dict[str, Any]
    frame: Any = None
    """Only mjlab has it."""

    @property
    def alignment(self) -> str:
        return {None: self.ray_alignment, True: "yaw", False: "base"}[self.attach_yaw_only]


class _Pattern(NamedTuple):
    rays: Entry
    """As keys of `Rays`."""
    scan: Entry | None = None
    """As keys of `HeightScan`, if the rays are parallel."""
    direction: tuple[float, float, float] = (1.0, 0.0, 0.0)


def caster_term(
    draft: Draft,
    robot: Robot,
    scene: Entry,
    term: TermConfig,
    reads: str,
    *,
    w_last: Callable[[], bool],
) -> Entry:
    """`reads` is `height` or `range`. Vertical rays that only yaw are a height scan."""
    extra = term.params.model_extra or {}
    name = term.params.sensor_cfg.name if term.params.sensor_cfg else str(extra.get("sensor_name"))
    with located(draft.origin, f"scene.{name}"):
        entry = scene.get(name)
        if isinstance(entry, dict) and isinstance(entry.get("frame"), list | tuple):
            raise InputError("lists several; train with a sensor for each", field="frame")
        sensor = parse(_Caster, entry)
        with located(field="pattern_cfg"):
            pattern = _pattern(sensor.pattern_cfg)
        pose = sensor.offset.pose(w_last=w_last())
    body = _body(draft, robot, sensor.prim_path.rpartition("/")[2])
    offset = SCAN_OFFSET if term.params.offset is None else term.params.offset
    x, y, _ = rotate(pose[3:], pattern.direction)
    if pattern.scan and sensor.alignment == "yaw" and reads == "height" and math.hypot(x, y) < 1e-6:
        centre = list(pose[:2]) if any(pose[:2]) else None
        return scan_term(
            draft, robot, pattern.scan | pruned(offset=offset, centre=centre, body=body)
        )
    rays = pattern.rays | {
        "mount": pruned(
            body=draft.overrides.take("scan_body") or body, pos=list(pose[:3]), quat=list(pose[3:])
        ),
        "far": sensor.max_distance,
    }
    if reads == "height":  # Isaac Lab's hit is at infinity
        miss = extra.get("miss_value") if sensor.frame else -FAR_AWAY
        rays |= pruned(reads=reads, offset=offset, miss=miss)
    with located(draft.origin, f"scene.{name}"):
        size = parse(Rays, rays).size
    on_site = isinstance(sensor.frame, dict) and sensor.frame.get("type", "body") != "body"
    if not (simulated := sensor.alignment == "base" and not on_site):
        what = (
            f"the rays of {name} are not fixed to a body, so even in simulation a topic gives them"
        )
        draft.assume(what, "inputs in policy.yaml")
    stem = "height_scan" if reads == "height" else "ranges"
    return add_input(draft, stem, size, {"rays": rays} if simulated else None)


def _body(draft: Draft, robot: Robot, name: str) -> str | None:
    """None for the model's root."""
    try:
        name = link(draft, robot, name)
    except InputError:
        draft.setting("scan_body", None, f"the scan's body {name!r} is the robot's root")
        return draft.overrides.root
    return None if body_id(robot, name) == robot.root_body else name


def _pattern(entry: Entry) -> _Pattern:
    if "channels" in entry:
        lidar = parse(_Lidar, entry)
        first, last = lidar.horizontal_fov_range
        count = max(math.ceil((last - first) / lidar.horizontal_res) + 1, 0)
        azimuths = np.linspace(first, last, count)[: count - math.isclose(last - first, 360)]
        return _Pattern(_fan(azimuths, np.linspace(*lidar.vertical_fov_range, lidar.channels)))
    if "vertical_ray_angles" in entry:
        bpearl = parse(_Bpearl, entry)
        half = bpearl.horizontal_fov / 2
        azimuths = np.arange(-half, half, bpearl.horizontal_res) + 180
        return _Pattern(_fan(azimuths, bpearl.vertical_ray_angles) | {"order": "elevation"})
    if "rings" in entry:
        rings = parse(_Rings, entry)
        points = [
            [
                round(ring.radius * each(math.tau * at / ring.num_samples), 9)
                for each in (math.cos, math.sin)
            ]
            for ring in rings.rings
            for at in range(ring.num_samples)
        ]
        return _parallel({"at": [[0.0, 0.0]] * rings.include_center + points}, rings.direction)
    if "fovy" in entry:
        raise InputError("is a pinhole of rays, which is not imported; train with a camera sensor")
    grid = parse(_Grid, entry)
    scan = {"size": list(grid.size), "resolution": grid.resolution, "order": grid.ordering}
    return _parallel(scan, grid.direction)


def _fan(azimuths: Any, elevations: Any) -> Entry:
    """From degrees."""
    angles = {"azimuths": azimuths, "elevations": elevations}
    return {key: np.radians(values).round(9).tolist() for key, values in angles.items()}


def _parallel(scan: Entry, direction: tuple[float, float, float]) -> _Pattern:
    x, y, z = direction
    fan = _fan([math.degrees(math.atan2(y, x))], [math.degrees(math.atan2(z, math.hypot(x, y)))])
    grid = parse(HeightScan, scan)
    if grid.count > MAX_RAYS:
        raise InputError(f"has {grid.count} rays, over the limit of {MAX_RAYS}; check its units")
    return _Pattern({"origins": grid.points().T.round(9).tolist()} | fan, scan, direction)
