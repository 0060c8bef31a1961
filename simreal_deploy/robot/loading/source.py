"""A model file on its way to MuJoCo: read, repaired where it has to be, and compiled."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.loading import (
    inertias,
    looks,
    meshes,
    mjcf,
    size_limit,
    urdf,
    xacro_file,
    xml_tree,
)
from simreal_deploy.robot.loading.base import lift_free_joint
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.packages import is_file

MUJOCO_ERRORS = (ValueError, mujoco.FatalError)


class Source:
    """What MuJoCo takes as it is, is not searched for anything to repair."""

    def __init__(self, path: Path, xacro_args: Mapping[str, str]) -> None:
        self.path = path
        self.notes = Notes()
        self.files = {path: path}
        """Every file that it reads, itself first, by where a copy would look for it."""
        self.expanded: bytes | None = None
        """The URDF that a xacro file gave."""
        self.urdf = self._read_urdf(xacro_args)
        if xacro_args and self.expanded is None:
            raise InputError("is no xacro file; remove `xacro_args` from the robot file")
        self.spec = self._mjcf_spec() if self.urdf is None else self._urdf_spec(self.urdf)

    def _read_urdf(self, xacro_args: Mapping[str, str]) -> Element | None:
        raw = xml_tree.read_bytes(self.path)
        try:
            tree = xml_tree.parse(raw)
        except InputError:
            if b"<robot" in raw:
                raise
            return None  # MuJoCo may take it all the same
        if tree.tag == "sdf":
            raise InputError("is an SDF file; give the robot's URDF, xacro or MJCF file")
        if tree.tag != "robot":
            return None
        macros = any(element.tag.startswith("xacro:") for element in tree.iter())
        places = [origin.get(key, "") for origin in tree.iter("origin") for key in ("xyz", "rpy")]
        if (
            macros
            or "$" in "".join(places)
            or (self.path.suffix.lower() == ".xacro" and b"$" in raw)
        ):
            return self._expand(tree, xacro_args)
        return tree

    def _expand(self, tree: Element, arguments: Mapping[str, str]) -> Element:
        try:
            self.expanded = xacro_file.expand(self.path, arguments, self.notes)
        except InputError:
            is_plain = self.path.suffix.lower() == ".urdf" and "${" not in xml_tree.serialise(tree)
            if not is_plain or tree.find("link") is None:
                raise
            self.notes.add(
                "the xacro tags in the URDF cannot be expanded, and are ignored as in ROS"
            )
            return tree
        tree = xml_tree.parse(self.expanded)
        if tree.find("link") is None:
            raise InputError("only defines macros; give the xacro file that calls them")
        for joint in tree.iterfind("joint"):
            if lacking := [end for end in ("parent", "child") if joint.find(end) is None]:
                problem = f"gives the joint {joint.get('name')} no {lacking[0]}"
                remedy = "fix it, or choose a variant with `xacro_args` in a robot.yaml"
                raise InputError("; ".join([problem, remedy, *self.notes.lines()]))
        return tree

    def _urdf_spec(self, tree: Element) -> mujoco.MjSpec:
        spec = urdf.to_spec(tree, self.notes)
        self.files |= meshes.locate(spec, self.path.parent, self.notes)
        lift_free_joint(spec)
        return spec

    def _mjcf_spec(self) -> mujoco.MjSpec:
        size_limit.require_bounded(self.path)
        try:
            spec = mujoco.MjSpec.from_file(str(self.path))
        except MUJOCO_ERRORS:
            spec = mjcf.to_spec(self.path, self.notes)
        others = sorted(map(Path, mujoco.mju_getXMLDependencies(str(self.path))))
        self.files |= {file: file for file in others if is_file(file)}
        size_limit.require_small_images(self.files.values())
        return spec

    def compile(self) -> mujoco.MjModel:
        """A repair replaces `spec`."""
        try:
            return self.spec.compile()
        except MUJOCO_ERRORS:
            self.spec = self.spec.copy()  # the one that failed raises its error again when searched
            if self.urdf is None:
                found = meshes.locate(self.spec, self.path.parent, self.notes).values()
                self.files |= {file: file for file in found}
                looks.repair(self.spec, self.path.parent, self.notes)
            meshes.repair(self.spec, self.notes)
            inertias.repair(self.spec, self.notes)
            return self.spec.compile()
