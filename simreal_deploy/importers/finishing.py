"""What every draft gets, whatever its format: held joints, plausible gains and command ranges."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import matching
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.holding import (
    SLIDE_UNIT,
    gains_text,
    hold_other_joints,
    near_zero,
    supply_holding_gains,
)
from simreal_deploy.importers.jaws import release_tied
from simreal_deploy.importers.overrides import flag
from simreal_deploy.importers.rerooting import reroot
from simreal_deploy.importers.sagging import stiffen_stand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import UNSTATED_SPEED

FAR_OUTSIDE = 0.3  # rad. A smaller excess may be a model with tighter limits, which `check` reports
_GAINS = "give training's as --gains 'PATTERN=KP,KD'"


def finish(draft: Draft, robot: Robot) -> None:
    draft.rate = draft.overrides.take("rate") or draft.rate
    reroot(draft, robot)
    hold_other_joints(draft, robot)
    given = set()
    for joint, (kp, kd) in _by_pattern(draft, "gains", draft.joints + draft.held_joints):
        joint.update(kp=kp, kd=kd)
        given.add(joint["name"])
    driven = {name for names in _driven(draft).values() for name in names}
    idle = [joint for joint in draft.joints if joint["name"] not in driven]
    idle = release_tied(draft, robot, idle, driven)
    placed = set()
    for joint, place in _by_pattern(draft, "hold", idle + draft.held_joints):
        move_default(draft, joint, place)
        placed.add(joint["name"])
    if unplaced := [joint for joint in idle if joint["name"] not in placed]:
        where = (
            "zero, where training left their targets" if draft.idle_at_zero else "the default pose"
        )
        names = ", ".join(joint["name"] for joint in unplaced)
        draft.assume(f"no action drives {names}: held at {where}", "--hold")
    for joint in unplaced if draft.idle_at_zero else ():
        move_default(draft, joint, near_zero(robot, robot.index(joint["name"])))
    supply_holding_gains(draft, robot, idle)
    given |= _take_model_gains(draft, robot, given)
    _check_gains(draft, given)
    _check_pose(draft, robot)
    if draft.objects and not robot.floating:
        stiffen_stand(draft, robot)
    _limit_commands(draft)
    _note_the_imu(draft, robot)
    if draft.network.noise or any("noise" in each["network"] for each in draft.encoders.values()):
        draft.assume("the network draws at random, so its mean is run", "`noise` in policy.yaml")


def _by_pattern(draft: Draft, name: str, joints: list[Entry]) -> Iterator[tuple[Entry, Any]]:
    names = [joint["name"] for joint in joints]
    for pattern, value in (draft.overrides.take(name) or {}).items():
        with located(field=flag(name)):
            places = matching(pattern, names)
        yield from ((joints[place], value) for place in places)


def _driven(draft: Draft) -> dict[str, list[str]]:
    """The joints of each type of action."""
    joints: dict[str, list[str]] = {}
    for group in draft.action["groups"]:
        names = group.get("joints") or draft.joint_names
        joints.setdefault(group.get("type", "position"), []).extend(names)
    return joints


def move_default(draft: Draft, joint: Entry, place: float) -> None:
    """Hold a joint elsewhere, while the policy still sees it from training's default."""
    shift = place - joint["default"]
    joint["default"] = place
    for term in draft.terms:
        names = term.get("joints") or draft.joint_names
        if term["term"] == "joint_pos_rel" and joint["name"] in names:
            old = term.get("offset", 0.0)
            values = [old.get(name, 0.0) for name in names] if isinstance(old, dict) else old
            term["offset"] = (values + shift * (np.array(names) == joint["name"])).tolist()


