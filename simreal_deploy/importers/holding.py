"""Where, and with which gains, the joints that no action drives are held."""

import contextlib
import functools
from typing import Any

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.names import matching
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.jaws import release_tied
from simreal_deploy.importers.rerooting import trained_ranges
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY

SAG = 0.1  # rad, under the links beyond the joint when they stick out level
SLIDE_UNIT = 0.05  # m that count as one radian
MAX_FREQUENCY = 150.0  # rad/s; a PD law that is renewed every 5 ms is stable up to here
DAMPING_RATIO = 0.25  # about what vendors' own holding gains have


def hold_as_exported(draft: Draft, robot: Robot, gains: dict[str, tuple[float, float]]) -> None:
    """Hold those of the robot's joints that the policy lacks, but that the export has gains for."""
    taken = {robot.file.aliases.get(name, name) for name in draft.joint_names}
    by_own_name = {robot.file.aliases.get(name, name): pair for name, pair in gains.items()}
    pose = np.clip(0.0, *trained_ranges(draft, robot).T).tolist()
    held = [
        {"name": name, "default": pose[robot.index(name)], "kp": kp, "kd": kd}
        for name, (kp, kd) in by_own_name.items()
        if name in robot.joint_names and name not in taken
    ]
    if held:
        texts = ", ".join(f"{gains_text(joint)} at {joint['default']:g}" for joint in held)
        what = f"joints that the policy lacks are held with the export's kp/kd: {texts}"
        draft.assume(what, "--hold, --gains")
    draft.held_joints += held


def near_zero(robot: Robot, index: int) -> float:
    return float(np.clip(0.0, *robot.joint_range[index]))


def hold_other_joints(draft: Draft, robot: Robot) -> None:
    """Add the robot's joints that the export does not mention to the draft's held joints."""
    named = {robot.index(joint["name"]) for joint in draft.joints + draft.held_joints}
    added: list[Entry] = []
    for index, name in enumerate(robot.joint_names):
        if index not in named:
            place = _given(draft, "hold", name)
            at = near_zero(robot, index) if place is None else place
            added.append({"name": name, "default": at, "kp": None, "kd": None})
    held = release_tied(draft, robot, added, draft.joint_names)
    if places := [
        f"{joint['name']} at {joint['default']:g}"
        for joint in held
        if _given(draft, "hold", joint["name"]) is None
    ]:
        draft.assume(f"joints that the export lacks are held: {', '.join(places)}", "--hold")
    draft.held_joints += added
    supply_holding_gains(draft, robot, draft.held_joints)


def supply_holding_gains(draft: Draft, robot: Robot, joints: list[Entry]) -> None:
    """For those without any: from `--gains`, the robot file, the model, or else their size."""
    sized = functools.cache(lambda: gains_by_size(robot))
    by_source: dict[str, list[str]] = {}
    for joint in (each for each in joints if None in (each["kp"], each["kd"])):
        if given := _given(draft, "gains", joint["name"]):
            joint["kp"], joint["kd"] = given
            continue
        index = robot.index(joint["name"])
        stated = np.array([robot.safe_kp[index], robot.safe_kd[index]])
        gains = np.array(robot.source.gains(robot.joint_ids[index]))
        source = "the model"
        if not gains[0]:
            gains = sized()[index]
            source = "their links' weight and inertia"
        if not np.isnan(stated[0]):
            source = "the robot file"
        joint["kp"], joint["kd"] = np.where(np.isnan(stated), gains, stated).tolist()
        by_source.setdefault(source, []).append(gains_text(joint))
    for source, texts in by_source.items():
        draft.assume(f"held joints have kp/kd from {source}: {', '.join(texts)}", "--gains")


def gains_text(joint: Entry) -> str:
    return f"{joint['name']} {joint['kp']:g}/{joint['kd']:g}"


def gains_by_size(robot: Robot) -> Floats:
    """(joints, 2) kp and kd that hold each joint still, to two digits.

        kp = min(max(m g r / SAG, max_torque / 1 rad), I_least w^2)
        kd = min(2 DAMPING_RATIO sqrt(kp I_most), I_least w),        w = MAX_FREQUENCY

    m is the mass beyond the joint and r the distance to its centre. The motor's own torque counts
    because a joint in a leg carries the robot, however light the foot is.
    """
    model = robot.source.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    bodies = model.jnt_bodyid[robot.joint_ids]
    lever = np.linalg.norm(data.subtree_com[bodies] - data.xanchor[robot.joint_ids], axis=1)
    load = model.body_subtreemass[bodies] * GRAVITY * np.where(robot.slides, 1.0, lever)
    strength = np.where(np.isfinite(robot.max_torque), robot.max_torque, 0.0)
    kp = np.maximum(load / SAG, strength) / np.where(robot.slides, SLIDE_UNIT, 1.0)
    inertia = JointInertia.of(robot)
    stable = inertia.least * MAX_FREQUENCY**2
    kp = np.where(kp > 0, np.minimum(kp, stable), stable)
    kd = np.minimum(2 * DAMPING_RATIO * np.sqrt(kp * inertia.most), inertia.least * MAX_FREQUENCY)
    return np.array([[float(f"{gain:.2g}") for gain in pair] for pair in zip(kp, kd, strict=True)])


def _given(draft: Draft, name: str, joint: str) -> Any:
    """What a flag's last pattern that fits says of a joint."""
    for pattern, value in reversed(list((draft.overrides.take(name) or {}).items())):
        with contextlib.suppress(InputError):
            matching(pattern, [joint])
            return value
    return None
