"""The robot's own model, with a world's centre values written into it."""

import os
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.common.errors import InputError, one_line
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.friction import FRICTIONS, widen_contacts
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.export.ledger import ExportedWorld, Ledger
from simreal_deploy.sysid.export.mjcf_motors import calibrate_motors

_BODY_KEYS = (
    *("mass_scale", "inertia_scale", "inertia_stretch", "inertia_shear"),
    *("com_offset", "added_mass", "payload_offset"),
)
# The plant works these into its model, from where they are copied.
_MECHANICS = (
    *("joints.armature", "joints.damping", "joints.friction", *FRICTIONS, "ground_softness"),
    *(f"bodies.{name}" for name in _BODY_KEYS),
)
_FOLDERS = ("meshdir", "texturedir", "assetdir", "strippath")


def to_mjcf(world: World, robot: Robot, folder: Path | None) -> ExportedWorld:
    """`folder` is where the file will lie. Without one, meshes are named by absolute paths."""
    drawn = sorted({e.key for e in world.entries() if isinstance(e.value, Distribution)})
    at_centre = world
    for entry in world.entries():
        if isinstance(entry.value, Distribution):
            at_centre = at_centre.replaced(entry, entry.value.centre)
    ledger = Ledger(at_centre, robot)
    ledger.take(*_MECHANICS)
    plant = Plant(
        robot, world=World.of(e for e in deterministic(world).entries() if e.key in _MECHANICS)
    )
    spec = robot.source.spec.copy()
    try:
        spec.compile()  # gives the copy's parts their ids
        _copy_joints(spec, plant, ledger)
        if ledger.states("bodies."):
            _copy_bodies(spec, plant)
        _copy_contacts(spec, plant, ledger)
        _copy_options(spec, plant, ledger)
        calibrate_motors(spec, ledger, plant.period)
        spec.compile()
        root = ElementTree.fromstring(spec.to_xml())
        _drop_unknown_materials(root)
        _point_at_assets(root, robot, None)
        mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))  # it has to load
    except (ValueError, mujoco.FatalError) as error:
        problem = f"MuJoCo cannot write it with this world ({one_line(error)}); fix either"
        raise InputError(problem, file=robot.source.path) from None
    _point_at_assets(root, robot, folder)
    if drawn:
        ledger.note("a model has no distributions, so each is at its centre")
    remarks = ledger.remarks()
    lines = ["A model at a world's centre values.", *remarks]
    # Two hyphens in a row would end the comment.
    head = "".join(f"<!-- {line.replace('--', '- - ')} -->\n" for line in lines)
    return ExportedWorld(head + ElementTree.tostring(root, "unicode") + "\n", remarks)


def _copy_joints(spec: mujoco.MjSpec, plant: Plant, ledger: Ledger) -> None:
    robot = plant.robot
    for at, name in enumerate(robot.joint_names):
        joint = spec.joint(name)
        dof = plant.model.joint(name).dofadr[0]
        joint.armature = plant.batch.expand("dof_armature")[0, dof]
        joint.frictionloss = plant.batch.expand("dof_frictionloss")[0, dof]
        motor_kd = joint.damping[0] if robot.file.damping_is_motor_kd else 0.0
        for key in ("joints.kd_scale", "joints.strength"):
            motor_kd *= ledger.value(key, at).centre
        joint.damping[0] = plant.batch.expand("dof_damping")[0, dof] + motor_kd
    if robot.file.damping_is_motor_kd:
        ledger.note("each joint's damping still includes the motor's kd, as in the robot's model")


def _copy_bodies(spec: mujoco.MjSpec, plant: Plant) -> None:
    """Write every body's inertial, since the compiler's own mass rules are switched off."""
    compiler = spec.compiler
    compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    compiler.settotalmass = -1.0
    compiler.boundmass = 0.0
    compiler.boundinertia = 0.0
    for body in spec.bodies[1:]:
        if plant.batch.expand("body_mass")[0, body.id] > 0:
            body.explicitinertial = True
            body.fullinertia = np.full(6, np.nan)
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            for field in ("mass", "ipos", "iquat", "inertia"):
                setattr(body, field, plant.batch.expand(f"body_{field}")[0, body.id])


def _copy_contacts(spec: mujoco.MjSpec, plant: Plant, ledger: Ledger) -> None:
    """The plant gives all of its geoms and pairs the same values."""
    stated = [key for key in FRICTIONS if ledger.states(key) and spec.geoms]
    widen_contacts(spec, stated)
    for friction in (FRICTIONS[key] for key in stated):
        value = plant.batch.expand("geom_friction")[0, 0, friction.geom_column]
        for geom in spec.geoms:
            geom.friction[friction.geom_column] = value
        for pair in spec.pairs:
            pair.friction[friction.pair_columns] = value
    if ledger.states("ground_softness") and spec.geoms:
        for each in (*spec.geoms, *spec.pairs):
            each.solref = plant.batch.expand("geom_solref")[0, 0]
    for signature in plant.model.exclude_signature if plant.robot.source.is_urdf else ():
        first, second = (plant.model.body(body).name for body in divmod(int(signature), 1 << 16))
        spec.add_exclude(bodyname1=first, bodyname2=second)
    if plant.model.ngeom > len(spec.geoms):
        ledger.note("the model has no ground, and gets none; give yours the same contact values")


def _copy_options(spec: mujoco.MjSpec, plant: Plant, ledger: Ledger) -> None:
    for name in ("integrator", "iterations", "ls_iterations"):
        if getattr(spec.option, name) != (value := getattr(plant.model.opt, name)):
            setattr(spec.option, name, value)
            ledger.note(f"option {name} is the simulator's, with which a world is fitted")


def _drop_unknown_materials(root: ElementTree.Element) -> None:
    """A default may name one that all its geoms unset, and MuJoCo does not write that they do."""
    known = {material.get("name") for material in root.iter("material")}
    for element in root.iter():
        if element.get("material") not in known:
            element.attrib.pop("material", None)


def _point_at_assets(root: ElementTree.Element, robot: Robot, folder: Path | None) -> None:
    source = robot.source
    files = list(robot.source.files.values())
    for compiler in root.iter("compiler"):
        for name in _FOLDERS:
            compiler.attrib.pop(name, None)
    for element in root.iter():
        for attribute, given in element.items():
            if not attribute.startswith("file") or not given:
                continue
            inner = source.spec.texturedir if element.tag == "texture" else source.spec.meshdir
            # The files of an included or attached model may start from that model's folder.
            tail = [part for part in Path(given).parts if part != ".."]
            places = [source.path.parent / inner / given]
            places += [file for file in files if list(file.parts[-len(tail) :]) == tail]
            places += [file for file in files if file.name == Path(given).name]
            found = next((place.resolve() for place in places if place.is_file()), None)
            if found is None:
                raise InputError(
                    "cannot be found; give its whole path", file=source.path, field=given
                )
            element.set(
                attribute, os.path.relpath(found, folder.resolve()) if folder else str(found)
            )
