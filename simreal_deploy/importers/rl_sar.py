"""rl_sar: a policy's config.yaml, which overrides its robot's base.yaml key by key."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.draft import Draft, Entry, check_lengths, compact, gait_clock, pruned
from simreal_deploy.importers.export import Document, Export, ExportSection, at_or_above
from simreal_deploy.importers.holding import hold_as_exported
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.importers.rl_sar_versions import upgraded
from simreal_deploy.importers.unknown_keys import note_unknown_keys
from simreal_deploy.robot.robot import Robot

NAME = "rl_sar config.yaml"
PATTERN = "config.yaml"

# Our term, and the key of its scale.
_TERMS = {
    "lin_vel": ("base_lin_vel", "lin_vel_scale"),
    "ang_vel": ("base_ang_vel", "ang_vel_scale"),
    "ang_vel_body": ("base_ang_vel", "ang_vel_scale"),
    "ang_vel_world": ("base_ang_vel", "ang_vel_scale"),  # it is turned into the body's frame
    "gravity_vec": ("projected_gravity", None),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_pos_rel", "dof_pos_scale"),
    "dof_vel": ("joint_vel", "dof_vel_scale"),
    "actions": ("last_action", None),
}
_MOTION_TERMS = {
    f"whole_body_tracking/{name}": name for name in ("motion_command", "motion_anchor_ori_b")
}
_MOTION_PHASES = ("RoboMimic_Deploy/phase", "g1_mimic_phase")
_GAIT_PERIODS = {"g1_phase": [0.8], "phase": [4.0, 8.0, 16.0]}  # s, of a sine and a cosine each
_PER_JOINT = ("rl_kp", "rl_kd", "fixed_kp", "fixed_kd", "action_scale", "default_dof_pos")
_CLIPS = ("clip_actions_lower", "clip_actions_upper")
_LIMITS = ("joint_pos_limit_lower", "joint_pos_limit_upper")
# rl_sar's own, which concern its drivers and its other states.
_UNUSED = (
    *("num_of_dofs", "torque_limits", "framework", "joint_controller_names"),
    *("state_mapping", "command_mapping"),
)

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
    last_action_scale: list[Number] | None = None
    """What `upgraded` makes of `hip_scale_reduction`."""
    wheel_indices: _Indices
    lin_vel_scale: Number | None = None
    ang_vel_scale: Number | None = None
    dof_pos_scale: Number | None = None
    dof_vel_scale: Number | None = None
    commands_scale: list[Number] | None = None
    default_dof_pos: list[Number]
    joint_pos_limit_lower: list[Number] | None = None
    joint_pos_limit_upper: list[Number] | None = None
    """A fork's bounds on the targets."""
    joint_names: list[str]
    joint_mapping: _Indices = Field(min_length=1)
    motor_gains: dict[str, tuple[NotNegative, NotNegative]]
    """base.yaml's standing gains, by joint."""
    waist_joint_indices: _Indices | None = None
    motion_file: str | None = None


def _settings(document: Document) -> dict[str, Any]:
    """Each file has one key at the top, which is the path of its folder."""
    inner = next(iter(document.values())) if len(document) == 1 else None
    return inner if isinstance(inner, dict) else {}


def fits(document: Document) -> bool:
    return bool({"rl_kp", "model_name"} & set(_settings(document)))


def read(path: Path, export: Export, robot: Robot) -> Draft:
    settings, file = _merged(path, export)
    check_lengths(file, _PER_JOINT, len(file.joint_mapping), "entries of joint_mapping")
    ages = file.observations_history
    size = (file.num_observations or 0) * (len(ages) or 1)
    written = str(path.parent.resolve() / file.model_name)
    network = export.named_network(written, "model_name", size)
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.rate = 1.0 / (file.dt * file.decimation)
    note_unknown_keys(draft, settings, [*_RlSarConfig.model_fields, *_UNUSED])
    _read_joints(draft, file, robot)
    draft.action = _action(draft, file)
    with located(field="observations"):
        translators = (
            (label, partial(_translate, draft, file, label)) for label in file.observations
        )
        observation = blocks.observation([blocks.block(draft, *each) for each in translators])
    observation["clip"] = [-file.clip_obs, file.clip_obs]
    layout = "per_frame" if file.observations_history_priority == "time" else "per_term"
    history = {"history": {"ages": ages, "layout": layout, "fill": "zeros"}} if ages else {}
    frame = blocks.input_size(draft, observation)
    inputs = [name for name in network.inputs if name not in network.state]
    if len(ages) > 1 and sorted(network.inputs[name] for name in inputs) == [
        frame,
        frame * len(ages),
    ]:
        newest, stacked = sorted(inputs, key=network.inputs.__getitem__)
        draft.assume(f"{newest} takes the newest frame, and {stacked} the history", "--trace")
        draft.observations = {newest: observation, stacked: observation | history}
    else:
        draft.observations[network.observation_input] = observation | history
    if set(file.observations) & set(_MOTION_TERMS):
        _read_motion(draft, file, export, robot)
    return draft


