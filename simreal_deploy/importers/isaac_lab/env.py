"""Isaac Lab's params/env.yaml, a dump of a manager-based task's config."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.agreement import StatedTerm, reconciled
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Document, Export
from simreal_deploy.importers.isaac_lab import config, descriptors
from simreal_deploy.importers.isaac_lab.config import (
    Env,
    Release,
)
from simreal_deploy.importers.isaac_lab.scene import read_robot
from simreal_deploy.importers.isaac_lab.task import active_actions, read_task
from simreal_deploy.importers.jaws import fold_jaws, jaws_of
from simreal_deploy.importers.onnx_metadata import Metadata
from simreal_deploy.robot.robot import Robot

NAME = "Isaac Lab env.yaml"
PATTERN = "*env*.yaml"
_SIZE_HINT = "if training's robot had other joints, use that model; or import with --trace"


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
    key = str(next(iter(active_actions(env).values())).get("asset_name", "robot"))
    with located(field=f"scene.{key}"):
        asset = parse(config.Asset, env.scene.get(key))
    listed = descriptors.joint_order(path, export, key) or Metadata(export.metadata).joint_names
    network = export.network
    release = release_of(document["sim"], env, key)

    def read_with(unpowered: Sequence[str], with_jaws: bool) -> tuple[Draft, list[StatedTerm]]:
        draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
        draft.size_hint = _SIZE_HINT
        joints = read_robot(
            draft, robot, key, asset, env.sim, listed, unpowered, with_jaws=with_jaws
        )
        if joints.unpowered and not listed:
            names = ", ".join(joints.unpowered)
            draft.assume(f"by the network's sizes, training also had {names}", "--joint-order")
        terms = read_task(draft, env, joints, export, robot, release)
        fold_jaws(draft, robot, joints.default_pos)
        return draft, terms

    # A joint in no actuator group may have been absent from training, or there without a motor.
    posed = [pattern for pattern in asset.init_state.joint_pos if pattern != ".*"]
    kinds = [False, True] if jaws_of(robot) else [False]
    for with_jaws, unpowered in itertools.product(kinds, ([], posed, [".*"])):
        with contextlib.suppress(InputError):
            draft, terms = read_with(unpowered, with_jaws)
            if _fits_network(draft):
                break
    else:
        draft, terms = read_with([], kinds[-1])
    return reconciled(draft, terms, export, robot)


def release_of(sim: Document, env: Env, key: str) -> Release:
    """3.0 moved the physics engine's settings, 2.0 renamed the package, and 1.4 added `clip`."""
    if "physics" in sim or "joint_ordering" in env.scene[key]:
        return Release.V3
    actions = active_actions(env).values()
    if not any(str(action.get("class_type")).startswith("omni.") for action in actions):
        return Release.V2
    return Release.V1_4 if any("clip" in action for action in actions) else Release.V1


def _fits_network(draft: Draft) -> bool:
    network = draft.network
    sizes = {name: blocks.input_size(draft, each) for name, each in draft.observations.items()}
    outputs = network.outputs[network.action_output]
    return blocks.action_size(draft) == outputs and sizes.items() <= network.inputs.items()
