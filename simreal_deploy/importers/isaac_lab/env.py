"""Isaac Lab's params/env.yaml, a dump of a manager-based task's config."""

from functools import partial
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import Document, Export
from simreal_deploy.importers.height_scan import scan_term
from simreal_deploy.importers.isaac_lab import config, descriptors
from simreal_deploy.importers.isaac_lab.actions import action_group, check_class
from simreal_deploy.importers.isaac_lab.agent import read_agent
from simreal_deploy.importers.isaac_lab.config import Env, ObservationGroupConfig, TermConfig
from simreal_deploy.importers.isaac_lab.scene import read_robot
from simreal_deploy.importers.isaac_lab.terms import Terms
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot

NAME = "Isaac Lab env.yaml"
PATTERN = "*env*.yaml"


_TWIST = {"lin_vel_x": "vx", "lin_vel_y": "vy", "ang_vel_z": "wz"}
_POSE = {"pos_x": "x", "pos_y": "y", "pos_z": "z"}
_COMMANDS = {
    "UniformVelocityCommand": ("twist", _TWIST),
    "NormalVelocityCommand": ("twist", _TWIST),
    "UniformPoseCommand": ("pose", _POSE),
}


def fits(document: Document) -> bool:
    sim = document.get("sim")
    return "scene" in document and isinstance(sim, dict) and "mujoco" not in sim


def read(path: Path, export: Export, robot: Robot) -> Draft:
    document = export.document(path)
    if "observations" not in document and "actions" not in document:
        raise InputError(
            "is of a direct-workflow task, whose observations and actions are only in its code; "
            "log a few hundred ticks in training, and import with --trace"
        )
    env = parse(Env, document)
    actions = _action_configs(env)
    draft = Draft(source=NAME, origin=path, network=export.network, overrides=export.overrides)
    draft.rate = 1.0 / (env.sim.dt * env.decimation)
    draft.size_hint = "if training's robot had other joints, use that model; or import with --trace"
    key = next(iter(actions.values())).asset_name
    with located(field=f"scene.{key}"):
        asset = parse(config.Asset, env.scene.get(key))
    joints = read_robot(
        draft, robot, key, asset, env.sim, descriptors.joint_order(path, export, key)
    )
    # 3.0 moved the physics engine's settings, and changed the order of quaternions.
    modern = "physics" in document["sim"] or "joint_ordering" in env.scene[key]
    default_order = "xyzw" if modern else "wxyz"
    terms = Terms(
        draft=draft,
        robot=joints,
        command=partial(_command, draft, env, export, robot),
        scan=partial(_scan, draft, env, robot),
        w_last=lambda: (draft.overrides.take("quaternion") or default_order) == "xyzw",
    )
    groups = []
    taken = 0
    for name, action in actions.items():
        with located(field=f"actions.{name}"):
            groups.append(action_group(draft, joints, action))
        count = len(groups[-1].get("joints", draft.joints))
        terms.actions[name] = range(taken, taken + count)
        taken += count
    agent = read_agent(draft, export)
    draft.action["groups"] = groups
    _read_observations(draft, env, terms, agent.groups)
    return draft


def _action_configs(env: Env) -> dict[str, config.ActionConfig]:
    configs = {}
    for name, entry in env.actions.items():
        if entry is not None:
            with located(field=f"actions.{name}"):
                check_class(str(entry.get("class_type")))
                configs[name] = parse(config.ActionConfig, entry)
    if not configs:
        raise InputError("has no terms; give the env.yaml of the training run", field="actions")
    return configs


def _read_observations(draft: Draft, env: Env, terms: Terms, wanted: list[str]) -> None:
    """The actor's groups go end to end into one input, or each to the input of its name."""
    groups = {name: group for name, group in env.observations.items() if group}
    network = draft.network
    inputs = [name for name in network.inputs if name not in (*network.state, motion.FRAME_INPUT)]
    feeds = {name: [name] for name in inputs} if len(inputs) > 1 else dict.fromkeys(inputs, wanted)
    for tensor, names in feeds.items():
        parts = []
        for name in names:
            if name not in groups:
                problem = f"{unknown('group', name, groups)}; or import with --trace"
                raise InputError(problem, field="observations")
            with located(field=f"observations.{name}"):
                parts += _group(terms, groups[name])
        with located(field="observations"):
            draft.observations[tensor] = blocks.observation(parts)


