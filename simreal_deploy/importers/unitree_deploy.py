"""unitree_rl_lab and unitree_rl_mjlab: params/deploy.yaml, read as their C++ controller does."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, parse
from simreal_deploy.importers import blocks, mjlab, motion
from simreal_deploy.importers.agent import read_agent
from simreal_deploy.importers.agreement import StatedTerm, reconciled
from simreal_deploy.importers.draft import Draft, Entry, check_lengths, compact, gait_clock, pruned
from simreal_deploy.importers.export import Document, Export, ExportSection
from simreal_deploy.importers.labels import TWIST_AXES, usual_term
from simreal_deploy.importers.unitree_chord import read_chord
from simreal_deploy.importers.unitree_joints import Training, read_joints
from simreal_deploy.importers.unitree_motion import read_motion, run_folder
from simreal_deploy.importers.unknown_keys import note_unknown_keys
from simreal_deploy.robot.robot import Robot

NAME = "Unitree deploy.yaml"
PATTERN = "*deploy*.yaml"

_TERMS = {
    "base_ang_vel": "base_ang_vel",
    "base_lin_vel": "base_lin_vel",
    "projected_gravity": "projected_gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "joint_pos",
    "joint_pos_rel": "joint_pos_rel",
    "joint_vel_rel": "joint_vel",
    "last_action": "last_action",
    "gait_phase": "clock",
}
_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_SWITCHES = ("scale_first", "use_gym_history")
_TERM_KEYS = {"params", "scale", "clip", "history_length"}
_ACTION_KEYS = ("joint_names", "preserve_order", "use_default_offset")  # spent in the export
_PARAMS = ("asset_cfg", "period", "command_name", "sensor_name", "biased")
# The controller advances its clock at every evaluation: once in reset, once in the first tick.
_CLOCK_START = 2


class _Joints(ExportSection):
    joint_ids: Any = None


class _Action(_Joints):
    scale: list[Number] | Number | None = None
    offset: list[Number] | Number | None = None
    clip: list[Range] | None = None


class _Params(ExportSection):
    asset_cfg: _Joints = _Joints()
    period: Positive | None = None


class _Term(ExportSection):
    params: _Params | None = None
    clip: Range | None = None
    scale: list[Number] | None = None
    history_length: int = 1


class _Switches(ExportSection):
    scale_first: bool = False
    use_gym_history: bool = False


class _TwistRanges(ExportSection):
    lin_vel_x: Range
    lin_vel_y: Range
    ang_vel_z: Range


class _Velocity(ExportSection):
    ranges: _TwistRanges


class _Commands(ExportSection):
    base_velocity: _Velocity | None = None


class _DeployFile(ExportSection):
    joint_ids_map: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)
    step_dt: Positive
    stiffness: list[NotNegative]
    damping: list[NotNegative]
    default_joint_pos: list[Number]
    commands: _Commands | None = None
    actions: dict[str, _Action] = Field(min_length=1)
    observations: dict[str, Any] = Field(min_length=1)


def fits(document: Document) -> bool:
    return "joint_ids_map" in document or "step_dt" in document


def read(path: Path, export: Export, robot: Robot) -> Draft:
    document = export.document(path)
    file = parse(_DeployFile, document)
    draft = Draft(source=NAME, origin=path, network=export.network, overrides=export.overrides)
    draft.rate = 1.0 / file.step_dt
    note_unknown_keys(draft, document, _DeployFile.model_fields)
    training = Training.beside(path, export)
    check_lengths(file, ["default_joint_pos"], len(file.joint_ids_map), "entries of joint_ids_map")
    gains = {"stiffness": file.stiffness, "damping": file.damping}
    read_joints(draft, file.joint_ids_map, file.default_joint_pos, gains, training, robot)
    draft.action = {"groups": _groups(draft, file)}
    for kind, action in document["actions"].items():
        note_unknown_keys(draft, action, [*_Action.model_fields, *_ACTION_KEYS], f"actions.{kind}")
    read_agent(draft, export, optional=True)
    entries = [value for key, value in file.observations.items() if key not in _SWITCHES]
    nested = all(isinstance(entry, dict) and not _TERM_KEYS & set(entry) for entry in entries)
    groups = {"": file.observations}
    if nested:
        groups = {key: group for key, group in file.observations.items() if key not in _SWITCHES}
    stated: list[StatedTerm] = []
    for name, group in groups.items():
        with located(field=f"observations.{name}".rstrip(".")):
            observation = _observation(draft, file, group, training, stated)
        draft.observations[name or draft.network.observation_input] = observation
    if any(str(term["term"]).startswith("motion_") for term in draft.terms):
        if state := read_motion(draft, export, robot, file.joint_ids_map):
            read_chord(draft, export, run_folder(draft), state)
    else:
        read_chord(draft, export, run_folder(draft), None)
    return reconciled(draft, stated if len(groups) == 1 else [], export, robot, offsets=True)


def _subset(draft: Draft, chosen: _Joints) -> list[str] | None:
    """The joints that `joint_ids` picks, or None for all."""
    names = draft.joint_names
    ids = chosen.joint_ids
    try:
        picked = names[ids] if isinstance(ids, slice) else [names[index] for index in ids or ()]
    except (IndexError, TypeError):
        problem = f"must be null, or a list of indices below {len(names)}"
        raise InputError(problem, field="joint_ids") from None
    return picked if picked and picked != names else None


def _groups(draft: Draft, file: _DeployFile) -> list[Entry]:
    """An action's key is its label in training, so a fork's may be any word."""
    known = {
        label: _group(draft, label, _ACTIONS[label], action)
        for label, action in file.actions.items()
        if label in _ACTIONS
    }
    driven = sum(len(group.get("joints", draft.joints)) for group in known.values())
    complete = driven == draft.network.outputs[draft.network.action_output]
    groups = []
    for label, action in file.actions.items():
        if label in known:
            groups.append(known[label])
        elif complete:
            draft.guess(f"the action {label} takes no outputs, and changes nothing", "--hold")
        elif isinstance(action.scale, list) and isinstance(action.offset, list):
            kind = "velocity" if re.search("vel|wheel", label, re.IGNORECASE) else "position"
            draft.guess(f"the action {label} gives {kind} targets", "edit policy.yaml")
            groups.append(_group(draft, label, kind, action))
        else:
            problem = f"{unknown('action', label, _ACTIONS)}; or import with --trace"
            raise InputError(problem, field="actions")
    return groups


def _group(draft: Draft, label: str, kind: str, action: _Action) -> Entry:
    with located(field=f"actions.{label}"):
        joints = _subset(draft, action)
        names = joints or draft.joint_names
        check_lengths(action, ("scale", "offset", "clip"), len(names))
    pose = {joint["name"]: joint["default"] for joint in draft.joints}
    usual = [pose[name] if kind == "position" else 0.0 for name in names]
    offset = (
        action.offset if isinstance(action.offset, list) else [action.offset or 0.0] * len(names)
    )
    return pruned(
        type=kind,
        joints=joints,
        scale=compact(action.scale, 1.0, names),
        offset=None if offset == usual else compact(offset, None, names),
        clip=compact(action.clip, None, names),
    )


def _observation(
    draft: Draft,
    file: _DeployFile,
    group: dict[str, Any],
    training: Training,
    stated: list[StatedTerm],
) -> Entry:
    """It adds the group's terms to `stated`."""
    switches = parse(_Switches, group)
    parts = []
    after_switch = False  # the controller applies `scale_first` to the terms below it
    for key, entry in group.items():
        after_switch |= key == "scale_first"
        if key in _SWITCHES:
            continue
        with located(field=key):
            term = parse(_Term, entry)
            stated.append(StatedTerm(key, term.scale, term.history_length))
            note_unknown_keys(draft, entry, _TERM_KEYS, f"observations.{key}")
            if "term" not in (draft.overrides.term or {}).get(key, {}):
                note_unknown_keys(draft, entry.get("params") or {}, _PARAMS, f"{key}.params")
            late = (after_switch and switches.scale_first and term.clip is not None) or None
            parts.append(
                blocks.block(
                    draft,
                    key,
                    partial(_translate, draft, file, key, training, term.params or _Params()),
                    partial(blocks.scaled, scale=term.scale, clip=term.clip, clip_after_scale=late),
                    term.history_length,
                )
            )
    return blocks.observation(
        [blocks.frames(parts)] if parts and switches.use_gym_history else parts
    )


