"""Reads an MJCF or URDF file, and what it says about the motors."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError, located, one_line
from simreal_deploy.robot import urdf

_ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


@dataclass
class ModelFile:
    """A model, compiled and still editable."""

    path: Path
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    is_urdf: bool
    files: dict[Path, Path]
    """Every file that it reads, itself first, by where a copy of the model would look for it."""
    speed_limits: dict[str, float] = field(default_factory=dict)
    followers: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, path: Path, base: str | None) -> "ModelFile":
        """`base`, if given, frees or fixes the root."""
        path = path.absolute()
        with located(path):
            xml = _parse(path)
            is_urdf = xml is not None and xml.tag == "robot"
            try:
                spec = mujoco.MjSpec.from_file(str(path))
                if is_urdf:
                    files = {path: path, **_locate_meshes(spec, path)}
                    urdf.free_the_root(spec)
                    spec.compiler.fusestatic = False  # keep the root, and links that name frames
                else:
                    others = sorted(map(Path, mujoco.mju_getXMLDependencies(str(path))))
                    files = {file: file for file in (path, *others)}
                if base:
                    _set_base(spec, base)
                found = cls(path, spec, spec.compile(), is_urdf, files)
            except (ValueError, mujoco.FatalError) as error:
                unread = "no decoder found for mesh" in str(error)
                remedy = "convert the mesh to STL or OBJ" if unread else "fix the model"
                raise InputError(f"MuJoCo cannot load it ({one_line(error)}); {remedy}") from None
            if xml is not None and is_urdf:
                found.speed_limits = urdf.speed_limits(xml)
                found.followers = urdf.mimic_joints(xml)
        return found

    def actuators(self) -> dict[int, list[int]]:
        """The actuators of each hinge or slide that has any, in the order of the actuators."""
        model = self.model
        found: dict[int, list[int]] = {}
        for actuator, joint in enumerate(model.actuator_trnid[:, 0].tolist()):
            if model.actuator_trntype[actuator] in _ON_JOINT and model.jnt_type[joint] in _ONE_AXIS:
                found.setdefault(joint, []).append(actuator)
        return found

    def motor_joints(self) -> list[int]:
        """Joints with a motor, in motor order. In a model without actuators, that is all."""
        return list(self.actuators()) or [
            joint
            for joint in range(self.model.njnt)
            if self.model.jnt_type[joint] in _ONE_AXIS
            and self.model.joint(joint).name not in self.followers
        ]

    def max_torque(self, joint: int) -> float:
        """The most that the model lets a joint's motor give in both directions; may be inf."""
        model = self.model
        strengths = []
        for index in self.actuators().get(joint, []):
            actuator = model.actuator(index)
            limits = [np.inf]
            if actuator.forcelimited[0]:
                limits.append(_reach(actuator.forcerange))
            is_motor = actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE
            if is_motor and actuator.ctrllimited[0]:
                limits.append(_reach(actuator.ctrlrange) * abs(actuator.gainprm[0]))
            strengths.append(min(limits) * abs(actuator.gear[0]))
        at_joint = model.jnt_actfrcrange[joint] if model.jnt_actfrclimited[joint] else [np.inf]
        return float(min(max(strengths, default=np.inf), _reach(at_joint)))

    def gains(self, joint: int) -> tuple[float, float]:
        """kp and kd of a joint's position actuators; zeros for a torque motor."""
        kp = kd = 0.0
        for index in self.actuators().get(joint, []):
            actuator = self.model.actuator(index)
            if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE:
                kp -= actuator.biasprm[1] * actuator.gear[0] ** 2
                kd -= actuator.biasprm[2] * actuator.gear[0] ** 2
        return float(kp), float(kd)


def _reach(bounds: "np.typing.ArrayLike") -> float:
    sizes = np.abs(np.asarray(bounds, dtype=float))
    return float(sizes[sizes > 0].min(initial=np.inf))


def _parse(path: Path) -> ElementTree.Element | None:
    """The file's XML, or None where it is looser than XML allows, as MuJoCo tolerates."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path") from None
    builder = ElementTree.TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.startswith("xacro:"):
            raise InputError("is a xacro file; expand it first: xacro FILE > robot.urdf")
        builder.start(tag, attributes)

    # Without namespaces: Gazebo's tags often have prefixes that the file never declares.
    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(raw.lstrip(), True)
        return builder.close()
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
        if b"<robot" in raw:
            raise InputError(f"is not valid XML ({error}); fix it there") from None
        return None


def _locate_meshes(spec: mujoco.MjSpec, path: Path) -> dict[Path, Path]:
    files = {}
    for mesh in spec.meshes:
        places = urdf.mesh_places(mesh.file, path, spec.meshdir)
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            problem = "mesh not found; source its package's workspace, or put it beside the URDF"
            raise InputError(problem, field=mesh.file)
        files[places[0]] = found
        mesh.file = str(found)
    spec.strippath = False
    return files


def _set_base(spec: mujoco.MjSpec, base: str) -> None:
    roots = spec.worldbody.bodies
    if not roots:
        raise InputError("has no body; give a robot's model")
    root = max(roots, key=lambda body: len(body.find_all("joint")))
    free = [joint for joint in root.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if bool(free) == (base == "floating"):
        return
    for key in spec.keys:  # their positions no longer fit
        spec.delete(key)
    if free:
        spec.delete(free[0])
    else:
        root.add_freejoint()
