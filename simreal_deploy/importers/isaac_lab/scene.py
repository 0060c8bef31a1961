"""The robot of an env.yaml: its joints, their order, their default pose and their gains."""

import math
import re
from collections.abc import Sequence
from typing import Any

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import matching
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.holding import supply_holding_gains
from simreal_deploy.importers.isaac_lab.articulation import Articulation, spelling
from simreal_deploy.importers.isaac_lab.config import Actuator, Asset, Sim, short_name
from simreal_deploy.importers.jaws import jaws_of, with_motors
from simreal_deploy.importers.joint_order import given_order, isaac_lab_order
from simreal_deploy.importers.rerooting import flipped_joints
from simreal_deploy.robot.robot import Robot


def read_robot(
    draft: Draft,
    robot: Robot,
    key: str,
    asset: Asset,
    sim: Sim,
    listed: list[str] | None,
    unpowered: Sequence[str] = (),
    *,
    with_jaws: bool = False,
) -> Articulation:
    """`listed` is training's joint order, where another file of the export has it.

    Otherwise training's joints are those of its actuators, and those that `unpowered` matches.
    `with_jaws`, they may be joints that another's motor moves, which `fold_jaws` then removes.
    """
    actuators = {name: group for name, group in asset.actuators.items() if group}
    driven = [pattern for group in actuators.values() for pattern in group.joint_names_expr]
    if isinstance(asset.joint_ordering, list):
        listed = asset.joint_ordering
    jaws = jaws_of(robot) if with_jaws else {}
    with located(field=f"scene.{key}"):
        stated = [*driven, *asset.init_state.joint_pos, *(listed or ())]
        names = spelling(draft, robot, stated, with_motors(robot, jaws))
    own = list(names)
    theirs = list(names.values())
    patterns = listed or [*driven, *unpowered]
    trained = {own[at]: theirs[at] for each in patterns for at in matching(each, theirs)}
    order = given_order(draft, robot, spelling=trained)
    if order is None:
        order = list(trained) if listed else _default_order(draft, robot, trained, asset, sim)
    limits = {name: soft_limits(robot, name, asset.soft_joint_pos_limit_factor) for name in order}
    for name in set(flipped_joints(draft, robot)) & set(limits):
        limits[name] = -limits[name][1], -limits[name][0]
    joints = Articulation(
        asset=key,
        names={name: names[name] for name in order},
        limits=dict(limits),
    )
    powered = {own[at] for each in driven for at in matching(each, theirs)}
    joints.unpowered = [name for name in order if name not in powered]
    with located(field=f"scene.{key}"):
        for table, values in (("joint_pos", joints.default_pos), ("joint_vel", joints.default_vel)):
            setting = getattr(asset.init_state, table)
            found = joints.values(setting, order, 0.0, f"init_state.{table}")
            values.update(zip(order, found.tolist(), strict=True))
        kp, kd = (_gains(joints, actuators, gain) for gain in ("stiffness", "damping"))
    draft.set_joints(order, list(joints.default_pos.values()), kp, kd)
    idle = [joint for joint in draft.joints if joint["name"] not in powered]
    supply_holding_gains(draft, robot, [joint for joint in idle if joint["name"] not in jaws])
    for joint in (each for each in idle if each["name"] in jaws):
        joint["kp"] = joint["kd"] = 0.0
    return joints


def _default_order(
    draft: Draft, robot: Robot, names: dict[str, str], asset: Asset, sim: Sim
) -> list[str]:
    backend = asset.joint_ordering or str((sim.physics or {}).get("class_type") or "physx")
    if "physx" in str(backend).lower():
        order = isaac_lab_order(robot, names, draft.overrides.root)
        rule = "PhysX's order: breadth first, and siblings by name"
    elif re.search("newton|mjwarp", str(backend).lower()) and not draft.overrides.root:
        order = sorted(names, key=lambda name: robot.source.model.joint(name).id)
        rule = "Newton's order: depth first, as in the robot's model"
    else:
        raise InputError(
            f"has the joint order of {backend}, which is not known here; print "
            "`robot.joint_names` in training, and give them as --joint-order"
        )
    draft.assume(f"the joints are in {rule}", "--joint-order")
    return [name for name in order if name in names]


def soft_limits(robot: Robot, name: str, factor: float) -> tuple[float, float]:
    own = name in robot.joint_names
    ends = robot.joint_range[robot.index(name)] if own else robot.source.model.joint(name).range
    low, high = ends.tolist()
    margin = (high - low) * (1 - factor) / 2 if math.isfinite(high - low) else 0.0
    return low + margin, high - margin


def _gains(joints: Articulation, actuators: dict[str, Actuator], key: str) -> list[float | None]:
    """None where the USD file or an actuator network has them. A table leaves others at zero."""
    gains: dict[str, Any] = dict.fromkeys(joints.names)
    for name, group in actuators.items():
        setting = getattr(group, key)
        if setting is not None and not short_name(group.class_type).startswith("ActuatorNet"):
            with located(field=f"actuators.{name}"):
                members = joints.find(group.joint_names_expr)
                values = joints.values(setting, members, 0.0, key).tolist()
            gains.update(zip(members, values, strict=True))
    return list(gains.values())
