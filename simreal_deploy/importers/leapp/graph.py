"""The networks of a LEAPP export, and the flows between them."""

import dataclasses
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.importers.draft import Entry, compact, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.leapp.description import Description, Node, Port
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.policy.bundle import checksum

Address = tuple[str, str]
"""A node, and one of its ports."""


class Graph:
    def __init__(self, description: Description, path: Path, export: Export) -> None:
        self._stated = description.models
        self.nodes = {name: _with_own_names(node) for name, node in description.models.items()}
        pipeline = description.pipeline
        self.feeds: dict[Address, Address] = {}
        """The output behind each input that is not open."""
        for field in ("data_flow", "feedback_flow"):
            with located(field=f"pipeline.{field}"):
                for source, targets in (getattr(pipeline, field) or {}).items():
                    output = self._address(source, "outputs")
                    self.feeds |= {self._address(each, "inputs"): output for each in targets}
        with located(field="pipeline.outputs"):
            self.outputs = [
                self._address(f"{node}/{name}", "outputs")
                for node, names in pipeline.outputs.items()
                for name in names
            ]
        self.networks: dict[str, OnnxFile] = {}
        for name, node in self.nodes.items():
            with located(field=f"models.{name}"):
                self.networks[name] = _network(node, path, export)
        with located(field="pipeline.initial_values"):
            self._initial = _initial_values(pipeline.initial_values, path, export)

    def _address(self, text: str, side: str) -> Address:
        node, _, name = text.rpartition("/")
        if node not in self.nodes:
            raise InputError(unknown("model", node, self.nodes))
        names = [port.name for port in getattr(self._stated[node], side)]
        if name not in names:
            raise InputError(unknown("port", name, names))
        return node, getattr(self.nodes[node], side)[names.index(name)].name

    def output(self, address: Address) -> Port:
        return next(port for port in self.nodes[address[0]].outputs if port.name == address[1])

    def inputs(self, node: str) -> list[Port]:
        """Those that the network has, but for its own state."""
        known = self.networks[node].inputs.keys() - self.state(node)
        return [port for port in self.nodes[node].inputs if port.name in known]

    def state(self, node: str) -> dict[str, str]:
        return {
            given: taken
            for (target, given), (source, taken) in self.feeds.items()
            if target == source == node and given in self.networks[node].inputs
        }

    def network(self, node: str, output: str) -> OnnxFile:
        """A node's network, with its state paired as the export says and this as its result."""
        return dataclasses.replace(self.networks[node], pairs=self.state(node), result=output)

    def initial(self, node: str) -> Entry:
        """As policy.yaml has it: by the state's input, or by an output that another node reads."""
        values = {}
        for (target, given), (source, taken) in self.feeds.items():
            if source == node:
                start = self._initial.get(f"{target}/{given}")
                values[given if target == node else taken] = compact(start, 0.0)
        return pruned(**values)


def _with_own_names(node: Node) -> Node:
    """A TorchScript node's state has one name on both sides, which ONNX does not allow."""
    taken = {port.name for port in node.inputs}
    outputs = [
        port.model_copy(update={"name": f"{port.name}_out"}) if port.name in taken else port
        for port in node.outputs
    ]
    return node.model_copy(update={"outputs": outputs})


def _file(written: str, description: Path, export: Export) -> Path:
    path = export.locate(str(description.parent.resolve() / written))
    if path is None:
        raise InputError(f"{written} is not with the export; copy it beside this file")
    return path


def _network(node: Node, description: Path, export: Export) -> OnnxFile:
    parameters = node.parameters
    with located(field="parameters.model_path"):
        path = _file(parameters.model_path, description, export)
    if parameters.sha256sum not in (None, checksum(path)):
        problem = f"does not match {path.name}; copy the whole export again (git lfs pull?)"
        raise InputError(problem, field="parameters.sha256sum")
    if parameters.backend == "pt2":
        raise InputError("is pt2; export with onnx-dynamo instead", field="parameters.backend")
    if parameters.backend == "jit":
        inputs = {port.name: (port.shape, port.dtype) for port in node.inputs}
        network = export.converted(path, inputs, [port.name for port in node.outputs])
    else:
        network = OnnxFile.read(path, whole=False)
    for side, sizes in (("inputs", network.inputs), ("outputs", network.outputs)):
        stated = {port.name: port.size for port in getattr(node, side)}
        names = stated if side == "outputs" else sizes  # an unused input may be left out
        if wrong := [name for name in names if stated.get(name) != sizes.get(name)]:
            problem = f"do not describe {wrong[0]} as {path.name} has it; export the policy again"
            raise InputError(problem, field=side)
    return network


def _initial_values(
    written: str | None, description: Path, export: Export
) -> dict[str, list[float]]:
    if written is None:
        return {}
    path = _file(written, description, export)
    try:
        tensors = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError, TypeError):
        problem = "is cut short or no safetensors file; copy it again (git lfs pull?)"
        raise InputError(problem, file=path) from None
    return {name: np.ravel(values).astype(float).tolist() for name, values in tensors.items()}


def passthrough(size: int, path: Path) -> OnnxFile:
    """A network that gives its input, for targets that several outputs hold between them."""
    ends = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])
        for name in ("targets", "actions")
    ]
    node = onnx.helper.make_node("Identity", ["targets"], ["actions"])
    graph = onnx.helper.make_graph([node], "targets", ends[:1], ends[1:])
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, ir_version=7, opset_imports=opsets), str(path))
    return OnnxFile.read(path)
