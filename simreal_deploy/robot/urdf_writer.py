"""A robot's URDF, for robot_state_publisher and RViz: the user's own, or one made from the MJCF.

As a program, it prints that of a robot file and a model.
"""

import hashlib
import html
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError, SimrealError
from simreal_deploy.robot import shapes
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.figure import Figure
from simreal_deploy.robot.frame_names import (
    IMU_FRAME,
    ODOM_FRAME,
    base_frame,
    body_frame,
    imu_place,
)
from simreal_deploy.robot.link_tree import compose
from simreal_deploy.robot.loading import packages, xml_tree
from simreal_deploy.robot.robot import Robot

ENDLESS = 1e3  # m, for a slide without a range: URDF has no such joint
_GEOM = mujoco.mjtGeom
_FILENAME = re.compile(r"""filename\s*=\s*(["'])(.*?)\1""")


def urdf_of(robot: Robot, mesh_folder: Path | None = None) -> str:
    """An MJCF's meshes are written to `mesh_folder`, by default in the user's cache."""
    if robot.source.is_urdf:
        return _own(robot)
    tree = _Writer(robot, (mesh_folder or _cache()).absolute()).tree
    ElementTree.indent(tree)
    return ElementTree.tostring(tree, encoding="unicode") + "\n"


def _cache() -> Path:
    stated = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (stated if stated.is_absolute() else Path.home() / ".cache") / "simreal/meshes"


def _own(robot: Robot) -> str:
    """Unchanged, but that a mesh which RViz would not find gets its whole path."""
    source = robot.source
    raw = source.expanded or xml_tree.read_bytes(source.path)
    tree = xml_tree.parse(raw)
    folder = source.path.parent
    compiler = tree.find("mujoco/compiler")
    meshes = "" if compiler is None else compiler.get("meshdir", "")
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    shares = [Path(prefix, "share") for prefix in prefixes]
    paths = {}
    for mesh in tree.iter("mesh"):
        address = mesh.get("filename", "")
        inside = address.removeprefix(packages.PACKAGE)
        installed = inside != address and any(packages.is_file(each / inside) for each in shares)
        if address and not installed:
            stated = filter(packages.is_file, packages.stated_places(address, folder, meshes))
            if found := next(stated, None) or packages.find_displaced(address, folder, meshes):
                paths[address] = f'filename="{found.resolve().as_uri()}"'
    # The parsed tree has lost the elements' text, which ros2_control's tags need.
    text = raw.decode("utf-8-sig", errors="replace")
    return _FILENAME.sub(lambda match: paths.get(html.unescape(match[2]), match[0]), text)


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value + 0.0:.12g}" for value in values)


def _pose(pos: Iterable[float] = (0, 0, 0), quat: Iterable[float] = (1, 0, 0, 0)) -> Floats:
    return np.array([*pos, *quat], float)


def _origin(parent: Element, pose: Floats) -> None:
    """Roll is solved for last, so that it makes up for any yaw at a pitch of 90 degrees."""
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, pose[3:])
    turn = matrix.reshape(3, 3)
    yaw = np.arctan2(turn[1, 0], turn[0, 0])
    pitch = np.arctan2(-turn[2, 0], np.hypot(turn[0, 0], turn[1, 0]))
    side = np.cos(yaw) * turn[1] - np.sin(yaw) * turn[0]
    angles = np.round([np.arctan2(-side[2], side[1]), pitch, yaw], 14)
    SubElement(parent, "origin", xyz=_numbers(pose[:3]), rpy=_numbers(angles))