def _merged(path: Path, export: Export) -> tuple[dict[str, Any], _RlSarConfig]:
    """The settings in today's layout: all of them, and those that are read."""
    own = _settings(export.document(path))
    base = at_or_above(path.parent, "base.yaml")
    if base is None and not ("dt" in own and {"joint_names", "joint_controller_names"} & set(own)):
        raise InputError("needs its robot's base.yaml; copy that into this folder or one above")
    inherited = _settings(export.document(base)) if base else {}
    try:
        settings = upgraded(inherited, own)
        return settings, parse(_RlSarConfig, settings)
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
    hold_as_exported(draft, robot, file.motor_gains)


def _action(draft: Draft, file: _RlSarConfig) -> Entry:
    names = draft.joint_names
    limits = _limits(draft, file)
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
                clip=None if wheel or not limits else {name: limits[name] for name in joints},
            )
        )
    if file.clip_actions_lower and file.clip_actions_upper:
        check_lengths(file, _CLIPS, len(names))
        pairs = zip(file.clip_actions_lower, file.clip_actions_upper, strict=True)
        clip = compact([list(pair) for pair in pairs], None, names)
    return pruned(clip=clip, groups=groups)


def _limits(draft: Draft, file: _RlSarConfig) -> dict[str, list[float]]:
    if not file.joint_pos_limit_lower or not file.joint_pos_limit_upper:
        return {}
    check_lengths(file, _LIMITS, len(draft.joints))
    draft.assume(f"{' and '.join(_LIMITS)} bound the targets", "edit policy.yaml")
    rows = zip(
        draft.joint_names, file.joint_pos_limit_lower, file.joint_pos_limit_upper, strict=True
    )
    return {name: [low, high] for name, low, high in rows}


def _translate(draft: Draft, file: _RlSarConfig, label: str) -> list[Entry]:
    if label in _MOTION_TERMS:
        return motion.motion_terms(_MOTION_TERMS[label])
    if label in _MOTION_PHASES:
        if (period := draft.overrides.take("gait_period")) is None:
            problem = "needs the motion's length, which only rl_sar's code has; give --gait-period"
            raise InputError(problem, field=label)
        draft.assume(f"after {period:g} s the phase starts again", "--term")
        return [{"term": "clock", "period": period, "start": 1, "waves": ["phase"]}]
    if label in _GAIT_PERIODS:
        given = draft.overrides.take("gait_period") if len(_GAIT_PERIODS[label]) == 1 else None
        periods = [given] if given else _GAIT_PERIODS[label]
        if not given:
            seconds = ", ".join(f"{period:g}" for period in periods)
            draft.assume(f"{label} has the period of rl_sar's own code: {seconds} s", "--term")
        return [gait_clock(period, 1, 0.0) for period in periods]
    if label not in _TERMS:
        raise blocks.unknown_term(
            label, label, [*_TERMS, *_MOTION_TERMS, *_MOTION_PHASES, *_GAIT_PERIODS]
        )
    term, key = _TERMS[label]
    if (scale := getattr(file, key) if key else 1.0) is None:
        raise InputError("is missing; add it", file=draft.origin, field=str(key))
    if label == "commands":
        draft.command = {"kind": "twist"}
        derived = [file.lin_vel_scale, file.lin_vel_scale, file.ang_vel_scale]
        if file.last_action_scale and scale != derived:
            what = f"commands_scale counts, though releases of 2024 used {derived} in its place"
            draft.guess(what, "--term")
    if label == "actions" and file.last_action_scale:
        scale = file.last_action_scale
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
