"""Makes a draft of a LEAPP export. Scales, offsets and histories stay inside its networks."""

import contextlib
import re
from functools import partial
from pathlib import Path

import numpy as np

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import Document, Export
from simreal_deploy.importers.file_names import files_named
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.importers.labels import TWIST_AXES
from simreal_deploy.importers.leapp import cameras, default_pose
from simreal_deploy.importers.leapp.description import Description, Port
from simreal_deploy.importers.leapp.graph import Address, Graph, passthrough
from simreal_deploy.importers.leapp.inputs import is_of_joints, joints_of, translate
from simreal_deploy.policy.session import open_session, random_like, run_once, zero_inputs
from simreal_deploy.robot.robot import Robot

NAME = "LEAPP"
PATTERN = "*.yaml"
WORD = "data_flow"
PROBES = 4  # random inputs on which gains have to stay the same

_TARGETS = {
    "target/joint/position": "position",
    "target/joint/velocity": "velocity",
    "target/joint/effort": "torque",
    "target/joint/torques": "torque",
}


def fits(document: Document) -> bool:
    return {"models", "pipeline"} <= set(document)


def read(path: Path, export: Export, robot: Robot) -> Draft:
    description = parse(Description, export.document(path))
    graph = Graph(description, path, export)
    targets = [each for each in graph.outputs if graph.output(each).kind in _TARGETS]
    if not targets:
        problem = f"has no output of the kinds {', '.join(_TARGETS)}; give the targets their `kind`"
        raise InputError(problem, field="pipeline.outputs")
    # The bundle's policy is the last node if that gives all targets. Other nodes are its encoders.
    names = {
        node: re.sub(r"[^\w-]", "_", f"node_{node}", flags=re.ASCII)[:64] for node in graph.nodes
    }
    if len(targets) == 1 and targets[0][0] == list(graph.nodes)[-1]:
        names[targets[0][0]] = "policy"
        network = graph.network(*targets[0])
    else:
        size = sum(graph.output(each).size for each in targets)
        network = passthrough(size, export.scratch / "targets.onnx")
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    configs = description.pipeline.configs
    draft.rate = (configs and configs.frequency) or export.overrides.take("rate") or 0.0
    if not draft.rate:
        raise InputError("is missing; give it as --rate", field="pipeline.configs.frequency")
    _read_joints(draft, graph, targets, robot)
    draft.action = {"groups": [_group(draft, graph.output(each)) for each in targets]}
    env = _training_env(draft, export)
    _wire(draft, graph, names, targets, robot, env)
    _read_ranges(draft, graph, env)
    return draft


def _read_joints(draft: Draft, graph: Graph, targets: list[Address], robot: Robot) -> None:
    ports = [port for node in graph.nodes for port in graph.inputs(node) if is_of_joints(port)]
    ports += map(graph.output, targets)
    names = list(dict.fromkeys(name for port in ports for name in port.names))
    if not all(port.names for port in ports):
        names = given_order(draft, robot) or names
    if not names:
        raise InputError("names no joints; give them as --joint-order", field="element_names")
    with located(field="element_names"):
        places = [robot.index(name) for name in names]
    pose = _default_pose(draft, graph, targets, names)
    if lacking := [name for name in names if name not in pose]:
        what = f"the graph has no default pose for {', '.join(lacking)}, so the model's is taken"
        draft.assume(what, "edit joints in policy.yaml")
    resting = robot.resting_pose()[places].tolist()
    defaults = [pose.get(name, at) for name, at in zip(names, resting, strict=True)]
    kp, kd = (_gains(graph, kind, names) for kind in ("kp", "kd"))
    draft.set_joints(names, defaults, list(map(kp.get, names)), list(map(kd.get, names)))


def _default_pose(
    draft: Draft, graph: Graph, targets: list[Address], names: list[str]
) -> dict[str, float]:
    """It only says where the robot stands before the policy starts."""
    pose: dict[str, float] = {}
    for node, name in targets:
        if _TARGETS[str((port := graph.output((node, name))).kind)] == "position":
            path = graph.networks[node].path
            pose |= default_pose.added_to(path, name, joints_of(port, names))
    for node, network in graph.networks.items():
        for port in graph.inputs(node):
            if port.kind == "state/joint/position":
                joints = joints_of(port, names)
                pose |= default_pose.subtracted_from(network.path, port.name, joints)
    if pose:
        what = "the default pose is the one that the graph counts positions from"
        draft.assume(what, "edit joints in policy.yaml")
    return pose


