"""Isaac Lab's action terms."""

import numpy as np

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.config import ActionConfig, is_stock, short_name
from simreal_deploy.policy.columns import UNBOUNDED

_TYPES = {
    "JointPositionAction": "position",
    "JointPositionToLimitsAction": "position",
    "RelativeJointPositionAction": "relative",
    "JointVelocityAction": "velocity",
    "JointEffortAction": "torque",
}


def check_class(path: str) -> None:
    if short_name(path) not in _TYPES or not is_stock(path):
        name = short_name(path) if is_stock(path) else path
        raise InputError(f"{unknown('action', name, _TYPES)}; or import with --trace")


def action_group(draft: Draft, robot: Articulation, config: ActionConfig) -> Entry:
    kind = _TYPES[short_name(config.class_type)]
    robot.check_asset(config.asset_name)
    with located(field="joint_names"):
        joints = robot.find(config.joint_names, config.preserve_order)
    scale = robot.values(config.scale, joints, 1.0, "scale")
    offset = robot.values(None if config.use_zero_offset else config.offset, joints, 0.0, "offset")
    clip = robot.values(config.clip, joints, UNBOUNDED, "clip")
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
    usual = pose if kind == "position" else 0.0
    return pruned(
        type=kind,
        joints=None if joints == draft.joint_names else joints,
        scale=compact(scale.tolist(), 1.0, joints),
        offset=None if (offset == usual).all() else compact(offset.tolist(), None, joints),
        clip=compact(clip.tolist(), list(UNBOUNDED), joints),
    )
