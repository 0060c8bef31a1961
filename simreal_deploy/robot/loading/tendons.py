"""Gives each motor on a tendon a joint, so that it is driven and guarded as any other motor."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.couplings import SPOOL, SPOOL_INERTIA, tendon_joints
from simreal_deploy.robot.loading.notes import Notes

_Joint = mujoco.mjtJoint


def drivable(model: mujoco.MjModel) -> list[int]:
    """The actuators on tendons that work in both directions. Muscles and winches only pull."""
    found = []
    for index in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON).tolist():
        actuator = model.actuator(index)
        ranges = [actuator.forcerange] if actuator.forcelimited[0] else []
        if actuator.ctrllimited[0] and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE:
            ranges.append(actuator.ctrlrange)
        muscle = actuator.gaintype[0] == mujoco.mjtGain.mjGAIN_MUSCLE
        if not muscle and all(low < 0 < high for low, high in ranges):
            found.append(index)
    return found


def add_spools(spec: mujoco.MjSpec, model: mujoco.MjModel, notes: Notes) -> None:
    """Move each such actuator to a spool: a new joint s, which a constraint ties to the tendon.

        s = length(q)

    So the motor's position is the tendon's length, and its torque the tendon's force.
    """
    spools: dict[int, str] = {}
    taken = {joint.name for joint in spec.joints}
    for index in drivable(model):
        actuator = spec.actuators[index]
        tendon = int(model.actuator_trnid[index, 0])
        if tendon not in spools:
            name = actuator.name or actuator.target
            spools[tendon] = name = f"{name}_motor" if name in taken else name
            _add_spool(spec, model, tendon, name)
            notes.add("motors on tendons are joints, whose position is the tendon's length", name)
        actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT
        actuator.target = spools[tendon]
        actuator.ctrlrange = model.actuator_ctrlrange[index]
        actuator.actrange = model.actuator_actrange[index]
        actuator.inheritrange = 0.0


def _add_spool(spec: mujoco.MjSpec, model: mujoco.MjModel, tendon: int, name: str) -> None:
    ratios = tendon_joints(model, tendon)
    turns = any(model.jnt_type[joint] == _Joint.mjJNT_HINGE for joint in ratios)
    unit = np.degrees(1.0) if turns and spec.compiler.degree else 1.0
    inertia = SPOOL_INERTIA / max(model.tendon_invweight0[tendon], mujoco.mjMINVAL)
    plain = spec.add_default(SPOOL + name, None)  # the model's own defaults may be anything
    blank = mujoco.MjSpec().default
    for field in ("armature", "damping", "frictionloss", "stiffness", "pos", "actfrcrange"):
        setattr(plain.joint, field, getattr(blank.joint, field))
    for field in ("range", "damping", "frictionloss", "stiffness", "armature"):
        setattr(plain.tendon, field, getattr(blank.tendon, field))

    body = spec.worldbody.add_body(name=SPOOL + name, explicitinertial=True, ipos=[0, 0, 0])
    body.mass = inertia if not turns else 1e-6
    body.inertia = [inertia] * 3
    body.gravcomp = 1.0
    joint = body.add_joint(plain, name=name, axis=[1, 0, 0])
    joint.type = _Joint.mjJNT_HINGE if turns else _Joint.mjJNT_SLIDE
    joint.ref = unit * model.tendon_length0[tendon]
    ends = _length_range(model, tendon)
    joint.limited = bool(np.isfinite(ends).all())
    joint.range = unit * ends if joint.limited else [0, 0]
    joint.actfrclimited = bool(model.tendon_actfrclimited[tendon])
    joint.actfrcrange = model.tendon_actfrcrange[tendon]

    wound = spec.add_tendon(plain, name=SPOOL + name, limited=False)
    wound.wrap_joint(name, 1.0)
    tie = spec.add_equality(name=SPOOL + name, type=mujoco.mjtEq.mjEQ_TENDON, active=True)
    tie.name1 = model.tendon(tendon).name
    tie.name2 = wound.name
    tie.data[:5] = [0, 1, 0, 0, 0]
    tie.solref = [2 * model.opt.timestep, 1.0]
    tie.solimp = [0.99, 0.999, 0.001, 0.5, 2.0]


def _length_range(model: mujoco.MjModel, tendon: int) -> Floats:
    """The tendon's own range, or else what the ranges of its joints allow."""
    ratios = tendon_joints(model, tendon)
    if model.tendon_limited[tendon]:
        return np.array(model.tendon_range[tendon])
    if not ratios or not model.jnt_limited[list(ratios)].all():
        return np.array([-np.inf, np.inf])
    return np.array(sum(np.sort(ratio * model.jnt_range[at]) for at, ratio in ratios.items()))


def wind_keyframes(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Put each spool at its tendon's length, in each keyframe."""
    data = mujoco.MjData(model)
    ties = [at for at in range(model.neq) if model.eq(at).name.startswith(SPOOL)]
    spools = [model.joint(model.eq(at).name.removeprefix(SPOOL)).qposadr[0] for at in ties]
    for key, qpos in zip(spec.keys, model.key_qpos, strict=False):
        data.qpos[:] = qpos
        mujoco.mj_fwdKinematics(model, data)
        qpos[spools] = data.ten_length[model.eq_obj1id[ties]]
        key.qpos = qpos
