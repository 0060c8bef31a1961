"""The actions of manipulation tasks: binary grippers, and differential inverse kinematics."""

from typing import Any, Literal

import numpy as np

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import pattern_fits
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.config import Release, is_stock, short_name
from simreal_deploy.importers.isaac_lab.frames import Offset, link, quaternions_end_in_w
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.robot.ik_spec import MAX_STEP, IkSpec
from simreal_deploy.robot.robot import Robot

MJLAB_IK = "DifferentialIKAction"


class _Action(ExportSection):
    class_type: str
    asset_name: str = "robot"
    joint_names: list[str] | str
    preserve_order: bool = False
    clip: Any = None


class _Binary(_Action):
    open_command_expr: dict[str, Number]
    close_command_expr: dict[str, Number]
    threshold: Number = 0.5
    positive_threshold: bool = True


class _Gains(ExportSection):
    k_val: Positive = 1.0
    min_singular_value: NotNegative = 1e-5
    lambda_val: NotNegative = 0.01
    lambda_min: NotNegative = 0.05
    lambda_max: NotNegative = 0.2
    sigma_thresh: Positive = 0.02


class _Controller(ExportSection):
    class_type: str = "isaaclab.DifferentialIKController"
    command_type: Literal["position", "pose"]
    use_relative_mode: bool = False
    ik_method: Literal["pinv", "svd", "trans", "dls", "adaptive_dls"]
    ik_params: _Gains | None = None
    orientation_weight: NotNegative | tuple[NotNegative, NotNegative, NotNegative] | None = None
    joint_limit_avoidance_gain: NotNegative = 0.0
    joint_limit_avoidance_margin: Positive = 0.3


class _IsaacIk(_Action):
    body_name: str
    body_offset: Offset | None = None
    scale: Number | list[Number] = 1.0
    offset: Number | list[Number] | None = None
    """It came with the release that corrected the Jacobian."""
    controller: _Controller


class _MjlabIk(_Action):
    frame_type: Literal["body", "site"] = "body"
    frame_name: str
    use_relative_mode: bool = True
    delta_pos_scale: Number = 1.0
    delta_ori_scale: Number = 1.0
    damping: NotNegative = 0.05
    max_dq: Positive = 0.5
    position_weight: NotNegative = 1.0
    orientation_weight: NotNegative = 1.0
    joint_limit_weight: NotNegative = 0.0
    posture_weight: NotNegative = 0.0
    posture_target: dict[str, Number] | None = None


CLASSES: dict[str, type[_Action]] = {
    "BinaryJointPositionAction": _Binary,
    "AbsBinaryJointPositionAction": _Binary,
    "DifferentialInverseKinematicsAction": _IsaacIk,
    MJLAB_IK: _MjlabIk,
}


def task_group(
    draft: Draft, robot: Robot, joints: Articulation, entry: Entry, release: Release
) -> Entry:
    config = parse(CLASSES[short_name(entry["class_type"])], entry)
    joints.check_asset(config.asset_name)
    with located(field="joint_names"):
        names = joints.find(config.joint_names, config.preserve_order)
    if isinstance(config, _Binary):
        return _binary(joints, names, config)
    if isinstance(config, _IsaacIk):
        group = _isaac_ik(draft, robot, joints, names, config, release)
    else:
        assert isinstance(config, _MjlabIk)
        group = _mjlab_ik(draft, robot, joints, names, config)
    group["ik"] = parse(IkSpec, group["ik"]).model_dump(mode="json", exclude_defaults=True)
    return {"type": "ik", "joints": names} | group


def _binary(joints: Articulation, names: list[str], config: _Binary) -> Entry:
    clip = joints.values(config.clip, names, UNBOUNDED, "clip")[0]  # it has one row for all
    group: Entry = {"type": "binary", "joints": names}
    for key in ("open", "close"):
        field = f"{key}_command_expr"
        values = joints.values(getattr(config, field), names, np.nan, field)
        if np.isnan(values).any():
            raise InputError("lacks one of the joints; give training's env.yaml", field=field)
        group[key] = compact(np.clip(values, *clip).tolist())
    if short_name(config.class_type).startswith("Abs"):
        opens = "above" if config.positive_threshold else "below"
        group |= {"threshold": config.threshold, "opens": opens}
    return group


def _isaac_ik(
    draft: Draft,
    robot: Robot,
    joints: Articulation,
    names: list[str],
    config: _IsaacIk,
    release: Release,
) -> Entry:
    controller = config.controller
    if not is_stock(controller.class_type):
        draft.guess(f"{controller.class_type} solves as Isaac Lab's own does", "edit policy.yaml")
    w_last = quaternions_end_in_w(draft, release)
    with located(field="body_name"):
        ik: Entry = {"body": link(draft, robot, config.body_name)}
    offset = config.body_offset.entry(w_last=w_last) if config.body_offset else {}
    ik |= offset | _solver(controller)
    ik |= {"goal": controller.command_type, "relative": controller.use_relative_mode}
    if offset and config.offset is None:
        ik["unrotated_offset"] = True
        what = "the Jacobian leaves body_offset unrotated, as Isaac Lab's did before 3.0"
        draft.assume(what, "`unrotated_offset` in policy.yaml")
    if controller.command_type == "pose" and not controller.use_relative_mode:
        ik |= {"quaternion": "xyzw" if w_last else "wxyz", "normalise": release == Release.V3}
    if controller.joint_limit_avoidance_gain:
        margin = controller.joint_limit_avoidance_margin
        ik["limit_avoidance"] = [controller.joint_limit_avoidance_gain, margin]
        middle, half = joints.centre_and_half_range(draft, names)
        ik["limits"] = dict(
            zip(names, np.column_stack([middle - half, middle + half]).tolist(), strict=True)
        )
    size = len(parse(IkSpec, ik).columns)
    # Its table is by joint, and yet it bounds the outputs at those joints' places.
    clip = [
        *joints.values(config.clip, names, UNBOUNDED, "clip").tolist(),
        *[list(UNBOUNDED)] * size,
    ]
    return pruned(
        scale=compact(config.scale, 1.0),
        offset=compact(config.offset, 0.0),
        clip=compact(clip[:size], list(UNBOUNDED)),
        ik=ik,
    )


def _solver(controller: _Controller) -> Entry:
    gains = controller.ik_params or _Gains()
    solvers: dict[str, Entry] = {
        "dls": {"damping": gains.lambda_val},
        "adaptive_dls": {
            "damping": gains.lambda_min,
            "singular_damping": [gains.lambda_max, gains.sigma_thresh],
        },
        "pinv": {"method": "pinv", "gain": gains.k_val},
        "svd": {"method": "pinv", "gain": gains.k_val, "cutoff": gains.min_singular_value},
        "trans": {"method": "transpose", "gain": gains.k_val},
    }
    weight = 1.0 if controller.orientation_weight is None else controller.orientation_weight
    return solvers[controller.ik_method] | {
        "orientation_weight": np.broadcast_to(weight, 3).tolist()
    }


def _mjlab_ik(
    draft: Draft, robot: Robot, joints: Articulation, names: list[str], config: _MjlabIk
) -> Entry:
    turns = config.orientation_weight > 0
    if config.max_dq > MAX_STEP:
        draft.assume(f"an IK step is at most {MAX_STEP:g}, not {config.max_dq:g}", "no override")
    posture = {}
    for name in names if config.posture_weight else ():
        table = (config.posture_target or {}).items()
        fitting = (at for pattern, at in table if pattern_fits(pattern, name, whole=False))
        posture[name] = next(fitting, joints.default_pos[name])
    ik = {
        config.frame_type: config.frame_name,
        "goal": "pose" if turns else "position",
        "relative": config.use_relative_mode,
        "normalise": config.use_relative_mode or not turns,
        "damping": max(config.damping, 1e-6),
        "max_step": min(config.max_dq, MAX_STEP),
        "position_weight": config.position_weight,
        "orientation_weight": [config.orientation_weight if turns else 1.0] * 3,
        "posture_weight": config.posture_weight,
        "posture": posture,
        "limit_weight": config.joint_limit_weight,
    }
    if config.joint_limit_weight:
        draft.assume("training's soft joint limits were the robot's", "`limits` in policy.yaml")
    if not config.use_relative_mode:
        draft.assume("training's world had the frame of the robot's root", "edit policy.yaml")
        return {"ik": ik}
    scale = [config.delta_pos_scale] * 3 + [config.delta_ori_scale] * 3 * turns
    return pruned(scale=compact(scale, 1.0), ik=ik)
