"""A URDF's <visual> shapes. Only pictures need them, so a robot is loaded without."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import mujoco

from simreal_deploy.robot.loading import meshes, urdf
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.shapes import SHOWN_GROUPS

_PREFIX = "simreal/visual/"
_GEOM_FIELDS = ("type", "size", "pos", "quat", "rgba")
_MESH_FIELDS = ("file", "content_type", "scale", "uservert", "userface")


def add_visuals(
    spec: mujoco.MjSpec, model: mujoco.MjModel, tree: Element, folder: Path, notes: Notes
) -> None:
    """Add them to `spec`, which compiles to `model`, with no mass and no contacts.

    A rigid part that gets any has its other shapes hidden.
    """
    visuals = _read(tree, folder, notes)
    bodies = {body.name: body for body in spec.bodies}
    geoms = [geom for geom in visuals.geoms if geom.parent.name in bodies]
    dressed = {model.body(geom.parent.name).weldid[0] for geom in geoms}
    for geom in spec.geoms:
        if model.body(geom.parent.name).weldid[0] in dressed:
            geom.group = SHOWN_GROUPS
    spec.compiler.discardvisual = False
    for mesh in visuals.meshes:
        added = spec.add_mesh(name=_PREFIX + mesh.name)
        for field in _MESH_FIELDS:
            setattr(added, field, getattr(mesh, field))
    for geom in geoms:
        added = bodies[geom.parent.name].add_geom(contype=0, conaffinity=0, density=0, group=1)
        added.meshname = geom.meshname and _PREFIX + geom.meshname
        for field in _GEOM_FIELDS:
            setattr(added, field, getattr(geom, field))


def _read(tree: Element, folder: Path, notes: Notes) -> mujoco.MjSpec:
    """The URDF with no other shapes. Its meshes are found and converted."""
    for link in tree.findall("link"):
        link[:] = [each for each in link if each.tag != "collision"]
    parent = tree
    for tag in ("mujoco", "compiler"):
        found = parent.find(tag)
        parent = SubElement(parent, tag) if found is None else found
    parent.set("discardvisual", "false")
    spec = urdf.to_spec(tree, Notes())  # its repairs were told of when the robot was loaded
    meshes.locate(spec, folder, notes)
    meshes.repair(spec, notes)
    return spec
