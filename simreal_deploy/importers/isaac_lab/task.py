"""The actions, observations and commands of a manager-based task, in Isaac Lab or in mjlab."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from simreal_deploy.common.errors import InputError, listed, located, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.agent import read_agent
from simreal_deploy.importers.agreement import StatedTerm
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.images import as_tensor
from simreal_deploy.importers.isaac_lab import config, instinct_tracking
from simreal_deploy.importers.isaac_lab.actions import action_groups
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.cameras import Cameras, Sensor
from simreal_deploy.importers.isaac_lab.config import (
    Env,
    ObservationGroupConfig,
    Release,
    TermConfig,
    is_stock,
)
from simreal_deploy.importers.isaac_lab.frames import quaternions_end_in_w
from simreal_deploy.importers.isaac_lab.images import Images
from simreal_deploy.importers.isaac_lab.objects import setting
from simreal_deploy.importers.isaac_lab.poses import Poses
from simreal_deploy.importers.isaac_lab.ray_casters import caster_term
from simreal_deploy.importers.isaac_lab.terms import Terms
from simreal_deploy.importers.labels import TWIST_AXES
from simreal_deploy.robot.robot import Robot

_HOLDS = re.compile(r"(^|_)(targets?|hold|lock|freeze)(_|$)")  # in the name of an author's event
_POSE = {"pos_x": "x", "pos_y": "y", "pos_z": "z"}
_COMMANDS = {
    "UniformVelocityCommand": ("twist", TWIST_AXES),
    "NormalVelocityCommand": ("twist", TWIST_AXES),
    "UniformPoseCommand": ("pose", _POSE),
}


def read_task(
    draft: Draft,
    env: Env,
    joints: Articulation,
    export: Export,
    robot: Robot,
    release: Release,
    standstill: float = 0.0,
    read_camera: Callable[[Entry], Sensor] | None = None,
) -> list[StatedTerm]:
    """Complete a draft that has its joints. Gives the terms that the actor observes."""
    draft.rate = 1.0 / (env.sim.dt * env.decimation)
    w_last = partial(quaternions_end_in_w, draft, release)
    cameras = Cameras(draft, robot, env.scene, joints.asset, w_last=w_last, other=read_camera)
    caster = partial(caster_term, draft, robot, env.scene, w_last=w_last)
    poses = Poses(draft, robot, env, joints.asset, w_last=w_last)
    terms = Terms(
        poses=poses,
        images=Images(draft, cameras, env.scene),
        draft=draft,
        robot=joints,
        command=partial(_command, draft, env, export, robot),
        scan=partial(caster, reads="height"),
        ranges=partial(caster, reads="range"),
        w_last=w_last,
        standstill=standstill,
    )
    groups = action_groups(draft, robot, joints, active_actions(env), release)
    taken = 0
    for label, group in groups.items():
        count = blocks.group_size(draft, group)
        terms.actions[label] = range(taken, taken + count)
        taken += count
    # A joint's target stays at zero unless an action without outputs, or an event, writes it.
    draft.idle_at_zero = len(groups) == len(active_actions(env)) and not _sets_targets(env)
    agent = read_agent(draft, export)
    draft.action["groups"] = list(groups.values())
    stated = _read_observations(draft, env, terms, agent.groups)
    poses.finish()
    _note_gravity(draft, robot, env.scene.get(joints.asset))
    return stated


def _note_gravity(draft: Draft, robot: Robot, asset: Any) -> None:
    if robot.floating or not setting(
        setting(setting(asset, "spawn"), "rigid_props"), "disable_gravity"
    ):
        return
    model = robot.source.model
    override = "action.cancel_gravity in policy.yaml"
    if model.body_gravcomp[model.body_rootid == robot.root_body].any():
        what = "training's arm had no weight, and the robot cancels gravity as its model says"
        draft.assume(what, override)
        return
    draft.action["cancel_gravity"] = True
    draft.guess(
        "training's arm had no weight, so the motors carry the model's links; an arm whose own "
        "controller does that too, as a Franka's, would rise",
        override,
    )


def _sets_targets(env: Env) -> bool:
    events = {label: each for label, each in (env.events or {}).items() if isinstance(each, dict)}
    for label, event in events.items():
        params = event.get("params")
        if isinstance(params, dict) and params.get("reset_joint_targets"):
            return True
        path = str(event.get("func"))
        if not config.is_stock(path) and _HOLDS.search(f"{label}_{config.short_name(path)}"):
            return True
    return False


def active_actions(env: Env) -> dict[str, dict[str, Any]]:
    actions = {label: entry for label, entry in env.actions.items() if entry is not None}
    if not actions:
        raise InputError("has no terms; give the env.yaml of the training run", field="actions")
    return actions


def _read_observations(draft: Draft, env: Env, terms: Terms, wanted: list[str]) -> list[StatedTerm]:
    """The actor's groups go end to end into one input, or each to the input of its name.

    rsl_rl's CNN has both: an input for each group of images, and `obs` for the other groups.
    """
    groups = {name: group for name, group in env.observations.items() if group}
    if wanted == ["policy"] and "policy" not in groups and "actor" in groups:
        wanted = ["actor"]
    stated: list[StatedTerm] = []
    network = draft.network
    inputs = [name for name in network.inputs if name not in (*network.state, motion.FRAME_INPUT)]
    feeds = {name: [name] for name in inputs} if len(inputs) > 1 else dict.fromkeys(inputs, wanted)
    if len(inputs) > 1 and len(unnamed := [name for name in inputs if name not in groups]) == 1:
        feeds[unnamed[0]] = [name for name in wanted if name not in inputs] or unnamed
    for tensor, names in feeds.items():
        if not network.inputs[tensor]:
            continue
        parts = []
        for name in names:
            if name not in groups:
                problem = f"{unknown('group', name, groups)}; or import with --trace"
                raise InputError(problem, field="observations")
            with located(field=f"observations.{name}"):
                parts += _group(terms, groups[name], stated)
        with located(field="observations"):
            observation = blocks.observation(parts)
        if stack := as_tensor(observation):
            draft.image_inputs[tensor] = stack
        else:
            draft.observations[tensor] = observation
    return stated if len(feeds) == 1 else []


def _group(
    terms: Terms, entries: dict[str, Any], stated: list[StatedTerm]
) -> list[blocks.HistoryBlock]:
    """It adds the group's terms to `stated`."""
    group = parse(ObservationGroupConfig, entries)
    parts = []
    flat = []
    whole = []
    if not group.concatenate_terms and sum(isinstance(e, dict) for e in entries.values()) > 1:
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
            flattened = term.history_length and term.flatten_history_dim
            if parts[-1].terms[0]["term"] == "image" and is_stock(term.func) and not flattened:
                whole.append(label)
            stated.append(StatedTerm(label, term.scale, term.history_length))
            flat.append(term.flatten_history_dim or not term.history_length)
    if len(whole) > 1 and group.concatenate_dim != 0:
        raise InputError(
            f"joins the images {listed(whole)} pixel by pixel or side by side, which a bundle "
            "cannot; train with a group for each"
        )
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
        if title in instinct_tracking.COMMANDS:
            return instinct_tracking.reference_terms(
                draft, export, robot, env.scene, title, commands[name]
            )
        if title not in _COMMANDS and set(TWIST_AXES) <= set(command.ranges):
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
