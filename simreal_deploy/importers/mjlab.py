"""mjlab and BeyondMimic: the metadata inside the ONNX file is the whole export."""

import contextlib
import math
from functools import partial
from pathlib import Path

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.agent import read_agent
from simreal_deploy.importers.draft import Draft, Entry, compact, gait_clock, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.height_scan import assumed_scan
from simreal_deploy.importers.labels import usual_term
from simreal_deploy.importers.onnx_metadata import SCALES, Metadata
from simreal_deploy.robot.robot import Robot

NAME = "mjlab or BeyondMimic ONNX metadata"
DEFAULT_RATE = 50.0  # a 5 ms step and decimation 4, in all the tasks of both
GAIT_STANDSTILL = 0.1  # unitree_rl_mjlab's
SCAN_SCALE = 0.2  # one over the rays' reach, in mjlab's velocity task
GAIT_PERIOD = 0.6  # s, in unitree_rl_mjlab's tasks

# Term names are labels that a task's author chooses. These are the ones in the projects' own tasks.
_LABELS = [
    *("base_lin_vel", "base_ang_vel", "projected_gravity", "joint_pos", "joint_vel", "actions"),
    *("command", "phase", "height_scan", *motion.TERMS),
]


def recognises(export: Export) -> bool:
    return "observation_names" in export.metadata


def read(path: Path, export: Export, robot: Robot) -> Draft:
    network = export.network
    fed = (network.observation_input, motion.FRAME_INPUT, *network.state)
    if others := [name for name in network.inputs if name not in fed]:
        problem = f"also takes {', '.join(others)}, of which its metadata says nothing"
        raise InputError(f"{problem}; put the run's params/ beside it")
    metadata = Metadata(export.metadata)
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.size_hint = "say what differs with --term or --scan, or import with --trace"
    draft.rate = _trained_rate(path, export) or draft.setting(
        "rate", DEFAULT_RATE, f"the rate is the usual {DEFAULT_RATE:g} Hz"
    )
    _read_joints(draft, metadata, robot)
    names = draft.joint_names
    outputs = network.outputs[network.action_output]
    if outputs != len(names):
        raise InputError(
            f"has {len(names)} motors for {outputs} actions, and does not say which are driven; "
            "put the run's params/ beside it, or import with --trace",
            field="joint_names",
        )
    scale = compact(metadata.numbers("action_scale", len(names)), 1.0, names)
    draft.action = {"groups": [pruned(type="position", scale=scale)]}
    read_agent(draft, export)
    if anchor := export.metadata.get("anchor_body_name"):
        motion.from_graph(draft, metadata.names("body_names"))
        motion.set_playback(draft, robot, anchor)
    with located(field="observation_names"):
        draft.observations[network.observation_input] = _observation(draft, metadata, robot)
    return draft


def in_place_of(refusal: InputError, export: Export, robot: Robot) -> Draft:
    """Where a run's env.yaml cannot be read, the metadata alone gives a guess. Otherwise raise."""
    with contextlib.suppress(InputError):
        if not refusal.field.startswith("--") and recognises(export):
            draft = read(export.network.path, export, robot)
            cause = ": ".join(filter(None, [refusal.field, refusal.problem.partition(";")[0]]))
            draft.guess(f"the metadata is enough, without the env.yaml ({cause})", "--trace")
            return draft
    raise refusal


def _trained_rate(network: Path, export: Export) -> float | None:
    """From the dump of the run's settings, where that was kept with the network."""
    if (path := export.beside(network, "env.yaml")) is None:
        return None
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
        scales = metadata.numbers(SCALES, count, 1.0)
        clips = metadata.numbers("observation_terms_clip", count, unbounded)
        flat = metadata.numbers("observation_terms_flatten_history_dim", count, 1)
        key = metadata.history_key
        lengths = metadata.numbers(key, count, 0)
        if any(isinstance(length, list) or not 0 <= length < math.inf for length in lengths):
            raise InputError("must be numbers of ticks; export the policy again", field=key)
    if SCALES not in stated:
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
    term = usual_term(label)
    if term == "command" and draft.motion:
        return motion.motion_terms("motion_command")
    if label in motion.TERMS:
        return motion.motion_terms(label)
    if label == "height_scan":
        return [assumed_scan(draft, robot, offset=0.0)]
    if term is None:
        raise blocks.unknown_term(label, label, _LABELS)
    if label not in _LABELS:
        draft.assume(f"{label} is {term}", "--term")
    if term == "command":
        if not {"twist", "base_velocity"} & set(commands := metadata.names("command_names")):
            problem = f"is not `twist`; if it is vx vy wz all the same, give --term {label}=command"
            raise InputError(problem, file=draft.origin, field="command_names")
        if len(commands) > 1:
            draft.guess(f"of the commands {', '.join(commands)}, {label} is the twist", "--term")
        draft.command = {"kind": "twist"}
    if term == "clock":
        if (period := draft.overrides.take("gait_period")) is None:
            period = GAIT_PERIOD
            draft.guess(f"{label} has unitree_rl_mjlab's period of {period} s", "--gait-period")
        if "command" not in map(usual_term, metadata.names("observation_names")):
            return [gait_clock(period, 0, 0.0)]
        rule = f"the phase reads zero below a command of {GAIT_STANDSTILL}"
        return [gait_clock(period, 0, draft.setting("gait_standstill", GAIT_STANDSTILL, rule))]
    return [{"term": term}]
