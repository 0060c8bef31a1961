"""rl_sar: a policy's config.yaml, which overrides its robot's base.yaml key by key."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.draft import Draft, Entry, check_lengths, compact, pruned
from simreal_deploy.importers.export import Document, Export, ExportSection, at_or_above
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.robot.robot import Robot

NAME = "rl_sar config.yaml"
PATTERN = "config.yaml"

# Our term, and the key of its scale.
_TERMS = {
    "lin_vel": ("base_lin_vel", "lin_vel_scale"),
    "ang_vel": ("base_ang_vel", "ang_vel_scale"),
    "gravity_vec": ("projected_gravity", None),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_pos_rel", "dof_pos_scale"),
    "dof_vel": ("joint_vel", "dof_vel_scale"),
    "actions": ("last_action", None),
}
_MOTION_TERMS = {
    f"whole_body_tracking/{name}": name for name in ("motion_command", "motion_anchor_ori_b")
}
_PHASE = "RoboMimic_Deploy/phase"
_PER_JOINT = ("rl_kp", "rl_kd", "fixed_kp", "fixed_kd", "action_scale", "default_dof_pos")
_CLIPS = ("clip_actions_lower", "clip_actions_upper")

_Indices = list[Annotated[int, Field(ge=0)]]


class _RlSarConfig(ExportSection):
    """`joint_names` is in the hardware's order, and the other lists in the policy's."""

    dt: Positive
    decimation: Annotated[int, Field(ge=1)]
    model_name: str
    num_observations: int | None = None
    observations: list[str] = Field(min_length=1)
    observations_history: _Indices
    observations_history_priority: Literal["time", "term"] = "time"
    clip_obs: Positive
    clip_actions_lower: list[Number] | None = None
    clip_actions_upper: list[Number] | None = None
    rl_kp: list[NotNegative]
    rl_kd: list[NotNegative]
    fixed_kp: list[NotNegative] | None = None
    fixed_kd: list[NotNegative] | None = None
    action_scale: list[Number]
    wheel_indices: _Indices
    lin_vel_scale: Number | None = None
    ang_vel_scale: Number | None = None
    dof_pos_scale: Number | None = None
    dof_vel_scale: Number | None = None
    commands_scale: list[Number] | None = None
    default_dof_pos: list[Number]
    joint_names: list[str]
    joint_mapping: _Indices = Field(min_length=1)
    waist_joint_indices: _Indices | None = None
    motion_file: str | None = None


def _settings(document: Document) -> dict[str, Any]:
    """Each file has one key at the top, which is the path of its folder."""
    inner = next(iter(document.values())) if len(document) == 1 else None
    return inner if isinstance(inner, dict) else {}


def fits(document: Document) -> bool:
    return bool({"rl_kp", "model_name"} & set(_settings(document)))


def read(path: Path, export: Export, robot: Robot) -> Draft:
    file = _merged(path, export)
    check_lengths(file, _PER_JOINT, len(file.joint_mapping), "entries of joint_mapping")
    ages = file.observations_history
    size = (file.num_observations or 0) * (len(ages) or 1)
    written = str(path.parent.resolve() / file.model_name)
    network = export.named_network(written, "model_name", size)
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.rate = 1.0 / (file.dt * file.decimation)
    _read_joints(draft, file, robot)
    draft.action = _action(draft, file)
    with located(field="observations"):
        translators = (
            (label, partial(_translate, draft, file, label)) for label in file.observations
        )
        observation = blocks.observation([blocks.block(draft, *each) for each in translators])
    if ages:
        layout = "per_frame" if file.observations_history_priority == "time" else "per_term"
        observation["history"] = {"ages": ages, "layout": layout, "fill": "zeros"}
    observation["clip"] = [-file.clip_obs, file.clip_obs]
    draft.observations[network.observation_input] = observation
    if set(file.observations) & set(_MOTION_TERMS):
        _read_motion(draft, file, export, robot)
    return draft


def _merged(path: Path, export: Export) -> _RlSarConfig:
    own = _settings(export.document(path))
    base = at_or_above(path.parent, "base.yaml")
    if base is None and not {"dt", "joint_names"} <= set(own):
        raise InputError("needs its robot's base.yaml; copy that into this folder or one above")
    inherited = _settings(export.document(base)) if base else {}
    try:
        return parse(_RlSarConfig, inherited | own)
    except InputError as error:
        key = error.field.partition("[")[0]
        error.file = base if key in inherited and key not in own else path
        raise


def _picked(values: list[str], file: _RlSarConfig, key: str) -> list[str]:
    if max(indices := getattr(file, key), default=0) >= len(values):
        raise InputError(f"must hold indices below {len(values)}; correct it", field=key)
    return [values[index] for index in indices]


def _read_joints(draft: Draft, file: _RlSarConfig, robot: Robot) -> None:
    names = given_order(draft, robot, len(file.joint_mapping))
    names = names or _picked(file.joint_names, file, "joint_mapping")
    with located(field="joint_names"):
        for name in names:
            robot.index(name)
    draft.set_joints(names, file.default_dof_pos, file.rl_kp, file.rl_kd)
    if file.fixed_kp and file.fixed_kd:
        for joint, kp, kd in zip(draft.joints, file.fixed_kp, file.fixed_kd, strict=True):
            joint.update(stand_kp=kp, stand_kd=kd)


def _action(draft: Draft, file: _RlSarConfig) -> Entry:
    names = draft.joint_names
    groups = []
    clip = None
    wheels = _picked(names, file, "wheel_indices")
    scales = dict(zip(names, file.action_scale, strict=True))
    for wheel, run in itertools.groupby(names, lambda name: name in wheels):
        joints = list(run)
        groups.append(
            pruned(
                type="velocity" if wheel else "position",
                joints=None if joints == names else joints,
                scale=compact([scales[name] for name in joints], 1.0, joints),
            )
        )
    if file.clip_actions_lower and file.clip_actions_upper:
        check_lengths(file, _CLIPS, len(names))
        pairs = zip(file.clip_actions_lower, file.clip_actions_upper, strict=True)
        clip = compact([list(pair) for pair in pairs], None, names)
    return pruned(clip=clip, groups=groups)


def _translate(draft: Draft, file: _RlSarConfig, label: str) -> list[Entry]:
    if label in _MOTION_TERMS:
        return motion.motion_terms(_MOTION_TERMS[label])
    if label == _PHASE:
        if (period := draft.overrides.take("gait_period")) is None:
            problem = "needs the motion's length, which only rl_sar's code has; give --gait-period"
            raise InputError(problem, field=label)
        draft.assume(f"after {period:g} s the phase starts again", "--term")
        return [{"term": "clock", "period": period, "start": 1, "waves": ["phase"]}]
    if label not in _TERMS:
        raise blocks.unknown_term(label, label, [*_TERMS, *_MOTION_TERMS, _PHASE])
    term, key = _TERMS[label]
    if (scale := getattr(file, key) if key else 1.0) is None:
        raise InputError("is missing; add it", file=draft.origin, field=str(key))
    if label == "commands":
        draft.command = {"kind": "twist"}
    if label == "dof_pos" and file.wheel_indices:  # a wheel's angle keeps its column, as zero
        wheels = _picked(draft.joint_names, file, "wheel_indices")
        table = pruned(**{".*": compact(scale, 1.0)}) | dict.fromkeys(wheels, 0.0)
        return [{"term": term, "scale": table}]
    return [pruned(term=term, scale=compact(scale, 1.0))]


def _read_motion(draft: Draft, file: _RlSarConfig, export: Export, robot: Robot) -> None:
    written = str(draft.origin.parent.resolve() / str(file.motion_file))
    path = motion.motion_file(export, written if file.motion_file else None)
    rule = "the motion advances one row a tick, as rl_sar plays it"
    motion.from_file(draft, path, file.joint_names, draft.setting("motion_fps", draft.rate, rule))
    anchor = None
    if file.waist_joint_indices:
        waist = robot.index(_picked(file.joint_names, file, "waist_joint_indices")[-1])
        model = robot.source.model
        anchor = model.body(int(model.jnt_bodyid[robot.joint_ids[waist]])).name
    motion.set_playback(draft, robot, anchor)