def _meaning(draft: Draft, label: str, training: Training) -> str:
    """The controller's name for the term that has this label."""
    function = training.functions.get(label)
    if function in _TERMS and function != label:  # the controller goes by the label alone
        draft.assume(f"{label} is {function}, as in the env.yaml", "--term")
        return function
    if label in _TERMS:
        return label
    meanings = {term: name for name, term in reversed(_TERMS.items())}
    if (term := usual_term(label)) not in meanings:
        raise blocks.unknown_term(label, label, [*_TERMS, *motion.TERMS])
    draft.guess(f"{label} is {meanings[term]}", "--term")
    return meanings[term]


def _translate(
    draft: Draft, file: _DeployFile, label: str, training: Training, params: _Params
) -> list[Entry]:
    if label in motion.TERMS:
        return motion.motion_terms(label)
    key = _meaning(draft, label, training)
    if _TERMS[key] == "command":
        draft.command = {"kind": "twist"}
        if file.commands and file.commands.base_velocity:
            ranges = file.commands.base_velocity.ranges
            draft.command["ranges"] = {
                own: getattr(ranges, name) for name, own in TWIST_AXES.items()
            }
            draft.command["clamp"] = key == "velocity_commands"
    if key == "gait_phase":
        return [_clock(draft, params)]
    joints = _subset(draft, params.asset_cfg) if key.startswith("joint_") else None
    return [pruned(term=_TERMS[key], joints=joints)]


def _clock(draft: Draft, params: _Params) -> Entry:
    if (period := draft.overrides.take("gait_period") or params.period) is None:
        raise InputError("is missing; give it here, or --gait-period", field="params.period")
    below = 0.0
    rule = "the network has no mjlab metadata, so the phase runs at zero command too"
    if "observation_names" in draft.network.metadata:
        below = mjlab.GAIT_STANDSTILL
        rule = f"the network has mjlab's metadata, so the phase is zero below a command of {below}"
    return gait_clock(period, _CLOCK_START, draft.setting("gait_standstill", below, rule))
