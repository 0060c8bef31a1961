"""mjlab: the metadata inside the ONNX file is the whole export."""

import math
from typing import Any

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.importers.draft import Draft, Entry, compact, gait_clock, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.robot.robot import Robot

NAME = "mjlab ONNX metadata"
DEFAULT_RATE = 50.0  # a 5 ms step and decimation 4, in all of mjlab's own tasks
GAIT_STANDSTILL = 0.1  # unitree_rl_mjlab's

# Term names are labels that a task's author chooses. These are the ones in mjlab's own tasks.
_TERMS = {
    "base_lin_vel": "base_lin_vel",
    "base_ang_vel": "base_ang_vel",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_pos_rel",
    "joint_vel": "joint_vel",
    "actions": "last_action",
    "command": "command",
    "phase": "clock",
}


class Metadata:
    """Lists are separated by commas, and the lists inside them by semicolons."""

    def __init__(self, entries: dict[str, str]) -> None:
        self._entries = entries

    def names(self, key: str) -> list[str]:
        if key not in self._entries:
            raise InputError("is missing from the metadata; export the policy again", field=key)
        return [name.strip() for name in self._entries[key].split(",") if name.strip()]

    def numbers(self, key: str, count: int, default: Any = None) -> list[Any]:
        """`count` entries, each a number or a list of them. A single entry stands for all."""
        if key not in self._entries and default is not None:
            return [default] * count
        try:
            rows = [[float(word) for word in entry.split(";")] for entry in self.names(key)]
        except ValueError as error:
            raise InputError(f"{error}; export the policy again", field=key) from None
        if len(rows) not in (1, count):
            problem = (
                f"has {len(rows)} values, not {count}; is this the robot that it was trained on?"
            )
            raise InputError(problem, field=key)
        return [row if len(row) > 1 else row[0] for row in rows] * (count // len(rows))


def recognises(export: Export) -> bool:
    return "observation_names" in export.network.metadata


def read(export: Export, robot: Robot) -> Draft:
    draft = Draft(source=NAME, origin=export.network.path, network=export.network)
    metadata = Metadata(export.network.metadata)
    with located(draft.origin):
        draft.rate = export.overrides.rate or DEFAULT_RATE
        if export.overrides.rate is None:
            draft.assume(f"the rate is mjlab's usual {DEFAULT_RATE:g} Hz", "--rate")
        _read_joints(draft, metadata, robot)
        names = draft.joint_names
        scale = compact(metadata.numbers("action_scale", len(names)), 1.0, names)
        draft.action = {"groups": [pruned(type="position", scale=scale)]}
        draft.observations[export.network.observation_input] = {
            "terms": _read_terms(draft, metadata, export)
        }
    return draft


def _read_joints(draft: Draft, metadata: Metadata, robot: Robot) -> None:
    names = metadata.names("joint_names")
    pose = metadata.numbers("default_joint_pos", len(names))
    driven = len(metadata.names("joint_stiffness"))
    if driven != len(names):
        raise InputError(
            f"has gains for {driven} of {len(names)} joints, so the policy observes joints "
            "without a motor, which no driver measures; train on the motors' joints alone",
            field="joint_stiffness",
        )
    with located(field="joint_names"):
        for name in names:
            robot.index(name)
    kp, kd = (metadata.numbers(key, driven) for key in ("joint_stiffness", "joint_damping"))
    draft.set_joints(names, pose, kp, kd)


def _read_terms(draft: Draft, metadata: Metadata, export: Export) -> list[Entry]:
    labels = metadata.names("observation_names")
    scales = metadata.numbers("observation_terms_scale", len(labels), 1.0)
    clips = metadata.numbers("observation_terms_clip", len(labels), [-math.inf, math.inf])
    lengths = metadata.numbers("observation_terms_history_length", len(labels), 0)
    if "observation_terms_scale" not in export.network.metadata:
        draft.assume("terms have no scale, clip or history", "edit their entries in policy.yaml")
    draft.assume(
        "term names mean what they do in mjlab's own tasks: joint_pos is less the default pose",
        "edit the terms in policy.yaml",
    )
    terms = []
    for label, scale, clip, length in zip(labels, scales, clips, lengths, strict=True):
        term = _term(label, draft, metadata, export)
        bounds = None if clip == [-math.inf, math.inf] else clip
        history = int(length) if length > 1 else None
        terms.append(term | pruned(clip=bounds, scale=compact(scale, 1.0), history=history))
    return terms


def _term(label: str, draft: Draft, metadata: Metadata, export: Export) -> Entry:
    if label not in _TERMS:
        problem = f"{unknown('term', label, _TERMS)}; for others, write the policy.yaml"
        raise InputError(problem, field="observation_names")
    if label == "command":
        if metadata.names("command_names") != ["twist"]:
            problem = "is not `twist`, the one command known here; write the policy.yaml"
            raise InputError(problem, field="command_names")
        draft.command = {"kind": "twist"}
        draft.assume("commands have no limits", "add training's as command.ranges in policy.yaml")
    if label == "phase":
        period, below = export.overrides.gait_period, export.overrides.gait_standstill
        if period is None:
            problem = "`phase` has no period here; give --gait-period, or import the deploy.yaml"
            raise InputError(problem, field="observation_names")
        if below is None:
            below = GAIT_STANDSTILL
            draft.assume(f"the phase reads zero below a command of {below}", "--gait-standstill")
        return gait_clock(period, 0, below)
    return {"term": _TERMS[label]}
