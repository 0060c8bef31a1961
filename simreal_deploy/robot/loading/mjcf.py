"""Reads an MJCF file that was written for an earlier MuJoCo."""

from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.robot.loading import xml_tree
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.packages import is_file

# By element, the attributes of MuJoCo 2.3 and 3 that are gone, and those that take their values.
RETIRED: dict[str, dict[str, tuple[str, ...]]] = {
    "compiler": {"convexhull": (), "exactmeshinertia": ()},
    "option": {
        "apirate": (),
        "collision": (),
        "mpr_iterations": ("ccd_iterations",),
        "mpr_tolerance": ("ccd_tolerance",),
    },
    "flag": {"sensornoise": (), "passive": ("spring", "damper")},
    "joint": {
        "actuatorforcelimited": ("actuatorfrclimited",),
        "actuatorforcerange": ("actuatorfrcrange",),
    },
    "camera": {"orthographic": ()},
}


def to_spec(path: Path, notes: Notes) -> mujoco.MjSpec:
    """The file and its includes are repaired in memory."""
    trees: dict[Path, Element] = {}
    _read(path, path.parent, trees)
    retired: dict[str, str] = {}
    for tree in trees.values():
        retired |= _replace_retired(tree, notes)
        for default in tree.findall("default"):
            _nest_named_default(default)
        for inertial in [each for each in tree.iter("inertial") if "pos" not in each.attrib]:
            inertial.set("pos", "0 0 0")
            notes.add("an <inertial> without a pos is at its body's origin")
    # MuJoCo chooses its reader by the ending, in lower case.
    main = path.with_name(path.name + ".xml")
    texts = {
        str(main if file == path else file): xml_tree.serialise(tree).encode()
        for file, tree in trees.items()
    }
    spec = mujoco.MjSpec.from_file(str(main), include=texts)
    _keep_effects(spec, retired)
    return spec


def _read(path: Path, main_folder: Path, trees: dict[Path, Element]) -> None:
    with located(path):
        trees[path] = tree = xml_tree.parse(xml_tree.read_bytes(path))
    for include in tree.iter("include"):
        name = include.get("file", "")
        places = (folder / name for folder in (main_folder, path.parent))
        found = next((place.resolve() for place in places if is_file(place)), None)
        if found is None:
            raise InputError(f"includes {name}, which does not exist; add it", file=path)
        include.set("file", str(found))
        if found not in trees:
            _read(found, main_folder, trees)


def _replace_retired(tree: Element, notes: Notes) -> dict[str, str]:
    """Gives the value of each one that was there."""
    values = {}
    for tag, attributes in RETIRED.items():
        for element in tree.iter(tag):
            for old in [name for name in attributes if name in element.attrib]:
                values[old] = element.attrib.pop(old)
                element.attrib |= dict.fromkeys(attributes[old], values[old])
                notes.add("retired MJCF options are dropped, or given their new form", old)
    return values


def _nest_named_default(default: Element) -> None:
    """The top-level class can no longer have a name of its own, so it becomes an alias."""
    name = default.attrib.pop("class", "main")
    if name != "main":
        default.append(Element("default", {"class": name}))


def _keep_effects(spec: mujoco.MjSpec, retired: dict[str, str]) -> None:
    """Of the retired options that changed the physics."""
    if retired.get("exactmeshinertia") == "true":
        for mesh in spec.meshes:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_EXACT
    if retired.get("collision") == "predefined":
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
    if retired.get("collision") == "dynamic":
        for pair in spec.pairs:
            spec.delete(pair)