class _Writer:
    """A link for each body, in the body's frame and by its name in TF.

    A URDF's joint lies at its child's origin, and a link has one. So a joint that is off its body's
    origin, or is not its last, moves a link of its own. Joints that nothing measures are rigid.
    """

    def __init__(self, robot: Robot, mesh_folder: Path) -> None:
        self._robot = robot
        self._model = model = robot.source.model
        self._mesh_folder = mesh_folder
        self._measured = robot.joint_ids.tolist()
        self._followers = Couplings(model, self._measured).followers
        self.tree = Element("robot", name=robot.source.spec.modelname or robot.path.stem)
        bodies = Figure(robot).bodies
        self._names = {body: body_frame(robot, body) for body in bodies}
        self._taken = {*self._names.values(), *(model.joint(at).name for at in range(model.njnt))}
        if not robot.floating or sum(not model.body_parentid[body] for body in bodies) > 1:
            self._names[0] = ODOM_FRAME
        scenery = [] if robot.floating else [0]  # an arm's foot may be part of it
        self._shown = shapes.shown_geoms(model, bodies + scenery)
        self._materials: dict[tuple[float, ...], str] = {}
        for body in sorted(self._names):
            if body == robot.root_body or self._names[body] != base_frame(robot):
                self._link(body)
                if body and model.body_parentid[body] in self._names:
                    self._attach(body)
        if IMU_FRAME not in self._names.values():
            carrier, pose = imu_place(robot)
            SubElement(self.tree, "link", name=IMU_FRAME)
            self._joint("fixed", self._names.get(carrier, base_frame(robot)), IMU_FRAME, pose)

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _joint(self, kind: str, parent: str, child: str, pose: Floats, name: str = "") -> Element:
        name = name or self._unused(f"{child}_mount")
        joint = SubElement(self.tree, "joint", name=name, type=kind)
        SubElement(joint, "parent", link=parent)
        SubElement(joint, "child", link=child)
        _origin(joint, pose)
        return joint

    def _attach(self, body: int) -> None:
        model = self._model
        parent = self._names[model.body_parentid[body]]
        link = self._names[body]
        pose = _pose(model.body_pos[body], model.body_quat[body])
        own = np.flatnonzero(model.jnt_bodyid == body).tolist()
        moving = [at for at in own if at in self._measured or at in self._followers]
        free = self._robot.floating and body == self._robot.root_body
        if free or any(at in self._followers and not self._mimic(at) for at in moving):
            self._joint("floating", parent, link, pose)  # robot_node goes on publishing this one
            return
        for at in moving:
            joint = model.joint(at)
            slides = joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE
            anchor = joint.pos * (not slides)
            half = -joint.qpos0[0] / 2
            if slides:
                zero = _pose(2 * half * joint.axis)
            else:
                zero = _pose(anchor, [np.cos(half), *np.sin(half) * joint.axis])
            name = joint.name or self._unused(f"joint_{at}")
            child = link
            if at != moving[-1] or anchor.any():
                child = self._unused(f"{name}_frame")
                SubElement(self.tree, "link", name=child)
            self._axis(self._joint("", parent, child, compose(pose, zero), name), at, slides=slides)
            parent = child
            pose = _pose(-anchor)
        if parent != link:
            self._joint("fixed", parent, link, pose)

    def _mimic(self, joint: int) -> dict[str, str]:
        """Empty unless it follows a measured joint in proportion."""
        model = self._model
        ties = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj1id == joint)
        for at in np.flatnonzero(ties):
            shift, ratio, *higher = model.eq_data[at, :5]
            if model.eq_obj2id[at] in self._measured and not any(higher):
                leader = model.joint(model.eq_obj2id[at])
                offset = model.joint(joint).qpos0 + shift - ratio * leader.qpos0
                numbers = {"multiplier": _numbers([ratio]), "offset": _numbers(offset)}
                return {"joint": leader.name, **numbers}
        return {}

    def _axis(self, element: Element, at: int, *, slides: bool) -> None:
        robot = self._robot
        joint = self._model.joint(at)
        ends = joint.range if joint.limited[0] else np.array([-np.inf, np.inf])
        limits = {"effort": 0.0, "velocity": 0.0}  # as exporters write for none
        if at in self._measured:
            index = self._measured.index(at)
            ends = robot.joint_range[index]
            limits = {"effort": robot.max_torque[index], "velocity": robot.max_speed[index]}
        else:
            SubElement(element, "mimic", self._mimic(at))
        limits = {key: value if np.isfinite(value) else 0.0 for key, value in limits.items()}
        if slides or np.isfinite(ends).all():
            element.set("type", "prismatic" if slides else "revolute")
            limits["lower"], limits["upper"] = np.clip(ends, -ENDLESS, ENDLESS)
        else:
            element.set("type", "continuous")
        SubElement(element, "axis", xyz=_numbers(joint.axis))
        SubElement(element, "limit", {key: _numbers([value]) for key, value in limits.items()})

    def _link(self, at: int) -> None:
        model = self._model
        body = model.body(at)
        link = SubElement(self.tree, "link", name=self._names[at])
        if at and body.mass[0]:
            inertial = SubElement(link, "inertial")
            _origin(inertial, _pose(body.ipos, body.iquat))
            SubElement(inertial, "mass", value=_numbers(body.mass))
            moments = dict(zip(("ixx", "iyy", "izz"), _numbers(body.inertia).split(), strict=True))
            SubElement(inertial, "inertia", moments, ixy="0", ixz="0", iyz="0")
        for geom in np.flatnonzero(model.geom_bodyid == at).tolist():
            tags = ["visual"] if geom in self._shown else []
            if at and (model.geom_contype[geom] or model.geom_conaffinity[geom]):
                tags.append("collision")
            for pose, form, sizes in self._forms(geom) if tags else ():
                for tag in tags:
                    shape = SubElement(link, tag)
                    _origin(
                        shape, compose(_pose(model.geom_pos[geom], model.geom_quat[geom]), pose)
                    )
                    SubElement(SubElement(shape, "geometry"), form, sizes)
                    if tag == "visual":
                        colour = shapes.colour_of(model, geom)
                        name = self._materials.setdefault(colour, f"colour_{len(self._materials)}")
                        material = SubElement(shape, "material", name=name)
                        SubElement(material, "color", rgba=_numbers(np.round(colour, 4)))

    def _forms(self, geom: int) -> list[tuple[Floats, str, dict[str, str]]]:
        """URDF's shapes for it, each with its pose in the geom's frame."""
        kind = _GEOM(self._model.geom_type[geom])
        size = self._model.geom_size[geom]
        ball = {"radius": _numbers(size[:1])}
        if kind == _GEOM.mjGEOM_BOX:
            return [(_pose(), "box", {"size": _numbers(2 * size)})]
        if kind == _GEOM.mjGEOM_SPHERE:
            return [(_pose(), "sphere", ball)]
        if kind in (_GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_CAPSULE):
            ends = (size[1], -size[1]) if kind == _GEOM.mjGEOM_CAPSULE else ()
            caps = [(_pose((0, 0, end)), "sphere", ball) for end in ends]
            return [(_pose(), "cylinder", ball | {"length": _numbers(2 * size[1:2])}), *caps]
        if (surface := shapes.surface_of(self._model, geom)) is None or not len(surface[1]):
            return []
        return [(_pose(), "mesh", {"filename": self._stl(*surface).as_uri()})]

    def _stl(self, vertices: Floats, faces: Indices) -> Path:
        """Named by its content, so that robots and runs share it."""
        triangles = np.zeros(len(faces), [("normal", "<f4", 3), ("at", "<f4", (3, 3)), ("", "<u2")])
        triangles["at"] = corners = vertices[faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
        data = bytes(80) + len(faces).to_bytes(4, "little") + triangles.tobytes()
        path = self._mesh_folder / f"{hashlib.sha256(data).hexdigest()[:20]}.stl"
        try:
            if not (path.is_file() and path.stat().st_size == len(data)):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(f".{os.getpid()}.part")
                draft.write_bytes(data)
                draft.replace(path)
        except OSError as error:
            problem = f"cannot take the meshes ({error.strerror}); set XDG_CACHE_HOME to a folder"
            raise InputError(f"{problem} that can be written", file=self._mesh_folder) from None
        return path


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(urdf_of(Robot.load(sys.argv[1], sys.argv[2])).encode())
    except SimrealError as error:
        sys.exit(str(error))
