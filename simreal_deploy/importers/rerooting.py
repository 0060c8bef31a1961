"""`--root` and `--flip`: training's model had another base than the robot's, or other signs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed, located
from simreal_deploy.common.names import matching
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.policy.columns import UNBOUNDED, Numbers, Ranges, spread
from simreal_deploy.robot.body_signals import BodySignals, root_id
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.robot import Robot

_SIGNED = ("joint_pos", "joint_vel", "joint_torque", "last_target")


class _Arithmetic(ExportSection):
    scale: Numbers | None = None
    offset: Numbers | None = None
    clip: Ranges | None = None


def joints_above(robot: Robot, body: str) -> list[str]:
    """Those from the model's root to this body. A model that is rooted there has them reversed."""
    with located(field="--root"):
        steps = ImuMount.on_body(robot, root_id(robot, body)).steps
    return [robot.joint_names[step.joint] for step in steps if step.joint is not None]


def flipped_joints(draft: Draft, robot: Robot) -> list[str]:
    """Those that `--flip` names, by the robot's names."""
    names = robot.joint_names
    with located(field="--flip"):
        patterns = [robot.file.aliases.get(each, each) for each in draft.overrides.flip or ()]
        chosen = {at for pattern in patterns for at in matching(pattern, names)}
    return [names[at] for at in sorted(chosen)]


def trained_signs(draft: Draft, robot: Robot) -> Floats:
    """(joints,) by which a value of the robot's model becomes training's, until `reroot`."""
    return np.where(np.isin(robot.joint_names, flipped_joints(draft, robot)), -1.0, 1.0)


def trained_ranges(draft: Draft, robot: Robot) -> Floats:
    """(joints, 2) the robot's, in training's signs."""
    return np.sort(trained_signs(draft, robot)[:, None] * robot.joint_range)


def reroot(draft: Draft, robot: Robot) -> None:
    """State the base, and turn a draft in training's signs into one in the robot's."""
    draft.overrides.take("flip")
    flipped = flipped_joints(draft, robot)
    if flipped and not draft.has_robots_signs:
        flip(draft, robot, flipped)
    if not (root := draft.overrides.take("root")):
        return
    reversed_joints = joints_above(robot, root)
    draft.root = root
    unflipped = [name for name in reversed_joints if name not in flipped]
    if unflipped and not draft.has_robots_signs:
        draft.guess(
            f"{listed(unflipped)} have the robot's signs, although rooting a model at "
            f"{root} often negates them",
            "--flip",
        )
    if through := BodySignals(robot, root).through:
        draft.assume(
            f"{root}'s signals come from its own IMU where the driver has one, and otherwise "
            f"from the robot's IMU, through {listed(through)}",
            "--root",
        )


def flip(draft: Draft, robot: Robot, flipped: Sequence[str]) -> None:
    """With s = -1 for these joints, training's signal is s x, and the robot's target s u:

    scale clip(s x + offset, bounds) = (s scale) clip(x + s offset, s bounds)
    s clip(offset + scale action, bounds) = clip(s offset + (s scale) action, s bounds)
    """

    def is_flipped(name: str) -> bool:
        return robot.file.aliases.get(name, name) in flipped

    for joint in (each for each in draft.joints + draft.held_joints if is_flipped(each["name"])):
        joint["default"] = 0.0 - joint["default"]
    for term in draft.terms:
        if term["term"].removeprefix("motion_").removesuffix("_rel") in _SIGNED:
            names = (term.get("joints") or draft.joint_names) * len(term.get("ahead", [0]))
            chosen = term.get("select") or names
            names = [names[each] if isinstance(each, int) else each for each in chosen]
            bounds = [] if term.get("clip_after_scale") else ["clip"]
            _negate(term, names, list(map(is_flipped, names)), ["scale", "offset", *bounds])
        elif term["term"] == "custom":
            draft.assume(f"the term {term['name']} expects the robot's signs", "edit its plugin")
    for group in draft.action["groups"]:
        names = group.get("joints") or draft.joint_names
        flags = list(map(is_flipped, names))
        if group.get("type") in ("binary", "ik"):
            _negate_task(group, names, flags)
        elif any(flags):
            _negate(group.get("average", {}), names, flags, ["clip"])
            if group.get("type", "position") == "position" and "offset" in group:
                pose = {joint["name"]: joint["default"] for joint in draft.joints}
                trained = np.array([pose[name] for name in names]) * np.where(flags, -1, 1)
                group["offset"] = spread(group["offset"], names, trained, "offset").tolist()
            _negate(group, names, flags, ["scale", "offset", "clip"])
    if draft.motion:
        draft.motion["flip"] = list(flipped)


def _negate_task(group: Entry, names: list[str], flipped: list[bool]) -> None:
    """A goal in task space has no joint's sign."""
    for key in {"open", "close"} & group.keys():
        values = spread(group[key], names, 0.0, key)
        group[key] = compact(np.where(flipped, 0.0 - values, values).tolist())
    for name in (name for name, flag in zip(names, flipped, strict=True) if flag):
        if name in (posture := group.get("ik", {}).get("posture", {})):
            posture[name] = 0.0 - posture[name]
        if name in (limits := group.get("ik", {}).get("limits", {})):
            limits[name] = [0.0 - end for end in reversed(limits[name])]


def _negate(entry: Entry, names: list[str], flipped: list[bool], keys: list[str]) -> None:
    """An offset or clip that is unset stays so."""
    if not any(flipped):
        return
    labels = names if len(set(names)) == len(names) else ()
    unset: dict[str, Any] = {"scale": 1.0, "offset": 0.0, "clip": UNBOUNDED}
    stated = parse(_Arithmetic, entry)
    for key in (each for each in keys if each == "scale" or each in entry):
        values = spread(getattr(stated, key), names, unset[key], key)
        values[flipped] = 0.0 - (values[flipped, ::-1] if key == "clip" else values[flipped])
        written = compact(values.tolist(), None, labels)
        if key == "scale" and isinstance(written, dict) and len(set(np.abs(values))) == 1:
            usual = values[flipped.index(False)] if not all(flipped) else 1.0
            others = {name: value for name, value in written.items() if value != usual}
            written = pruned(**{".*": None if usual == 1 else float(usual)}) | others
        entry.update(pruned(**{key: written}))
