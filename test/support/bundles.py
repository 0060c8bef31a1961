"""Tiny networks, and bundles around them."""

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy.policy.bundle import checksum


def write_graph(path, nodes, inputs, outputs, constants=None, metadata=None):
    """`inputs` and `outputs` give each tensor's size or shape."""

    def tensors(sizes):
        return [
            helper.make_tensor_value_info(
                name, TensorProto.FLOAT, [1, size] if isinstance(size, int) else size
            )
            for name, size in sizes.items()
        ]

    weights = [
        numpy_helper.from_array(value if value.dtype == np.int64 else np.float32(value), name)
        for name, value in (constants or {}).items()
    ]
    graph = helper.make_graph(nodes, "test", tensors(inputs), tensors(outputs), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def write_linear(path, weights, bias=0.0, metadata=None):
    """actions = obs @ weights + bias"""
    weights = np.asarray(weights, dtype=float)
    nodes = [
        helper.make_node("MatMul", ["obs", "weights"], ["product"]),
        helper.make_node("Add", ["product", "bias"], ["actions"]),
    ]
    constants = {"weights": weights, "bias": np.zeros(weights.shape[1]) + bias}
    sizes = {"obs": weights.shape[0]}, {"actions": weights.shape[1]}
    return write_graph(path, nodes, *sizes, constants, metadata)


def write_bundle(folder, robot, terms=("joint_pos",), weights=None, bias=0.0, **contract):
    """A bundle at 50 Hz that drives all the robot's joints, with kp 20 and kd 1.

    `weights` are those of a linear network, or just the size of its input; a policy.onnx that is
    in the folder already is kept. `contract` replaces keys of policy.yaml.
    """
    joints = len(robot.joint_names)
    if weights is None or isinstance(weights, int):
        weights = np.zeros((weights or joints, joints))
    if not (folder / "policy.onnx").exists():
        write_linear(folder / "policy.onnx", weights, bias)
    others = sorted(path for path in folder.iterdir() if path.name != "policy.yaml")
    content = {
        "format": 1,
        "rate": 50,
        "joints": [{"name": name, "kp": 20, "kd": 1} for name in robot.joint_names],
        "observations": {"obs": {"terms": list(terms)}},
        "action": {"groups": [{"type": "position"}]},
        "sha256": {path.name: checksum(path) for path in others},
        **contract,
    }
    (folder / "policy.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder
