"""The cameras of an env.yaml's scene: rendered ones, and those that cast rays."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import pattern_fits
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.frames import Offset, body_names, link
from simreal_deploy.robot.camera import WORLD, Side
from simreal_deploy.robot.ik_spec import Pose
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.tool_frame import compose, inverted

# Our frame (x forward, z up) within each convention's: ROS looks along z with y down, and OpenGL
# along -z with y up.
CONVENTIONS = {
    "world": (1.0, 0.0, 0.0, 0.0),
    "ros": (0.5, 0.5, -0.5, 0.5),
    "opengl": (0.5, -0.5, 0.5, 0.5),
}
UNLIMITED = 1e5  # m; the default ranges are this or more
_BASES = ("base", "base_link", "trunk")


class Sensor(NamedTuple):
    """A camera of the scene."""

    camera: Entry
    """As policy.yaml describes one, but for its `kind`."""
    miss: float | None
    """What depth reads for no hit. None: infinity."""


class _CameraOffset(Offset):
    convention: Literal["world", "ros", "opengl"] = "ros"


class _Optics(ExportSection):
    focal_length: Positive
    horizontal_aperture: Positive
    vertical_aperture: Positive | None = None
    horizontal_aperture_offset: Number = 0.0
    vertical_aperture_offset: Number = 0.0


class _Lens(_Optics):
    projection_type: str = "pinhole"
    distortion: Any = None
    clipping_range: tuple[NotNegative, Positive] = (0.01, 1e6)


class _Pattern(_Optics):
    width: Side
    height: Side


class _Camera(ExportSection):
    prim_path: str
    update_period: NotNegative = 0.0
    offset: _CameraOffset = _CameraOffset()
    depth_clipping_behavior: Literal["none", "max", "zero"] = "none"


class _Rendered(_Camera):
    width: Side
    height: Side
    spawn: _Lens | None = None
    renderer_cfg: dict[str, Any] | None = None


class _RayCast(_Camera):
    pattern_cfg: _Pattern
    max_distance: Positive = 1e6
    min_distance: NotNegative = 0.0
    mesh_prim_paths: list[str | dict[str, Any]] = Field(default_factory=list)


class _Asset(ExportSection):
    prim_path: str = "Robot"
    init_state: Offset = Offset()


class Cameras:
    def __init__(
        self,
        draft: Draft,
        robot: Robot,
        scene: dict[str, Any],
        asset: str,
        *,
        w_last: Callable[[], bool],
        other: Callable[[Entry], Sensor] | None = None,
    ) -> None:
        """`other` reads the entries of another framework."""
        self._other = other
        self._draft = draft
        self._robot = robot
        self._scene = scene
        self._key = asset
        self._w_last = w_last

    def __contains__(self, name: str) -> bool:
        entry = self._scene.get(name)
        return isinstance(entry, dict) and "data_types" in entry

    def read(self, name: str) -> Sensor:
        entry = self._scene[name]
        with located(self._draft.origin, f"scene.{name}"):
            if self._other:
                return self._other(entry)
            if "pattern_cfg" in entry:
                return self._ray_cast(name, parse(_RayCast, entry))
            return self._rendered(name, parse(_Rendered, entry))

    def _ray_cast(self, name: str, config: _RayCast) -> Sensor:
        """Its principal point is `size / 2 + f offset`, with f in pixels."""
        optics = config.pattern_cfg
        spans = _spans(optics, optics.width, optics.height)
        shifts = optics.horizontal_aperture_offset, optics.vertical_aperture_offset
        centre = [0.5 + shift / span for shift, span in zip(shifts, spans, strict=True)]
        clips = config.depth_clipping_behavior != "none"
        camera = pruned(
            width=optics.width,
            height=optics.height,
            fov=field_of_view(spans),
            centre=centre if any(shifts) else None,
            rate=self._rate(config),
            near=config.min_distance or None,
            far=config.max_distance if clips and config.max_distance < UNLIMITED else None,
            mount=self._mount(name, config.prim_path, config.offset),
            ignore=self._unseen(config.mesh_prim_paths),
        )
        return Sensor(camera, _miss(config.depth_clipping_behavior, config.max_distance))

    def _rendered(self, name: str, config: _Rendered) -> Sensor:
        """The renderer has square pixels and a central axis, whatever the apertures say."""
        camera = pruned(width=config.width, height=config.height, rate=self._rate(config))
        if (lens := config.spawn) is None:
            what = f"{name}'s optics are in a USD file, so a real image is only scaled to its size"
            self._draft.guess(what, "add its `fov` and `mount` to policy.yaml")
            lens = _Lens(focal_length=1.0, horizontal_aperture=1.0)
        elif lens.projection_type != "pinhole" or lens.distortion:
            problem = "is no plain pinhole, and real images are fitted to one; train with a pinhole"
            raise InputError(problem, field="spawn")
        else:
            across = lens.horizontal_aperture / lens.focal_length
            near, far = lens.clipping_range
            camera |= pruned(
                fov=field_of_view([across, across * config.height / config.width]),
                near=near or None,
                far=far if far < UNLIMITED else None,
                mount=self._mount(name, config.prim_path.rpartition("/")[0], config.offset),
            )
        behaviour = (config.renderer_cfg or {}).get("depth_clipping_behavior", "none")
        behaviour = config.depth_clipping_behavior if behaviour == "none" else behaviour
        return Sensor(camera, _miss(behaviour, lens.clipping_range[1]))

    def _rate(self, config: _Camera) -> float | None:
        is_slower = config.update_period * self._draft.rate > 1 + 1e-6
        return float(f"{1 / config.update_period:.6g}") if is_slower else None

    @property
    def _asset(self) -> _Asset:
        with located(self._draft.origin, f"scene.{self._key}"):
            return parse(_Asset, self._scene[self._key])

    def _mount(self, name: str, parent: str, offset: _CameraOffset) -> Entry | None:
        """`parent` is the path of what carries the camera."""
        robot = self._robot
        with located(field="offset"):
            pose = looking(offset.pose(w_last=self._w_last()), offset.convention)
        *above, carrier = parent.rstrip("/").split("/")
        own = self._asset.prim_path.rpartition("/")[2]
        if carrier == own or (
            own in above and carrier in _BASES and carrier not in body_names(robot)
        ):
            what = f"{name} is on {carrier}, which is training's root"
            self._draft.assume(what, "its `mount` in policy.yaml")
            return mount(self._draft.overrides.root, pose)
        if own in above:
            return mount_on(self._draft, robot, name, carrier, pose)
        if not carrier.startswith(("env_", "{ENV", "World")):
            return mount_on(self._draft, robot, name, parent, pose)
        if robot.floating:
            return mount(WORLD, pose)
        # A camera in the room keeps its place against a fixed base, wherever a model has that.
        base = self._asset.init_state.pose(w_last=self._w_last())
        return mount(None, compose(inverted(base), pose))

    def _unseen(self, targets: Sequence[str | dict[str, Any]]) -> list[str]:
        """The robot's rigid parts of which no link is among the meshes that the rays can hit."""
        own = self._asset.prim_path.rpartition("/")[2]
        paths = [str(each.get("prim_expr")) if isinstance(each, dict) else each for each in targets]
        parts = [f"{path}/".partition(f"/{own}/") for path in paths]
        links = [rest.partition("/")[0] or ".*" for _, found, rest in parts if found]
        names = body_names(self._robot)
        links = [
            each if any(pattern_fits(each, name) for name in names) else each.partition("_")[2]
            for each in links
        ]
        model = self._robot.source.model
        groups: dict[int, list[str]] = {}
        for name in names:
            groups.setdefault(model.body_weldid[model.body(name).id], []).append(name)
        return [
            welded[0]
            for welded in groups.values()
            if not any(pattern_fits(each, name) for each in links for name in welded)
        ]


