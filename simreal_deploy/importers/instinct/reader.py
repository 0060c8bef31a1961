"""An InstinctLab run, whose env.yaml is Isaac Lab's, and may have been cut down for the robot."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.schema import Range, parse
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.export import Document, Export, ExportSection
from simreal_deploy.importers.instinct.networks import join_networks
from simreal_deploy.importers.isaac_lab.config import Asset, Env
from simreal_deploy.importers.isaac_lab.env import release_of
from simreal_deploy.importers.isaac_lab.scene import read_robot
from simreal_deploy.importers.isaac_lab.task import active_actions, read_task
from simreal_deploy.importers.rerooting import joints_above
from simreal_deploy.robot.robot import Robot

NAME = "Project Instinct"
PATTERN = "*env*.yaml"
TORSO = "torso_link"
USUAL_RATE = 50  # Hz, of all InstinctLab's tasks. A camera may have another
# Those of InstinctLab's one task with a velocity, on all its terrains but the plain one.
USUAL_RANGES = {"lin_vel_x": [0.0, 0.8], "lin_vel_y": [0.0, 0.0], "ang_vel_z": [-1.0, 1.0]}


class _Velocities(ExportSection):
    ranges: dict[str, Range | None]
    velocity_ranges: dict[str, dict[str, Range]] | None = None
    """By terrain."""


def _entries(section: object) -> list[Entry]:
    values = section.values() if isinstance(section, dict) else ()
    return [each for each in values if isinstance(each, dict)]


def fits(document: Document) -> bool:
    terms = [term for group in _entries(document.get("observations")) for term in _entries(group)]
    parts = [*terms, *_entries(document.get("scene")), *_entries(document.get("commands"))]
    paths = (str(each.get("func") or each.get("class_type")) for each in parts)
    return "actions" in document and any(path.startswith("instinctlab.") for path in paths)


def read(path: Path, export: Export, robot: Robot) -> Draft:
    document = export.document(path)
    actor = export.given_network() or export.one_of(export.find("actor.onnx"), "give --network")
    network = export.load(actor, None) if actor else export.network
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.size_hint = "if training's robot had other joints, use that model"
    _require_flags(document, draft, robot)
    if not draft.overrides.trace:
        _doubt_flags(document, draft, robot)
    whole: Document = {"sim": {"dt": 1 / (draft.overrides.rate or 1)}, "decimation": 1} | document
    env = parse(Env, whole)
    for group in filter(None, env.observations.values()):
        group["concatenate_terms"] = True  # instinct_rl does that itself, in the terms' order
    env = env.model_copy(update={"commands": _commands(draft, env)})
    key = str(next(iter(active_actions(env).values())).get("asset_name", "robot"))
    with located(field=f"scene.{key}"):
        asset = parse(Asset, env.scene.get(key))
    joints = read_robot(draft, robot, key, asset, env.sim, None)
    read_task(draft, env, joints, export, robot, release_of(whole["sim"], env, key))
    for image in draft.images.values():
        _see_out_of_the_head(image["camera"])
    join_networks(draft, export)
    return draft


def take_hints(path: Path, export: Export, robot: Robot, rate: float) -> None:
    """Supply the flags that the files hint at, where a trace is going to test them."""
    document = export.document(path)
    given = export.overrides
    hints: dict[str, Any] = {}
    if not _states_rate(document) and not given.rate:
        hints["rate"] = float(f"{rate:.6g}")
    if not given.root and (waist := _rooted_waist(document, robot)):
        hints |= {"root": TORSO, "flip": given.flip or waist}
        what = f"training's root is {TORSO}, and {listed(hints['flip'])} are negated"
        export.assumptions.append(f"{what}, as the trace confirms (--root, --flip)")
    export.overrides = dataclasses.replace(given, **hints)
    export.overrides.take("trace")


def _states_rate(document: Document) -> bool:
    return {"sim", "decimation"} <= set(document)


def _require_flags(document: Document, draft: Draft, robot: Robot) -> None:
    """All that is missing, in one message. A wrong base or sign fells the robot at once."""
    reasons = []
    flags = []
    if not _states_rate(document) and not draft.overrides.rate:
        reasons.append(f"does not state the policy's rate, which is {USUAL_RATE} Hz in InstinctLab")
        flags.append(f"--rate {USUAL_RATE}")
    if not draft.overrides.root and (waist := _rooted_waist(document, robot)):
        own = robot.source.model.body(robot.root_body).name
        reasons.append(
            f"seems to be of InstinctLab's model that is rooted at {TORSO}, with {listed(waist)} "
            f"negated (if not, give --root {own})"
        )
        flags += [
            f"--root {TORSO}",
            *([] if draft.overrides.flip else [f"--flip {','.join(waist)}"]),
        ]
    if flags:
        raise InputError(f"{', and '.join(reasons)}; add {' '.join(flags)}")


def _doubt_flags(document: Document, draft: Draft, robot: Robot) -> None:
    """Those that go against all that is known of InstinctLab, with no trace to test them."""
    rate, root = draft.overrides.rate, draft.overrides.root
    if not _states_rate(document) and rate != USUAL_RATE:
        draft.guess(f"it runs at {rate:g} Hz, and not InstinctLab's {USUAL_RATE}", "--rate")
    if root != TORSO and _rooted_waist(document, robot):
        draft.guess(f"training's root is {root}, and not InstinctLab's {TORSO}", "--root")


def _rooted_waist(document: Document, robot: Robot) -> list[str]:
    """The joints below the torso, unless the file names a model that is not rooted there."""
    spawned = [each.get("spawn") for each in _entries(document.get("scene")) if "actuators" in each]
    files = [str(each.get("asset_path")) for each in spawned if isinstance(each, dict)]
    if files and not any("torsobase" in name.lower() for name in files):
        return []
    try:
        return joints_above(robot, TORSO)
    except InputError:
        return []


def _commands(draft: Draft, env: Env) -> dict[str, Any]:
    """With a velocity's ranges over all terrains."""
    if env.commands is None:
        if not draft.overrides.command_range:
            what = "the command is vx 0 to 0.8, vy 0 and wz -1 to 1, as in InstinctLab's hiking"
            draft.assume(what, "--command-range")
        return {"base_velocity": {"class_type": "UniformVelocityCommand", "ranges": USUAL_RANGES}}
    commands = dict(env.commands)
    for name, entry in commands.items():
        if isinstance(entry, dict) and "velocity_ranges" in entry:
            with located(field=f"commands.{name}"):
                stated = parse(_Velocities, entry)
            tables: list[Any] = [stated.ranges, *(stated.velocity_ranges or {}).values()]
            ends = {key: [each[key] for each in tables if each.get(key)] for key in USUAL_RANGES}
            ranges = {k: [float(np.min(v)), float(np.max(v))] for k, v in ends.items() if v}
            commands[name] = {"class_type": "UniformVelocityCommand", "ranges": ranges}
    return commands


def _see_out_of_the_head(camera: Entry) -> None:
    """Training's rays skip the shell that the camera is in. A collision shape there is solid."""
    body = camera.get("mount", {}).get("body")
    if body and camera.get("near") and body not in camera.setdefault("ignore", []):
        camera["ignore"].append(body)
