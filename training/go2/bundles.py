"""Writes the actor as a bundle, and reads it back."""

from pathlib import Path

import onnx
import torch
import yaml
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy import Policy, Robot
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.output import new_folder
from simreal_deploy.policy.bundle import CONTRACT_FILE, Bundle, checksum
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.reference import save_reference
from training.go2 import conventions as go2
from training.go2.networks import Perceptron

NETWORK_FILE = "policy.onnx"


def write_bundle(actor: Perceptron, output: Path, source: str) -> None:
    nodes = []
    arrays = []
    flowing = "obs"
    for index, layer in enumerate(actor.layers):
        names = [f"weight{index}", f"bias{index}"]
        for name, values in zip(names, layer.dense(), strict=True):
            arrays.append(numpy_helper.from_array(values.detach().numpy(), name))
        out = "actions" if layer is actor.layers[-1] else f"sum{index}"
        nodes.append(helper.make_node("Gemm", [flowing, *names], [out], transB=1))
        if out != "actions":
            nodes.append(helper.make_node("Elu", [out], [flowing := f"hidden{index}"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])]
        for name, size in (("obs", len(go2.MEAN)), ("actions", len(go2.JOINTS)))
    ]
    graph = helper.make_graph(nodes, "go2_walk", *ends, arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

    with new_folder(output) as folder:
        onnx.save(model, folder / NETWORK_FILE)
        sums = {NETWORK_FILE: checksum(folder / NETWORK_FILE)}
        contract = go2.contract() | {"source": source, "sha256": sums}
        text = yaml.safe_dump(contract, sort_keys=False, default_flow_style=None, width=100)
        (folder / CONTRACT_FILE).write_text(text)
        save_reference(Policy.load(folder, Robot.load("go2")))


def read_bundle(actor: Perceptron, given: str) -> None:
    """Give the actor the weights of a bundle that `write_bundle` made, with or without a run-on."""
    bundle = Bundle.load(given)
    sums = {"sha256": bundle.contract.sha256}
    ours = [Contract.model_validate(go2.contract(run_on) | sums) for run_on in (go2.RUN_ON, 0.0)]
    arrays = onnx.load(bundle.folder / bundle.contract.network.file).graph.initializer
    same = (bundle.contract.observations, bundle.contract.action) in [
        (contract.observations, contract.action) for contract in ours
    ]
    if not same or [tuple(a.dims) for a in arrays] != [p.shape for p in actor.parameters()]:
        problem = "has other conventions or layers than this trainer; give a bundle that it wrote"
        raise InputError(problem, file=bundle.path)
    with torch.no_grad():
        for parameter, array in zip(actor.parameters(), arrays, strict=True):
            parameter.copy_(torch.tensor(numpy_helper.to_array(array)))