def looking(pose: Pose, convention: str) -> Pose:
    """A camera's pose in one of the `CONVENTIONS`, as ours."""
    return compose(pose, (0.0, 0.0, 0.0, *CONVENTIONS[convention]))


def mount(body: str | None, pose: Sequence[float]) -> Entry:
    rounded = [round(float(value), 9) + 0.0 for value in pose]
    return pruned(body=body, pos=rounded[:3], quat=rounded[3:])


def mount_on(
    draft: Draft, robot: Robot, sensor: str, body: str, pose: Sequence[float]
) -> Entry | None:
    try:
        return mount(link(draft, robot, body), pose)
    except InputError:
        draft.assume(
            f"{sensor} is on {body}, which the robot's model lacks, so it cannot be simulated",
            "use training's model, or add its `mount` to policy.yaml",
        )
        return None


def field_of_view(spans: Sequence[float]) -> list[float]:
    """rad, from the image's sides at unit distance."""
    return [round(2 * math.atan(span / 2), 9) for span in spans]


def _spans(optics: _Optics, width: int, height: int) -> list[float]:
    down = optics.vertical_aperture or optics.horizontal_aperture * height / width
    return [optics.horizontal_aperture / optics.focal_length, down / optics.focal_length]


def _miss(behaviour: str, far: float) -> float | None:
    return {"max": far, "zero": 0.0}.get(behaviour)