def _group(terms: Terms, entries: dict[str, Any]) -> list[blocks.HistoryBlock]:
    group = parse(ObservationGroupConfig, entries)
    parts = []
    flat = []
    if not group.concatenate_terms:
        problem = "is off, so the order of the network's input is unknown; import with --trace"
        raise InputError(problem, field="concatenate_terms")
    shared = {}
    if group.history_length is not None:
        shared = {key: getattr(group, key) for key in ("history_length", "flatten_history_dim")}
    for label, entry in entries.items():
        if isinstance(entry, dict):
            with located(field=label):
                term = parse(TermConfig, entry | shared)
                parts.append(terms.block(label, term))
            flat.append(term.flatten_history_dim or not term.history_length)
    by_time = group.history_order == "time" and bool(group.history_length)
    unflattened = not any(flat) and group.concatenate_dim in (-1, 1)
    return [blocks.frames(parts)] if parts and (by_time or unflattened) else parts


def _command(draft: Draft, env: Env, export: Export, robot: Robot, term: TermConfig) -> list[Entry]:
    commands = env.commands or {}
    name = str(term.params.command_name)
    if name not in commands:
        raise InputError(unknown("command", name, commands), field="params.command_name")
    with located(draft.origin, f"commands.{name}"):
        command = parse(config.CommandConfig, commands[name])
        title = config.short_name(command.class_type)
        if title == "MotionCommand":
            _read_motion(draft, command, export, robot)
            return motion.motion_terms("motion_command")
        if title not in _COMMANDS and set(_TWIST) <= set(command.ranges):
            draft.assume(f"{title} gives vx, vy and wz", "--term")
            title = "UniformVelocityCommand"
        if title not in _COMMANDS:
            problem = unknown("command", title, [*_COMMANDS, "MotionCommand"])
            raise InputError(f"{problem}; or use --term, or import with --trace")
        kind, axes = _COMMANDS[title]
        drawn = command.limit_ranges or command.ranges
        ranges = {own: drawn[key] for key, own in axes.items() if key in drawn}
        if draft.command not in ({}, found := pruned(kind=kind, ranges=ranges)):
            raise InputError("is a second command, and a bundle has one; write its policy.yaml")
    if command.make_quat_unique:
        draft.assume("goals are given with qw at or above zero, as in training", "--term")
    draft.command = found
    return [{"term": "command"}]


def _read_motion(draft: Draft, command: config.CommandConfig, export: Export, robot: Robot) -> None:
    draft.assume(f"{command.class_type} is BeyondMimic's, at one frame a tick", "--motion-fps")
    if motion.FRAME_INPUT in draft.network.inputs:
        motion.from_graph(draft, command.body_names)
    else:
        path = motion.motion_file(export, command.motion_file)
        motion.from_file(draft, path, draft.joint_names, draft.overrides.rate or draft.rate)
    motion.set_playback(draft, robot, command.anchor_body_name)


def _scan(draft: Draft, env: Env, robot: Robot, term: TermConfig) -> Entry:
    name = term.params.sensor_cfg.name if term.params.sensor_cfg else ""
    with located(draft.origin, f"scene.{name}"):
        sensor = parse(config.RayCaster, env.scene.get(name))
    grid = sensor.pattern_cfg
    body = sensor.prim_path.rpartition("/")[2]
    try:
        on_root = body_id(robot, body) == robot.root_body
    except InputError:
        on_root = True
        draft.setting("scan_body", None, f"the scan's body {body!r} is the robot's root")
    scan = pruned(
        size=list(grid.size),
        resolution=grid.resolution,
        offset=config.SCAN_OFFSET if term.params.offset is None else term.params.offset,
        centre=list(sensor.offset.pos[:2]) if any(sensor.offset.pos[:2]) else None,
        order=grid.ordering,
        body=None if on_root else body,
    )
    upright = (
        sensor.ray_alignment == "yaw" if sensor.attach_yaw_only is None else sensor.attach_yaw_only
    )
    if not upright:
        draft.assume(
            "the scan does not turn with the heading alone, so even in simulation a topic gives it",
            "inputs in policy.yaml",
        )
    return scan_term(draft, robot, scan, simulated=upright)
