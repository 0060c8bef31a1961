"""Writes the residual, stacked on a copy of its base, as a bundle."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy import Policy, Robot
from simreal_deploy.common.output import new_folder
from simreal_deploy.policy.bundle import CONTRACT_FILE, Bundle, checksum
from simreal_deploy.policy.reference import save_reference
from training.go2 import conventions as go2
from training.go2_cool.actor import COOL, LIMIT, SOFTMAX_SCALE, WARM, WEIGHT_GAIN, Actor
from training.go2_cool.cooling import ACTION_STD

NETWORK_FILE = "residual.onnx"


def _model(actor: Actor) -> onnx.ModelProto:
    """`Actor.forward`, with the temperatures as an input of their own."""
    constants = {"focus": SOFTMAX_SCALE, "gain": WEIGHT_GAIN, "cool": COOL, "span": WARM - COOL}
    arrays = {name: np.float32(value) for name, value in (constants | {"0": 0, "1": 1}).items()}
    node = helper.make_node
    nodes = [
        node("ReduceMax", ["temperature"], ["hottest"], axes=[1]),
        node("Sub", ["hottest", "cool"], ["warmth"]),
        node("Div", ["warmth", "span"], ["ramp"]),
        node("Clip", ["ramp", "0", "1"], ["engagement"]),
        node("Div", ["temperature", "focus"], ["focused"]),
        node("Softmax", ["focused"], ["shares"], axis=1),
        node("Mul", ["shares", "gain"], ["scaled"]),
        node("Concat", ["obs", "scaled"], [flowing := "features"], axis=1),
    ]
    for index, layer in enumerate(actor.layers):
        names = [f"weight{index}", f"bias{index}"]
        arrays |= {name: v.detach().numpy() for name, v in zip(names, layer.dense(), strict=True)}
        nodes.append(node("Gemm", [flowing, *names], [flowing := f"sum{index}"], transB=1))
        if layer is not actor.layers[-1]:
            nodes.append(node("Elu", [flowing], [flowing := f"hidden{index}"]))
    nodes.append(node("Mul", [flowing, "engagement"], ["residual"]))
    joints = len(go2.JOINTS)
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])
        for name, size in (
            ("obs", len(go2.MEAN) + joints),
            ("temperature", joints),
            ("residual", joints),
        )
    )
    weights = [numpy_helper.from_array(np.asarray(a), name) for name, a in arrays.items()]
    graph = helper.make_graph(nodes, "go2_walk_cool", inputs, [output], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def write_bundle(actor: Actor, base: Bundle, output: Path, source: str) -> None:
    """Into a new folder. The base's network goes in as it is, and observes as in this run."""
    with new_folder(output) as folder:
        _write_files(actor, base, folder, source)


def _write_files(actor: Actor, base: Bundle, folder: Path, source: str) -> None:
    for path in base.files:
        shutil.copyfile(path, folder / path.name)
    onnx.save(_model(actor), folder / NETWORK_FILE)
    contract = yaml.safe_load(base.path.read_text())
    contract["observations"] = go2.contract()["observations"]
    body = {
        "terms": [*go2.contract()["observations"]["obs"]["terms"], {"term": "base_action"}],
        "mean": go2.MEAN.tolist() + [0.0] * len(go2.JOINTS),
        "std": go2.STD.tolist() + [ACTION_STD] * len(go2.JOINTS),
    }
    observations = {"obs": body, "temperature": {"terms": [{"term": "joint_temperature"}]}}
    contract["residual"] = {"limit": LIMIT, "observations": observations}
    contract["source"] = f"{contract.pop('source', base.folder.name)}; residual: {source}"
    contract["sha256"] = contract.pop("sha256") | {NETWORK_FILE: checksum(folder / NETWORK_FILE)}
    text = yaml.safe_dump(contract, sort_keys=False, default_flow_style=None, width=100)
    (folder / CONTRACT_FILE).write_text(text)
    save_reference(Policy.load(folder, Robot.load("go2")))
