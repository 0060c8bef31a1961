"""Compiles a model with the base and the joints that the robot file asks for."""

from collections.abc import Iterable

import mujoco

from simreal_deploy.common.errors import located
from simreal_deploy.common.names import pattern_fits
from simreal_deploy.robot.couplings import ONE_AXIS, joint_actuators
from simreal_deploy.robot.loading import base, inertias, joints, keyframes, tendons, urdf
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.source import Source
from simreal_deploy.robot.robot_file import RobotFile


def adapt(source: Source, file: RobotFile) -> tuple[mujoco.MjModel, list[str]]:
    """The model, and the joints that had a motor before any was frozen, in the motors' order."""
    with located(source.path):
        _site_for_body(source.spec, file.imu.site)
        if source.urdf is None:
            model = _mjcf_with_base(source, file.base)
        else:
            model = _urdf_with_base(source, file.base)
    motors = _motors(source, model)
    frozen_motors = {}
    if positions := _frozen_positions(model, file, source.notes):
        frozen = joints.freeze(source.spec, model, positions, source.notes)
        names = {model.joint(joint).name for joint in frozen}
        frozen_motors = {at: name for at, name in enumerate(motors) if name in names}
        joints.remove(source.spec, model, frozen)
        model = _recompile(source, model)
    if tendons.drivable(model):
        tendons.add_spools(source.spec, model, source.notes)
        model = _recompile(source, model)
        tendons.wind_keyframes(source.spec, model)
        motors = _motors(source, model)
        for at, name in frozen_motors.items():
            motors.insert(at, name)
    driven = {index for indices in joint_actuators(model).values() for index in indices}
    for index in sorted(set(range(model.nu)) - driven):
        name = model.actuator(index).name or f"actuator {index}"
        source.notes.add(
            "actuators that are no motor of a hinge, slide or tendon are not driven", name
        )
    return model, motors


def _site_for_body(spec: mujoco.MjSpec, name: str | None) -> None:
    """A URDF has no sites, so a body's name may stand for one at its frame."""
    if name and spec.site(name) is None and (body := spec.body(name)) is not None:
        body.add_site(name=name)


def _frozen_positions(model: mujoco.MjModel, file: RobotFile, notes: Notes) -> dict[str, float]:
    """`freeze_joints`, and zero for each joint that only `freeze_if_present` names."""
    names = [model.joint(at).name for at in range(model.njnt) if model.jnt_type[at] in ONE_AXIS]
    with located(field="freeze_if_present"):
        present = [name for name in names if _named(name, file.freeze_if_present)]
    with located(field="freeze_joints"):
        present = [name for name in present if not _named(name, file.freeze_joints)]
    if present:
        notes.add("rigid at zero, and neither driven nor read (`freeze_if_present`)", *present)
    return dict.fromkeys(present, 0.0) | file.freeze_joints


def _named(name: str, patterns: Iterable[str]) -> bool:
    return any(pattern == name or pattern_fits(pattern, name) for pattern in patterns)


def _recompile(source: Source, before: mujoco.MjModel) -> mujoco.MjModel:
    """After a change of joints."""
    keyframes.clear(source.spec)
    with located(source.path):
        after = source.compile()
    keyframes.restore(source.spec, before, after)
    return after


def _motors(source: Source, model: mujoco.MjModel) -> list[str]:
    if driven := joint_actuators(model):
        return [model.joint(joint).name for joint in driven]
    followers = set() if source.urdf is None else urdf.mimic_joints(source.urdf)
    names = [model.joint(at).name for at in range(model.njnt) if model.jnt_type[at] in ONE_AXIS]
    return [name for name in names if name not in followers]


def _urdf_with_base(source: Source, stated: str | None) -> mujoco.MjModel:
    assert source.urdf is not None
    root = base.root_of(source.spec)
    if stated:
        base.set_base(source.spec, floating=stated == "floating")
    elif not base.is_free(root):
        anchored = source.urdf.find("link[@name='world']") is not None
        if base.has_legs(root) and not anchored:
            base.set_base(source.spec, floating=True)
            source.notes.add(
                "the base is floating, as the robot has legs; "
                "for one that is bolted to a stand, put `base: fixed` in a robot.yaml"
            )
        else:
            source.notes.add(
                "the base is fixed, as the URDF has no floating joint; "
                "for a legged robot, put `base: floating` in a robot.yaml"
            )
    inertias.weigh_as_urdf(source.spec, source.notes)
    return source.compile()


def _mjcf_with_base(source: Source, stated: str | None) -> mujoco.MjModel:
    if not source.spec.worldbody.bodies:
        return source.compile()
    mounting = base.mounting_joints(source.spec)
    free = base.spans_space(mounting)
    if mounting and (free or stated == "floating"):
        before = source.compile()
        mounting = base.mounting_joints(source.spec)
        if stated != "fixed":
            base.note_mounting(mounting, source.notes, replaced=True)
        joints.remove(source.spec, before, {joint.id for joint in mounting})
        if stated != "fixed":
            base.root_of(source.spec).add_freejoint()
        return _recompile(source, before)
    if stated:
        base.set_base(source.spec, floating=stated == "floating")
    else:
        base.note_mounting(mounting, source.notes, replaced=False)
    return source.compile()