def _take_model_gains(draft: Draft, robot: Robot, given: set[str]) -> set[str]:
    """Where the export has no gains, or only placeholders, use the model's position actuators."""
    exported = [joint for joint in draft.joints if joint["name"] not in given]
    placeholders = {(joint["kp"], joint["kd"]) for joint in exported} in ({(1, 0)}, {(0, 0)})
    torque_joints = _driven(draft).get("torque", [])
    taken = []
    for joint in exported:
        in_model = robot.source.gains(robot.joint_ids[robot.index(joint["name"])])
        lacking = [key for key in ("kp", "kd") if placeholders or joint[key] is None]
        if lacking and any(in_model) and joint["name"] not in torque_joints:
            joint.update({key: in_model[key == "kd"] for key in lacking})
            taken.append(joint)
    if taken:
        gains = ", ".join(map(gains_text, taken))
        draft.guess(
            f"the export has no gains, so training had the model's kp/kd: {gains}", "--gains"
        )
    return {joint["name"] for joint in taken}


def _check_pose(draft: Draft, robot: Robot) -> None:
    """A pose that the robot cannot take shows a wrong unit, order, sign or robot."""
    outside = []
    for joint in draft.joints + draft.held_joints:
        index = robot.index(joint["name"])
        low, high = robot.joint_range[index]
        slack = FAR_OUTSIDE * (SLIDE_UNIT if robot.slides[index] else 1.0)
        if joint["kp"] and not low - slack <= joint["default"] <= high + slack:
            outside.append(f"{joint['name']} is at {joint['default']:g}, not {low:g} to {high:g}")
    if outside:
        raise InputError(
            f"is far outside the robot's range ({listed(outside, 3)}); check that it is in "
            "radians, that the joints have the model's order (--joint-order) and signs (--flip), "
            "and that this is training's robot",
            field="default pose",
        )


def _check_gains(draft: Draft, given: set[str]) -> None:
    if lacking := [each["name"] for each in draft.joints if None in (each["kp"], each["kd"])]:
        problem = f"the export has none for {', '.join(lacking)}; {_GAINS}"
        raise InputError(problem, field="gains")
    driven = _driven(draft)
    torque_joints = driven.pop("torque", [])
    velocity_joints = driven.pop("velocity", [])
    exported = [joint for joint in draft.joints if joint["name"] not in given]
    pairs = {(joint["kp"], joint["kd"]) for joint in exported if joint["name"] not in torque_joints}
    # Where flags cover some joints, the others may be passive; they are judged one by one below.
    if pairs == {(1, 0)} or (pairs == {(0, 0)} and not given and not torque_joints):
        problem = (
            f"{'the other joints have' if given else 'every joint has'} kp {min(pairs)[0]:g} and "
            f"kd 0, which exporters write when the real gains live elsewhere; {_GAINS}"
        )
        raise InputError(problem, field="gains")
    placed = [name for names in driven.values() for name in names]
    for gain, names in (("kp", placed), ("kd", velocity_joints)):
        if limp := [each["name"] for each in exported if each["name"] in names and not each[gain]]:
            problem = f"{gain} is 0 for {', '.join(limp)}, so actions would do nothing; {_GAINS}"
            raise InputError(problem, field="gains")


def _limit_commands(draft: Draft) -> None:
    if not draft.command:
        return
    if given := draft.overrides.take("command_range"):
        draft.command["ranges"] = {**draft.command.get("ranges", {}), **given}
    elif not draft.command.get("ranges"):
        twist = draft.command.get("kind") == "twist"
        held = f"velocities are held within {UNSTATED_SPEED:g} m/s and rad/s"
        what = held if twist else "commands have no limits"
        draft.assume(f"the export has no command ranges, so {what}", "--command-range")


def _note_the_imu(draft: Draft, robot: Robot) -> None:
    """Trainers observe the root, and some models have their `imu` site beyond a waist joint."""
    terms = [str(term["term"]) for term in draft.terms]
    reads_imu = any(term.startswith(("base_", "projected_")) for term in terms)
    if robot.file.imu.site is None or draft.root or not reads_imu:
        return
    model = robot.source.model
    body = int(model.site(robot.file.imu.site).bodyid[0])
    if model.body_weldid[body] != model.body_weldid[robot.root_body]:
        draft.assume(
            f"training's base was {model.body(body).name}, where the IMU is, and not the root",
            "--root, or imu.site in the robot file",
        )
