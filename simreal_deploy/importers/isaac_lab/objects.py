"""The rigid objects of an env.yaml's scene, with the ranges in which episodes start them."""

import itertools
import math
import re
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, parse
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Env, short_name
from simreal_deploy.importers.isaac_lab.frames import Offset
from simreal_deploy.robot.ik_spec import Pose
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, multiply, to_euler
from simreal_deploy.robot.tool_frame import compose, inverted

DENSITY = 1000.0  # kg/m^3, PhysX's for a body that states no mass
DEX_CUBE = 0.06  # m, the edge of the asset that Isaac Lab's lift tasks use
UNKNOWN_SIZE = 0.05  # m
_EDIT = "`objects` in policy.yaml"
_AXES = {"X": (0.0, math.pi / 2, 0.0), "Y": (-math.pi / 2, 0.0, 0.0), "Z": (0.0, 0.0, 0.0)}


class _Material(ExportSection):
    static_friction: NotNegative | None = None
    diffuse_color: tuple[Number, Number, Number] | None = None


class _Spawn(ExportSection):
    func: str = ""
    usd_path: str | None = None
    scale: tuple[Positive, Positive, Positive] | None = None
    size: Any = None
    radius: Positive | None = None
    height: Positive | None = None
    axis: Literal["X", "Y", "Z"] = "Z"
    visual_material: _Material | None = None
    physics_material: Any = None
    mass_props: Any = None
    rigid_props: Any = None
    collision_props: Any = None


class _Asset(ExportSection):
    class_type: str | None = None
    spawn: _Spawn | None = None
    init_state: Offset = Offset()


class _Reset(ExportSection):
    pose_range: dict[str, Range] = Field(default_factory=dict)
    """From its `init_state`."""


def setting(props: Any, key: str) -> Any:
    """From a spawner's properties, which 3.0 may give as a list of fragments."""
    parts = props if isinstance(props, list | tuple) else [props]
    values = (part.get(key) for part in parts if isinstance(part, dict))
    return next((value for value in values if value is not None), None)


