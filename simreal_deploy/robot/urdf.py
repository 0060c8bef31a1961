"""What a URDF file says that MuJoCo's reader drops or cannot follow."""

import os
from pathlib import Path
from xml.etree import ElementTree

from simreal_deploy.common.errors import InputError


def speed_limits(urdf: ElementTree.Element) -> dict[str, float]:
    """rad/s or m/s by joint. Exporters write 0 for none."""
    limits = {}
    for joint in urdf.findall("joint"):
        limit, name = joint.find("limit"), joint.get("name", "")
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


def find_mesh(address: str, urdf: Path, mesh_folder: str) -> Path:
    """The file behind a mesh's address, which may be `package://name/path`."""
    folder = urdf.absolute().parent
    if address.startswith("package://"):
        package, _, inside = address.removeprefix("package://").partition("/")
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        nearby = [folder, *folder.parents]
        places = [parent / package / inside for parent in nearby]
        places += [Path(prefix, "share", package, inside) for prefix in prefixes]
        places += [parent / inside for parent in nearby[:3]]  # its package, under another name
    else:
        places = [folder / mesh_folder / address.removeprefix("file://")]
    places.append(folder / mesh_folder / Path(address).name)
    for place in places:
        if place.is_file():
            return place
    problem = "mesh not found; source its package's workspace, or put it beside the URDF"
    raise InputError(problem, field=address)
