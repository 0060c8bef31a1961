"""Isaac Lab's action terms."""

from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.blocks import group_size
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.config import ActionConfig, Release, is_stock, short_name
from simreal_deploy.importers.isaac_lab.task_actions import CLASSES, task_group
from simreal_deploy.importers.unknown_keys import note_unknown_keys
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.robot.robot import Robot

_TYPES = {
    "JointPositionAction": "position",
    "JointPositionToLimitsAction": "position",
    "EMAJointPositionToLimitsAction": "position",
    "RelativeJointPositionAction": "relative",
    "JointVelocityAction": "velocity",
    "JointEffortAction": "torque",
}


def _is_known(path: str) -> bool:
    return short_name(path) in (*_TYPES, *CLASSES) and is_stock(path)


def check_class(path: str) -> None:
    """Refuse all but an action of one output a joint."""
    name = short_name(path) if is_stock(path) else path
    if name in CLASSES and is_stock(path):
        raise InputError(f"only an env.yaml has all the settings of a {name}; import that")
    if not _is_known(path):
        raise InputError(f"{unknown('action', name, [*_TYPES, *CLASSES])}; or import with --trace")


def action_groups(
    draft: Draft,
    model: Robot,
    robot: Articulation,
    entries: dict[str, dict[str, Any]],
    release: Release,
) -> dict[str, Entry]:
    """By label, those of an env.yaml's actions that take some of the network's outputs."""

    def group(label: str, class_type: str) -> Entry:
        with located(field=f"actions.{label}"):
            if short_name(class_type) in CLASSES:
                return task_group(draft, model, robot, entries[label], release)
            config = parse(ActionConfig, entries[label] | {"class_type": class_type})
            return action_group(draft, robot, config, release)

    classes = {label: str(entry.get("class_type")) for label, entry in entries.items()}
    stock = {label: group(label, path) for label, path in classes.items() if _is_known(path)}
    driven = sum(group_size(draft, each) for each in stock.values())
    complete = driven == draft.network.outputs[draft.network.action_output]
    groups = {}
    for label, path in classes.items():
        name = short_name(path)
        if label not in stock and complete:
            what = f"the action {label}, a {name}, takes no outputs, and at most holds its joints"
            draft.guess(what, "--hold")
            continue
        if label not in stock and (is_stock(path) or "use_default_offset" not in entries[label]):
            with located(field=f"actions.{label}"):
                check_class(path)
        if label not in stock:  # it has the keys of one of these two, so it is derived from it
            parent = "JointVelocityAction" if "Vel" in name else "JointPositionAction"
            draft.guess(f"the action {label}, the author's {name}, is a {parent}", "--trace")
            stock[label] = group(label, parent)
        groups[label] = stock[label]
        known = [*ActionConfig.model_fields, "transmission_type"]
        known += CLASSES[name].model_fields if name in CLASSES else []
        note_unknown_keys(draft, entries[label], known, f"actions.{label}")
    return groups


def _keeps_listed_order(draft: Draft, config: ActionConfig, release: Release) -> bool:
    """Isaac Lab at first ignored `preserve_order` in an action that has every joint."""
    if given := draft.overrides.take("action_order"):
        return bool(given == "listed")
    fixed = Release.V3 if "ToLimits" in config.class_type else Release.V2
    if release >= fixed:
        return True
    if release == Release.V1_4 and fixed == Release.V2:
        what = "Isaac Lab was 1.4.1, the first to obey preserve_order in an action on all joints"
        draft.guess(what, "--action-order")
        return True
    what = (
        "actions are in the simulator's order: this Isaac Lab ignores preserve_order on all joints"
    )
    draft.assume(what, "--action-order")
    return False


def action_group(
    draft: Draft, robot: Articulation, config: ActionConfig, release: Release = Release.V3
) -> Entry:
    kind = _TYPES[short_name(config.class_type)]
    robot.check_asset(config.asset_name)
    with located(field="joint_names"):
        joints = robot.find(config.joint_names, config.preserve_order)
    scale = robot.values(config.scale, joints, 1.0, "scale")
    offset = robot.values(None if config.use_zero_offset else config.offset, joints, 0.0, "offset")
    clip = robot.values(config.clip, joints, UNBOUNDED, "clip")
    natural = list(robot.names)
    reordered = joints != natural and len(joints) == len(natural)
    if reordered and not _keeps_listed_order(draft, config, release):
        joints = natural  # the tables above stay in the list's order, as they did in training
    if unpowered := [name for name in joints if name in robot.unpowered]:
        what = f"the actions of {', '.join(unpowered)} do nothing, as no actuator group has them"
        draft.assume(what, "edit policy.yaml")
        scale[np.isin(joints, unpowered)] = 0.0
    pose = np.array([robot.default_pos[name] for name in joints])
    if config.use_default_offset:
        offset = pose if kind == "position" else np.array([robot.default_vel[n] for n in joints])
    if config.rescale_to_limits:  # -1 and 1, after the scale and the clip, are the joint's limits
        offset, half_range = robot.centre_and_half_range(draft, joints)
        scale = scale * half_range
        clip = offset[:, None] + half_range[:, None] * np.clip(clip, -1, 1)
    if kind == "relative":
        if np.isfinite(clip).any():
            problem = "bounds a relative step, which a bundle cannot; use clip_actions in training"
            raise InputError(problem, field="clip")
        draft.assume(
            "a relative target holds for a tick, where training renewed it at each physics step",
            "--gains, to make up for it",
        )
    average = None
    if short_name(config.class_type).startswith("EMA"):
        weight = robot.values(config.alpha, joints, 1.0, "alpha")
        middle, half_range = robot.centre_and_half_range(draft, joints)
        limits = np.column_stack([middle - half_range, middle + half_range]).tolist()
        average = {"weight": compact(weight.tolist()), "clip": compact(limits, None, joints)}
    usual = pose if kind == "position" else 0.0
    return pruned(
        type=kind,
        joints=None if joints == draft.joint_names else joints,
        scale=compact(scale.tolist(), 1.0, joints),
        offset=None if (offset == usual).all() else compact(offset.tolist(), None, joints),
        clip=compact(clip.tolist(), list(UNBOUNDED), joints),
        average=average,
    )