class Objects:
    """Adds objects to a draft, as its terms and its task turn out to need them."""

    def __init__(
        self, draft: Draft, robot: Robot, env: Env, key: str, *, w_last: Callable[[], bool]
    ) -> None:
        """`key` is the robot's in the scene."""
        self._draft = draft
        self._robot = robot
        self._env = env
        self._key = key
        self._w_last = w_last
        self.names = [
            name
            for name, entry in env.scene.items()
            if isinstance(entry, dict) and short_name(str(entry.get("class_type"))) == "RigidObject"
        ]

    @property
    def root(self) -> Pose:
        """Where the robot starts, in its environment."""
        entry = self._env.scene.get(self._key) or {}
        with located(self._draft.origin, f"scene.{self._key}.init_state"):
            return parse(Offset, entry.get("init_state") or {}).pose(w_last=self._w_last())

    def pose_input(self, name: str) -> str:
        """The extra input that reads an object."""
        if name not in self.names:
            raise InputError(f"{unknown('rigid object', name, self.names)}; or use --term")
        self._add(name)
        plain = _plain(name)
        topic = f"{plain}/pose"
        self._draft.inputs[f"{plain}_pose"] = {"topic": topic, "simulate": {"object": plain}}
        what = f"on a robot, the pose of {name} comes as a PoseStamped on {topic}"
        self._draft.assume(what, "`inputs` in policy.yaml")
        return f"{plain}_pose"

    def finish(self) -> None:
        """An arm gets all the rigid objects, and the solid shapes that loose ones may rest on."""
        for name in () if self._robot.floating else self.names:
            self._add(name)
        if not self._draft.objects:
            return
        for name, entry in self._env.scene.items():
            spawn = entry.get("spawn") if isinstance(entry, dict) else None
            if name in (self._key, *self.names) or not isinstance(spawn, dict):
                continue
            function = short_name(str(spawn.get("func")))
            if function == "spawn_cuboid" and spawn.get("collision_props"):
                self._add(name)
            elif function == "spawn_from_usd":
                what = (
                    f"{name}, whose shape is in a USD file, is at most a level surface at the root"
                )
                self._draft.assume(what, f"add it to {_EDIT}")

    def _add(self, name: str) -> None:
        if _plain(name) in self._draft.objects:
            return
        with located(self._draft.origin, f"scene.{name}"):
            asset = parse(_Asset, self._env.scene[name])
            spawn = asset.spawn or _Spawn()
            fixed = name not in self.names or bool(setting(spawn.rigid_props, "kinematic_enabled"))
            shape = self._shape(name, spawn, fixed=fixed)
            if shape is None:
                return
            pose = asset.init_state.pose(w_last=self._w_last())
            upright = from_euler(np.array(_AXES[spawn.axis]))
            pose = (*pose[:3], *multiply(pose[3:], map(float, upright)))
            colour = spawn.visual_material.diffuse_color if spawn.visual_material else None
            self._draft.objects[_plain(name)] = shape | pruned(
                **self._start(name, pose),
                mass=None if fixed else self._mass(name, spawn, shape),
                friction=self._friction(spawn),
                colour=colour and np.clip(colour, 0, 1).tolist(),
                fixed=fixed or None,
            )

    def _shape(self, name: str, spawn: _Spawn, *, fixed: bool) -> Entry | None:
        function = short_name(spawn.func).removeprefix("spawn_").removeprefix("mesh_")
        if function == "cuboid":
            return {"size": compact(list(parse(_Spawn, {"scale": spawn.size}).scale or ()))}
        if function == "sphere" and spawn.radius:
            return {"shape": "sphere", "size": 2 * spawn.radius}
        if function == "cylinder" and spawn.radius and spawn.height:
            return {"shape": "cylinder", "size": [2 * spawn.radius] * 2 + [spawn.height]}
        if "dex_cube" in (spawn.usd_path or ""):
            size = [round(DEX_CUBE * factor, 9) for factor in spawn.scale or (1, 1, 1)]
            what = f"{name} is Isaac's DexCube, of {DEX_CUBE:g} m before its scale"
        elif fixed:
            self._draft.assume(f"{name}, whose shape is not stated, is left out", _EDIT)
            return None
        else:
            size = [UNKNOWN_SIZE] * 3
            what = f"{name}, whose shape is not stated, is a cube of {UNKNOWN_SIZE:g} m"
        self._draft.assume(what, _EDIT)
        return {"size": compact(size)}

    def _mass(self, name: str, spawn: _Spawn, shape: Entry) -> Any:
        if mass := setting(spawn.mass_props, "mass"):
            return mass
        filled = {"sphere": math.pi / 6, "cylinder": math.pi / 4}.get(shape.get("shape", ""), 1.0)
        volume = filled * np.broadcast_to(shape["size"], 3).prod()
        density = setting(spawn.mass_props, "density")
        if not isinstance(density, int | float) or not density:
            density = DENSITY
            self._draft.assume(f"{name} has PhysX's usual density of {DENSITY:g} kg/m^3", _EDIT)
        return float(f"{density * volume:.3g}")

    def _friction(self, spawn: _Spawn) -> float | None:
        """PhysX averages those of two bodies, and the others have the scene's."""
        materials = spawn.physics_material, self._env.sim.physics_material
        stated = [
            parse(_Material, {"static_friction": setting(each, "static_friction")}).static_friction
            for each in materials
        ]
        known = [friction for friction in stated if friction is not None]
        return max(sum(known) / len(known), 1e-3) if known else None

    def _start(self, name: str, pose: Pose) -> Entry:
        """For a robot that is turned, the ranges are the box around training's."""
        ranges = self._pose_range(name)
        spans = [ranges.get(axis, (0.0, 0.0)) for axis in ("x", "y", "z", "roll", "pitch", "yaw")]
        back = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0) if self._robot.floating else inverted(self.root)
        corners = np.array(
            [
                compose(back, (*np.add(pose[:3], at), *pose[3:]))
                for at in itertools.product(*spans[:3])
            ]
        )
        pos = zip(corners[:, :3].min(axis=0), corners[:, :3].max(axis=0), strict=True)
        rpy = np.array(to_euler(corners[0, 3:]))[:, None] + spans[3:]
        return {
            "pos": [drawn(*span) for span in pos],
            "rpy": [drawn(*span) for span in rpy] if np.abs(rpy).max() > 1e-9 else None,
        }

    def _pose_range(self, name: str) -> dict[str, tuple[float, float]]:
        for label, event in (self._env.events or {}).items():
            params = event.get("params") if isinstance(event, dict) else None
            if not isinstance(params, dict) or setting(params.get("asset_cfg"), "name") != name:
                continue
            if short_name(str(event.get("func"))) == "reset_root_state_uniform":
                with located(self._draft.origin, f"events.{label}.params"):
                    return parse(_Reset, params).pose_range
            if "pose_range" in params:
                self._draft.assume(f"{name} starts at its init_state, without {label}", _EDIT)
        return {}


def drawn(low: float, high: float) -> float | Entry:
    low, high = (round(float(end), 6) + 0.0 for end in (low, high))
    return low if low == high else {"uniform": [low, high]}


def _plain(name: str) -> str:
    """Fit for an object's name, and for a topic's."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)[:64]
