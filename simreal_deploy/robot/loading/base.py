"""Decides whether a robot's base floats, and gives it a free joint if it does."""

import re

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.loading.notes import Notes

_Joint = mujoco.mjtJoint
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_A_LEG = re.compile(
    r"[lr]?(leg|hip|thigh|knee|calf|shin|shank|ankle|foot|abad|haa|hfe|kfe|coxa|femur|tibia)", re.I
)


def root_of(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """The top of the tree with the most joints."""
    if not spec.worldbody.bodies:
        raise InputError("has no body; give a robot's model")
    return max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")))


def lift_free_joint(spec: mujoco.MjSpec) -> None:
    """Move a URDF's floating joint up to the link above it: MuJoCo takes one only at the top."""
    for root in spec.worldbody.bodies:
        if len(root.bodies) != 1 or root.joints:
            continue
        base = root.bodies[0]
        if base.joints and base.joints[0].type == _Joint.mjJNT_FREE:
            for geom in root.geoms:  # the ground's
                spec.delete(geom)
            spec.delete(base.joints[0])
            root.add_freejoint()
            root.pos = base.pos
            root.quat = base.quat
            base.pos = [0, 0, 0]
            base.quat = [1, 0, 0, 0]


def has_legs(body: mujoco.MjsBody) -> bool:
    """Whether two limbs have a joint or a moving link that is named like a part of a leg."""

    def legs(body: mujoco.MjsBody) -> int:
        names = " ".join(f"{joint.name} {body.name}" for joint in body.joints)
        own = any(map(_OF_A_LEG.fullmatch, _WORD.findall(names)))
        return max(int(own), sum(map(legs, body.bodies)))

    return legs(body) >= 2


def is_free(root: mujoco.MjsBody) -> bool:
    return any(joint.type == _Joint.mjJNT_FREE for joint in root.joints)


def set_base(spec: mujoco.MjSpec, *, floating: bool) -> None:
    root = root_of(spec)
    if is_free(root) == floating:
        return
    for key in spec.keys:  # their positions no longer fit
        spec.delete(key)
    if floating:
        root.add_freejoint()
    else:
        spec.delete(root.joints[0])


def mounting_joints(spec: mujoco.MjSpec) -> list[mujoco.MjsJoint]:
    """The joints without a motor on which the whole robot moves, from the world down.

    They are on the root, or on a chain of bodies that carry nothing else.
    """
    driven = {actuator.target for actuator in spec.actuators}
    driven |= {part.target.name for tendon in spec.tendons for part in tendon.path if part.target}
    body = root_of(spec)
    joints: list[mujoco.MjsJoint] = []
    while not is_free(body) and not any(joint.name in driven for joint in body.joints):
        joints += body.joints
        if len(body.bodies) != 1 or spans_space(joints) or (body.geoms and body.joints):
            break
        body = body.bodies[0]
    return joints if spec.actuators or spans_space(joints) else []


def spans_space(joints: list[mujoco.MjsJoint]) -> bool:
    """Whether they slide along three axes and turn about three, without a limit or a spring."""
    axes = {_Joint.mjJNT_SLIDE: [np.zeros(3)], _Joint.mjJNT_HINGE: [np.zeros(3)]}
    for joint in joints:
        limited = joint.limited != mujoco.mjtLimited.mjLIMITED_FALSE and np.any(joint.range)
        if limited or np.any(joint.stiffness):
            return False
        if joint.type == _Joint.mjJNT_BALL:
            axes[_Joint.mjJNT_HINGE] += list(np.eye(3))
        else:
            axes[joint.type].append(np.array(joint.axis))
    return all(np.linalg.matrix_rank(each) == 3 for each in axes.values())


def note_mounting(joints: list[mujoco.MjsJoint], notes: Notes, *, replaced: bool) -> None:
    names = [joint.name or "an unnamed joint" for joint in joints]
    if replaced:
        notes.add("the base is floating, and a free joint takes the place of its joints", *names)
    elif joints:
        notes.add(
            "the base is not taken as floating, so no fall is noticed unless the robot file has "
            "`base: floating`, although it moves on joints without a motor",
            *names,
        )
