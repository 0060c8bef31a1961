"""mjlab and BeyondMimic: the metadata inside the ONNX file is the whole export."""

import contextlib
import math
from functools import partial
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.draft import Draft, Entry, compact, gait_clock, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.height_scan import assumed_scan
from simreal_deploy.robot.robot import Robot

NAME = "mjlab or BeyondMimic ONNX metadata"
DEFAULT_RATE = 50.0  # a 5 ms step and decimation 4, in all the tasks of both
GAIT_STANDSTILL = 0.1  # unitree_rl_mjlab's
SCAN_SCALE = 0.2  # one over the rays' reach, in mjlab's velocity task

# Term names are labels that a task's author chooses. These are the ones in the projects' own tasks.
_TERMS = {
    "base_lin_vel": "base_lin_vel",
    "base_ang_vel": "base_ang_vel",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_pos_rel",
    "joint_vel": "joint_vel",
    "actions": "last_action",
}
_LABELS = [*_TERMS, "command", "phase", "height_scan", *motion.TERMS]
_SCALES = "observation_terms_scale"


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
        if any(math.isnan(value) for row in rows for value in row):
            raise InputError("holds a NaN; export the policy again", field=key)
        if len(rows) not in (1, count):
            problem = (
                f"has {len(rows)} values, not {count}; is this the robot that it was trained on?"
            )
            raise InputError(problem, field=key)
        return [row if len(row) > 1 else row[0] for row in rows] * (count // len(rows))


def recognises(export: Export) -> bool:
    return "observation_names" in export.metadata


def read(path: Path, export: Export, robot: Robot) -> Draft:
    network = export.network
    metadata = Metadata(export.metadata)
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.size_hint = "say what differs with --term or --scan, or import with --trace"
    draft.rate = _trained_rate(export) or draft.setting(
        "rate", DEFAULT_RATE, f"the rate is the usual {DEFAULT_RATE:g} Hz"
    )
    _read_joints(draft, metadata, robot)
    names = draft.joint_names
    outputs = network.outputs[network.action_output]
    if outputs != len(names):
        raise InputError(
            f"has {len(names)} motors for {outputs} actions, and does not say which are driven; "
            "import with --trace",
            field="joint_names",
        )
    scale = compact(metadata.numbers("action_scale", len(names)), 1.0, names)
    draft.action = {"groups": [pruned(type="position", scale=scale)]}
    if limit := draft.setting("action_clip", 0, "training did not clip actions"):
        draft.action["clip"] = [-limit, limit]
    if anchor := export.metadata.get("anchor_body_name"):
        motion.from_graph(draft, metadata.names("body_names"))
        motion.set_playback(draft, robot, anchor)
    with located(field="observation_names"):
        draft.observations[network.observation_input] = _observation(draft, metadata, robot)
    return draft


def _trained_rate(export: Export) -> float | None:
    """From the dump of the run's settings, where that was kept with the network."""
    path = export.root / "params/env.yaml"
    with contextlib.suppress(InputError, LookupError, TypeError, AttributeError, ZeroDivisionError):
        settings = export.document(path)
        step = settings["sim"].get("dt") or settings["sim"]["mujoco"]["timestep"]
        return float(1.0 / (step * settings["decimation"]))
    return None


def _read_joints(draft: Draft, metadata: Metadata, robot: Robot) -> None:
    """The names and the pose cover every joint, and the gains only those with a motor."""
    names = metadata.names("joint_names")
    pose = dict(zip(names, metadata.numbers("default_joint_pos", len(names)), strict=True))
    driven = len(metadata.names("joint_stiffness"))
    known = [name for name in names if robot.file.aliases.get(name, name) in robot.joint_names]
    if driven == len(known) < len(names):
        passive = ", ".join(name for name in names if name not in known)
        draft.assume(f"the policy does not observe {passive}, which have no motor", "--term")
        draft.size_hint = f"it may observe {passive}, which no driver measures; train without them"
        names = known
    with located(field="joint_names"):
        for name in names:
            robot.index(name)
    if driven != len(names):
        problem = f"has gains for {driven} of the robot's {len(names)} motors; import with --trace"
        raise InputError(problem, field="joint_stiffness")
    kp, kd = (metadata.numbers(key, driven) for key in ("joint_stiffness", "joint_damping"))
    draft.set_joints(names, [pose[name] for name in names], kp, kd)


def _observation(draft: Draft, metadata: Metadata, robot: Robot) -> Entry:
    stated = draft.network.metadata
    with located(draft.origin):
        labels = metadata.names("observation_names")
        count = len(labels)
        unbounded = [-math.inf, math.inf]
        scales = metadata.numbers(_SCALES, count, 1.0)
        clips = metadata.numbers("observation_terms_clip", count, unbounded)
        flat = metadata.numbers("observation_terms_flatten_history_dim", count, 1)
        key = "observation_history_lengths"  # BeyondMimic's
        key = key if key in stated else "observation_terms_history_length"
        lengths = metadata.numbers(key, count, 0)
        if any(isinstance(length, list) or not 0 <= length < math.inf for length in lengths):
            raise InputError("must be numbers of ticks; export the policy again", field=key)
    if _SCALES not in stated:
        unstated = "scale or clip" if key in stated else "scale, clip or history"
        draft.assume(f"terms have no {unstated}", "--term")
        if "height_scan" in labels:
            scales[labels.index("height_scan")] = SCAN_SCALE
            draft.assume(f"the height scan, though, is scaled by {SCAN_SCALE}", "--term")
    draft.assume(
        "term names mean what they do in mjlab's own tasks: joint_pos is less the default pose",
        "--term",
    )
    parts = []
    for label, scale, clip, length in zip(labels, scales, clips, lengths, strict=True):
        translate = partial(_translate, label, draft, metadata, robot)
        arithmetic = partial(blocks.scaled, scale=scale, clip=None if clip == unbounded else clip)
        parts.append(blocks.block(draft, label, translate, arithmetic, int(length)))
    # Unflattened histories are joined along their last axis, which makes whole frames.
    return blocks.observation([blocks.frames(parts)] if parts and not any(flat) else parts)


def _translate(label: str, draft: Draft, metadata: Metadata, robot: Robot) -> list[Entry]:
    if label not in _LABELS:
        raise blocks.unknown_term(label, label, _LABELS)
    if label == "command" and draft.motion:
        return motion.motion_terms("motion_command")
    if label in motion.TERMS:
        return motion.motion_terms(label)
    if label == "command":
        if metadata.names("command_names") not in (["twist"], ["base_velocity"]):
            problem = "is not `twist`; if it is vx vy wz all the same, give --term command=command"
            raise InputError(problem, file=draft.origin, field="command_names")
        draft.command = {"kind": "twist"}
        return [{"term": "command"}]
    if label == "height_scan":
        return [assumed_scan(draft, robot, offset=0.0)]
    if label == "phase":
        if (period := draft.overrides.take("gait_period")) is None:
            raise InputError("`phase` has no period here; give --gait-period, or its deploy.yaml")
        rule = f"the phase reads zero below a command of {GAIT_STANDSTILL}"
        return [gait_clock(period, 0, draft.setting("gait_standstill", GAIT_STANDSTILL, rule))]
    return [{"term": _TERMS[label]}]
