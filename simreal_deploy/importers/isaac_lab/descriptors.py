"""Isaac Lab's IO descriptors, which name every joint but leave out what commands and scans are."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.agent import read_agent
from simreal_deploy.importers.draft import Draft, Entry, check_lengths
from simreal_deploy.importers.export import Document, Export, ExportSection
from simreal_deploy.importers.file_names import files_named
from simreal_deploy.importers.height_scan import assumed_scan
from simreal_deploy.importers.isaac_lab import config
from simreal_deploy.importers.isaac_lab.actions import action_group, check_class
from simreal_deploy.importers.isaac_lab.articulation import Articulation, spelling
from simreal_deploy.importers.isaac_lab.terms import Terms
from simreal_deploy.robot.robot import Robot

NAME = "Isaac Lab IO descriptors"
PATTERN = "*descriptors*.yaml"
_COMMANDS = {3: ("twist", "vx, vy and wz"), 7: ("pose", "a goal pose")}


class _Asset(ExportSection):
    joint_names: list[str] = Field(min_length=1)
    default_joint_pos: list[Number]
    default_joint_vel: list[Number] | None = None
    default_joint_stiffness: list[NotNegative]
    default_joint_damping: list[NotNegative]


class _ActionDescriptor(ExportSection):
    full_path: str
    joint_names: list[str] = Field(default_factory=list)
    scale: Any = 1.0
    offset: Any = 0.0
    clip: Any = None


class _Extras(ExportSection):
    modifiers: Any = None


class _Observation(ExportSection):
    name: str
    full_path: str
    shape: list[int] = Field(min_length=1)
    overloads: config.Overloads
    extras: _Extras = _Extras()
    joint_names: list[str] | None = None
    joint_pos_offsets: list[Number] | None = None


class _Scene(ExportSection):
    dt: Positive


class _Descriptors(ExportSection):
    observations: dict[str, list[_Observation]] = Field(min_length=1)
    actions: list[_ActionDescriptor] = Field(min_length=1)
    articulations: dict[str, _Asset] = Field(min_length=1)
    scene: _Scene


def fits(document: Document) -> bool:
    return "articulations" in document or isinstance(document.get("actions"), list)


def joint_order(env: Path, export: Export, asset: str) -> list[str] | None:
    """From the descriptors of the same run as an env.yaml, if it has any."""
    folder = env.parent.resolve()
    found = [*files_named(folder, PATTERN), *files_named(folder.parent / "io_descriptors", PATTERN)]
    if len(found) != 1:
        return None
    assets = parse(_Descriptors, export.document(found[0]), found[0]).articulations
    return assets[asset].joint_names if asset in assets else None


def _shortest(value: Any) -> Any:
    """The file has float32 values written out in full: 0.10000000149011612 stands for 0.1."""
    if isinstance(value, dict):
        return {key: _shortest(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortest(item) for item in value]
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return value


def read(path: Path, export: Export, robot: Robot) -> Draft:
    file = parse(_Descriptors, _shortest(export.document(path)))
    draft = Draft(source=NAME, origin=path, network=export.network, overrides=export.overrides)
    draft.rate = 1.0 / file.scene.dt
    draft.size_hint = (
        "descriptors omit terms that cannot describe themselves, so import with --trace"
    )
    joints = _read_robot(draft, file, robot)
    read_agent(draft, export)
    draft.action["groups"] = []
    for place, action in enumerate(file.actions):
        with located(field=f"actions[{place}]"):
            draft.action["groups"].append(action_group(draft, joints, _action(action, joints)))
    terms = Terms(
        draft=draft,
        robot=joints,
        command=partial(_command, draft),
        scan=lambda term: assumed_scan(draft, robot, config.SCAN_OFFSET, term.size),
        w_last=lambda: draft.setting("quaternion", "wxyz", "w is first, as before 3.0") == "xyzw",
    )
    if "policy" not in file.observations:
        raise InputError(unknown("group", "policy", file.observations), field="observations")
    parts = []
    entries = file.observations["policy"]
    for place, entry in enumerate(entries):
        with located(field=f"observations.policy[{place}]"):
            parts.append(_block(terms, entry))
    stacked = [each.overloads for each in entries if each.overloads.history_length > 1]
    if stacked and not any(each.flatten_history_dim for each in stacked):
        parts = [blocks.frames(parts)]
    elif stacked:
        draft.assume("history is term by term; 3.0's history_order is not exported", "--trace")
    draft.observations[draft.network.observation_input] = blocks.observation(parts)
    return draft


def _read_robot(draft: Draft, file: _Descriptors, robot: Robot) -> Articulation:
    assets = file.articulations
    driven = set(file.actions[0].joint_names)
    key = next(
        (key for key in assets if driven <= set(assets[key].joint_names)), next(iter(assets))
    )
    asset = assets[key]
    with located(field=f"articulations.{key}"):
        check_lengths(asset, list(_Asset.model_fields), len(asset.joint_names))
        own = {theirs: name for name, theirs in spelling(draft, robot, asset.joint_names).items()}
        if unmatched := [name for name in asset.joint_names if name not in own]:
            raise InputError(unknown("joint", unmatched[0], own), field="joint_names")
    names = [own[name] for name in asset.joint_names]
    draft.set_joints(
        names, asset.default_joint_pos, asset.default_joint_stiffness, asset.default_joint_damping
    )
    return Articulation(
        asset=key,
        names=dict(zip(names, asset.joint_names, strict=True)),
        limits=None,  # the fraction of them that training used is not exported
        default_pos=dict(zip(names, asset.default_joint_pos, strict=True)),
        default_vel=dict(zip(names, asset.default_joint_vel or [0.0] * len(names), strict=True)),
    )


def _action(action: _ActionDescriptor, joints: Articulation) -> config.ActionConfig:
    check_class(action.full_path)
    scale = action.scale
    if isinstance(scale, list) and scale and isinstance(scale[0], list):
        scale = scale[0]  # a row for each environment
    return config.ActionConfig(
        class_type=action.full_path,
        asset_name=joints.asset,
        joint_names=action.joint_names,
        preserve_order=True,
        scale=scale,
        offset=action.offset,
        clip=action.clip,
        rescale_to_limits="ToLimits" in action.full_path,
    )


def _block(terms: Terms, entry: _Observation) -> blocks.HistoryBlock:
    if entry.extras.modifiers:
        raise InputError("are not described here; import the env.yaml", field="extras.modifiers")
    joints = terms.robot
    entity = config.Entity(name=joints.asset, joint_names=entry.joint_names, preserve_order=True)
    term = config.TermConfig(
        **dict(entry.overloads),
        func=entry.full_path,
        params=config.Params(asset_cfg=entity),
        size=int(np.prod(entry.shape)),
    )
    block = terms.block(entry.name, term)
    if entry.joint_pos_offsets and block.terms[0]["term"] == "joint_pos_rel":
        names = joints.chosen(entity)
        check_lengths(entry, ["joint_pos_offsets"], len(names))
        gaps = np.subtract([joints.default_pos[name] for name in names], entry.joint_pos_offsets)
        if gaps.any():
            block.terms[0].setdefault("offset", gaps.tolist())
    return block


def _command(draft: Draft, term: config.TermConfig) -> list[Entry]:
    if term.size not in _COMMANDS or draft.command:
        raise InputError("is not one twist or one pose; import the env.yaml, or with --trace")
    kind, words = _COMMANDS[term.size]
    draft.assume(f"the command of {term.size} values is {words}", "--term")
    draft.command = {"kind": kind}
    return [{"term": "command"}]
