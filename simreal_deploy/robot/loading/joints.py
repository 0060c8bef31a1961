"""Takes joints out of a compiled model, with all that refers to them."""

from collections.abc import Collection, Mapping

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import matching, weakest_first
from simreal_deploy.robot.couplings import ON_JOINT, ONE_AXIS, Couplings, tendon_joints
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.rotations import multiply, rotate

_Object = mujoco.mjtObj


def freeze(
    spec: mujoco.MjSpec, model: mujoco.MjModel, positions: Mapping[str, float], notes: Notes
) -> set[int]:
    """Move the bodies to these joint positions, by name or pattern. Gives the joints to remove.

    Those include the joints that follow a frozen one.
    """
    names = [model.joint(at).name for at in range(model.njnt) if model.jnt_type[at] in ONE_AXIS]
    qpos = model.qpos0.copy()
    frozen = set()
    for pattern in weakest_first(positions, names):
        with located(field="freeze_joints"):
            matches = matching(pattern, names)
        for joint in (model.joint(names[at]) for at in matches):
            ends = joint.range if joint.limited[0] else (-np.inf, np.inf)
            qpos[joint.qposadr[0]] = place = np.clip(positions[pattern], *ends)
            if place != positions[pattern]:
                notes.add("frozen at the nearest end of their ranges", joint.name)
            frozen.add(joint.id)
    couplings = Couplings(model, frozen)
    couplings.follow(qpos)
    frozen |= couplings.followers
    moved = qpos - model.qpos0
    for joint in spec.joints:
        if joint.id in frozen and (distance := moved[model.jnt_qposadr[joint.id]]):
            if not frozen.issuperset(range(model.body_jntadr[joint.parent.id], joint.id)):
                problem = f"{joint.name} shares its body with a moving joint; freeze both, or at 0"
                raise InputError(problem, field="freeze_joints")
            _move(spec, joint.parent, model.joint(joint.id), distance)
    return frozen


def _move(
    spec: mujoco.MjSpec,
    body: mujoco.MjsBody,
    joint: "mujoco._structs._MjModelJointViews",
    by: float,
) -> None:
    if body.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
        body.quat = spec.resolve_orientation(spec.compiler.degree, spec.compiler.eulerseq, body.alt)
        body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    quat = body.quat / np.linalg.norm(body.quat)
    if joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE:
        body.pos += rotate(quat, by * joint.axis)
        return
    turn = [np.cos(by / 2), *np.sin(by / 2) * joint.axis]
    body.pos += rotate(quat, joint.pos - rotate(turn, joint.pos))
    body.quat = multiply(quat, turn)


def remove(spec: mujoco.MjSpec, model: mujoco.MjModel, joints: Collection[int]) -> None:
    """`model` is what `spec` last compiled to."""
    tendons = set()
    for tendon in range(model.ntendon):
        own = set(tendon_joints(model, tendon))
        if own.isdisjoint(joints):
            continue
        if rest := [model.joint(joint).name for joint in sorted(own.difference(joints))]:
            problem = f"a tendon ties a frozen joint to {listed(rest)}; freeze all its joints"
            raise InputError(problem, field="freeze_joints")
        tendons.add(tendon)
    targets = dict.fromkeys(ON_JOINT, joints) | {int(mujoco.mjtTrn.mjTRN_TENDON): tendons}
    actuators = {
        at
        for at, kind in enumerate(model.actuator_trntype.tolist())
        if model.actuator_trnid[at, 0] in targets.get(kind, ())
    }
    tied = {int(mujoco.mjtEq.mjEQ_JOINT): joints, int(mujoco.mjtEq.mjEQ_TENDON): tendons}
    equalities = {
        at
        for at, kind in enumerate(model.eq_type.tolist())
        if {model.eq_obj1id[at], model.eq_obj2id[at]}.intersection(tied.get(kind, ()))
    }
    gone = {
        int(_Object.mjOBJ_JOINT): joints,
        int(_Object.mjOBJ_TENDON): tendons,
        int(_Object.mjOBJ_ACTUATOR): actuators,
    }
    sensors = {
        at
        for at, kind in enumerate(model.sensor_objtype.tolist())
        if model.sensor_objid[at] in gone.get(kind, ())
    }
    doomed = [
        part
        for parts, ids in (
            (spec.sensors, sensors),
            (spec.equalities, equalities),
            (spec.actuators, actuators),
            (spec.tendons, tendons),
            (spec.joints, joints),
        )
        for part in parts
        if part.id in ids
    ]
    for part in doomed:
        spec.delete(part)