def _gains(graph: Graph, kind: str, names: list[str]) -> dict[str, float]:
    """Gains are outputs of the graph, and a bundle's are constants."""
    gains: dict[str, float] = {}
    random = np.random.default_rng(0)
    for node, name in graph.outputs:
        if (port := graph.output((node, name))).kind != kind:
            continue
        session = open_session(graph.networks[node].path)
        zeros = zero_inputs(session)
        first = run_once(session, zeros)[name].ravel()
        for _ in range(PROBES):
            if (run_once(session, random_like(zeros, random))[name].ravel() != first).any():
                problem = (
                    "changes with the state, and a bundle's gains are fixed; train with fixed ones"
                )
                raise InputError(problem, field=f"models.{node}.outputs.{name}")
        gains |= zip(joints_of(port, names), (float(str(each)) for each in first), strict=True)
    return gains


def _group(draft: Draft, port: Port) -> Entry:
    kind = _TARGETS[str(port.kind)]
    joints = joints_of(port, draft.joint_names)
    return pruned(
        type=kind,
        joints=None if joints == draft.joint_names else joints,
        offset=0.0 if kind == "position" else None,
    )


def _wire(
    draft: Draft,
    graph: Graph,
    names: dict[str, str],
    targets: list[Address],
    robot: Robot,
    env: Entry,
) -> None:
    """`names` has the bundle's name for each node."""

    def reading(address: Address) -> Entry:
        return {"term": "network_output", "network": names[address[0]], "output": address[1]}

    connection = (graph.output(targets[0]).isaaclab_connection or "").split(":")
    owner = connection[1] if len(connection) == 3 else None
    read = [*targets, *(source for target, source in graph.feeds.items() if source[0] != target[0])]
    for node, name in names.items():
        results = [port for source, port in read if source == node]
        if not results:  # such as a node that only gives gains
            continue
        observations = {}
        images = {}
        for port in graph.inputs(node):
            if source := graph.feeds.get((node, port.name)):
                observations[port.name] = {"terms": [reading(source)]}
                continue
            with located(field=f"models.{node}.inputs.{port.name}"):
                if port.kind == cameras.KIND:
                    images[port.name] = cameras.camera_stack(draft, robot, port, owner, env)
                    continue
                block = blocks.block(
                    draft, port.name, partial(translate, draft, robot, port, owner)
                )
                observations[port.name] = blocks.observation([block])
        if name == "policy":
            draft.observations = observations
            draft.image_inputs = images
            draft.initial = graph.initial(node)
        else:
            draft.add_encoder(name, graph.network(node, results[0]), observations, images)
            draft.encoders[name]["network"] |= pruned(initial=graph.initial(node))
    if "policy" not in names.values():
        draft.observations = {"targets": {"terms": list(map(reading, targets))}}
    for port in map(graph.output, graph.outputs):
        if port.kind not in (*_TARGETS, "kp", "kd"):
            draft.guess(f"the output {port.name} drives nothing", "give it a `kind`")


def _training_env(draft: Draft, export: Export) -> Entry:
    """Isaac Lab exports into the run's folder, whose env.yaml has ranges and cameras."""
    for folder in draft.origin.resolve().parents[:2]:
        for path in files_named(folder / "params", "env.yaml"):
            with contextlib.suppress(InputError):
                return export.document(path)
    return {}


def _read_ranges(draft: Draft, graph: Graph, env: Entry) -> None:
    connections = (
        port.isaaclab_connection for node in graph.nodes.values() for port in node.inputs
    )
    names = [each.partition(":")[2] for each in connections if each and each.startswith("command:")]
    if draft.command.get("kind") == "twist" and names:
        with contextlib.suppress(InputError, LookupError, TypeError, AttributeError):
            command = env["commands"][names[0]]
            drawn = command.get("limit_ranges") or command["ranges"]
            draft.command["ranges"] = {own: drawn[key] for key, own in TWIST_AXES.items()}
