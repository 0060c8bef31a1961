"""What a URDF file says that MuJoCo's reader drops or cannot follow."""

import os
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from simreal_deploy.common.errors import InputError


def speed_limits(urdf: ElementTree.Element) -> dict[str, float]:
    """rad/s or m/s by joint. Exporters write 0 for none."""
    limits = {}
    for joint in urdf.findall("joint"):
        limit = joint.find("limit")
        name = joint.get("name", "")
        text = "0" if limit is None else limit.get("velocity", "0")
        try:
            speed = float(text)
        except ValueError:
            raise InputError(f"velocity is {text!r}; write a number", field=name) from None
        if speed > 0:
            limits[name] = speed
    return limits


def mimic_joints(urdf: ElementTree.Element) -> set[str]:
    """Joints that follow another, and so have no motor."""
    return {j.get("name", "") for j in urdf.findall("joint") if j.find("mimic") is not None}


def free_the_root(spec: mujoco.MjSpec) -> None:
    """Move a floating joint up to the empty link above it: MuJoCo takes one only at the top."""
    for root in spec.worldbody.bodies:
        if len(root.bodies) != 1 or root.geoms or root.joints:
            continue
        base = root.bodies[0]
        if base.joints and base.joints[0].type == mujoco.mjtJoint.mjJNT_FREE:
            spec.delete(base.joints[0])
            root.add_freejoint()
            root.pos = base.pos
            root.quat = base.quat
            base.pos = [0, 0, 0]
            base.quat = [1, 0, 0, 0]


def mesh_places(address: str, urdf: Path, mesh_folder: str) -> list[Path]:
    """Where to look for a mesh. The first place is one that a copy of the URDF can take along."""
    folder = urdf.absolute().parent
    if address.startswith("package://"):
        package, _, inside = address.removeprefix("package://").partition("/")
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        nearby = [folder, *folder.parents]
        places = [parent / package / inside for parent in nearby]
        places += [Path(prefix, "share", package, inside) for prefix in prefixes]
        places += [parent / inside for parent in nearby[:3]]  # its package, under another name
    else:
        given = Path(mesh_folder, address.removeprefix("file://"))
        places = [folder / given.relative_to(given.anchor), folder / given]
    return [*places, folder / mesh_folder / Path(address).name]
