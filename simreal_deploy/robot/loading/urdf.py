"""Reads a URDF as ROS does. MuJoCo's reader is stricter, and drops some of what the file says."""

import re
from xml.etree.ElementTree import Element, SubElement

import mujoco

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.xml_tree import serialise

# The children of which ROS reads only the first.
_SINGLE = {
    "link": ("inertial",),
    "link/inertial": ("origin", "mass", "inertia"),
    "link/visual": ("origin", "geometry", "material"),
    "link/collision": ("origin", "geometry"),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
}
_SIZES = {"box": ("size",), "cylinder": ("radius", "length"), "sphere": ("radius",)}
_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


def to_spec(urdf: Element, notes: Notes) -> mujoco.MjSpec:
    """Repairs the tree in place."""
    _keep_first(urdf, notes)
    _drop_broken_colours(urdf, notes)
    _drop_empty_shapes(urdf, notes)
    _complete_inertials(urdf)
    _repair_joints(urdf, notes)
    spec = mujoco.MjSpec.from_string(serialise(urdf))
    spec.compiler.fusestatic = False  # keep the root, and links that name frames
    spec.strippath = False
    return spec


def speed_limits(urdf: Element) -> dict[str, float]:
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


def mimic_joints(urdf: Element) -> set[str]:
    """Joints that follow another, and so have no motor."""
    return {j.get("name", "") for j in urdf.findall("joint") if j.find("mimic") is not None}


def _numbers(text: str | None) -> list[float]:
    """Empty if it is anything else."""
    try:
        return [float(word) for word in (text or "").split()]
    except ValueError:
        return []


def _keep_first(urdf: Element, notes: Notes) -> None:
    for path, tags in _SINGLE.items():
        top, _, inner = path.partition("/")
        for owner in urdf.findall(top):
            for parent in owner.findall(inner) if inner else [owner]:
                for extra in [each for tag in tags for each in parent.findall(tag)[1:]]:
                    parent.remove(extra)
                    text = f"of several <{extra.tag}> in one <{parent.tag}>, the first counts"
                    notes.add(text, owner.get("name", ""))


def _drop_broken_colours(urdf: Element, notes: Notes) -> None:
    for parent in (urdf, *urdf.iter("visual"), *urdf.iter("collision")):
        for material in parent.findall("material"):
            material.attrib.setdefault("name", "")
            for colour in material.findall("color"):
                if len(_numbers(colour.get("rgba"))) != 4:
                    material.remove(colour)
                    notes.add("colours that are not four numbers are grey", material.attrib["name"])


def _drop_empty_shapes(urdf: Element, notes: Notes) -> None:
    names = set()
    for link in urdf.findall("link"):
        for shape in link.findall("visual") + link.findall("collision"):
            if _is_empty(shape):
                link.remove(shape)
                notes.add("shapes without a size are left out", link.get("name", ""))
            elif shape.get("name") in names:  # they need not be unique in a URDF
                shape.attrib.pop("name", None)
            names.add(shape.get("name"))


def _is_empty(shape: Element) -> bool:
    form = shape.find("geometry/*")
    if form is None:
        return True
    if form.tag == "mesh":
        return not form.get("filename") or 0 in _numbers(form.get("scale"))
    return any(0 in _numbers(form.get(key)) for key in _SIZES.get(form.tag, ()))


def _complete_inertials(urdf: Element) -> None:
    """What is left out is zero, which `inertias.repair` then replaces and reports."""
    for inertial in urdf.findall("link/inertial"):
        for tag, keys in (("mass", ("value",)), ("inertia", _MOMENTS)):
            found = inertial.find(tag)
            element = SubElement(inertial, tag) if found is None else found
            element.attrib = dict.fromkeys(keys, "0") | element.attrib


def _repair_joints(urdf: Element, notes: Notes) -> None:
    joints = urdf.findall("joint")
    moving = {joint.get("name") for joint in joints if joint.get("type") != "fixed"}
    for joint in joints:
        name = joint.get("name", "")
        if name not in moving:  # exporters leave anything in these
            joint[:] = [each for each in joint if each.tag in ("origin", "parent", "child")]
        mimic = joint.find("mimic")
        if mimic is not None and mimic.get("joint") not in moving:
            joint.remove(mimic)
            notes.add("joints that mimic no moving joint have their own motors", name)
        limit = joint.find("limit")
        if limit is None:
            continue
        low, high = (_numbers(limit.get(end)) for end in ("lower", "upper"))
        if low and high and low >= high:
            del limit.attrib["lower"], limit.attrib["upper"]
            if joint.get("type") != "continuous":
                notes.add("joints with an empty range have none, unless `range` gives one", name)
        if re.match(r"\s*-", limit.get("effort", "")):  # Gazebo's way to say that there is no limit
            del limit.attrib["effort"]
