"""Edits of an ONNX graph, made in memory. The file stays as it was exported."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from simreal_deploy.common.errors import InputError, one_line

ROWS = "/rows"  # after the name of a tensor that has one flat row for each robot
Shapes = Mapping[str, Sequence[int]]


def load(path: Path) -> onnx.ModelProto:
    """The model without the shapes that it declares for its results, which edits would outdate."""
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # nor do those of onnx and protobuf share a base class
        raise InputError(f"cannot be read ({one_line(error)}); export it again") from None
    del model.graph.value_info[:]
    for tensor in model.graph.output:
        tensor.type.tensor_type.ClearField("shape")
    return model


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)


def remove_noise(model: onnx.ModelProto) -> None:
    """Each Gaussian draw gives its mean, and dropout is off."""
    for node in _nodes(model.graph):
        if node.op_type in ("RandomNormal", "RandomNormalLike"):
            # A uniform draw from [mean, mean]: onnxruntime aborts at a normal one with scale 0.
            mean = next((each.f for each in node.attribute if each.name == "mean"), 0.0)
            kept = [each for each in node.attribute if each.name in ("dtype", "shape")]
            kept += [helper.make_attribute(end, mean) for end in ("low", "high")]
            node.op_type = node.op_type.replace("Normal", "Uniform")
            del node.attribute[:]
            node.attribute.extend(kept)
        elif node.op_type == "Dropout":
            del node.input[2:]  # training_mode


def set_input_shapes(model: onnx.ModelProto, shapes: Shapes) -> None:
    for tensor in model.graph.input:
        if tensor.name in shapes:
            kind = tensor.type.tensor_type.elem_type
            tensor.type.CopyFrom(helper.make_tensor_type_proto(kind, shapes[tensor.name]))


def resize_reshapes(model: onnx.ModelProto, old: int, new: int) -> None:
    """Tracing writes the batch size into each Reshape, as its first dimension."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[0] not in constants:
            shape = constants.get(node.input[1])
            if shape and (sizes := numpy_helper.to_array(shape).tolist())[:1] == [old]:
                node.input[1] = _shape(graph, f"{node.output[0]}/resized", [new, *sizes[1:]])


def _shape(graph: onnx.GraphProto, name: str, sizes: Sequence[int]) -> str:
    graph.initializer.append(numpy_helper.from_array(np.array(sizes, np.int64), name))
    return name


def give_rows(
    model: onnx.ModelProto, inputs: Shapes, outputs: Shapes, rows: int, batch_second: bool
) -> None:
    """Make each of these tensors of one robot a (rows, values) tensor, named with `ROWS`.

    Inside the graph, the batch is a tensor's first axis, or a new one if that is not of length
    one. With `batch_second` it is the second of a tensor such as an LSTM's (layers, 1, units).
    """
    graph = model.graph
    kinds = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    before = []
    after = []
    for name, shape in (*inputs.items(), *outputs.items()):
        swapped = batch_second and len(shape) == 3 and shape[1] == 1
        inner = f"{name}/batch_first" if swapped else name
        swap = [inner, name] if name in inputs else [name, inner]
        nodes = (
            [helper.make_node("Transpose", swap[:1], swap[1:], perm=[1, 0, 2])] if swapped else []
        )
        if name in inputs:
            rest = shape[::2] if swapped else shape[1:] if tuple(shape[:1]) == (1,) else shape
            sizes = _shape(graph, f"{name}/shape", [rows, *rest])
            before += [helper.make_node("Reshape", [name + ROWS, sizes], [inner]), *nodes]
        else:
            sizes = _shape(graph, f"{name}/shape", [rows, int(np.prod(shape))])
            after += [*nodes, helper.make_node("Reshape", [inner, sizes], [name + ROWS])]
    # An output that is not wanted may have no batch at all, and so may all that leads to it.
    needed = {name + ROWS for name in outputs}
    kept = []
    for node in reversed([*before, *graph.node, *after]):
        if needed.intersection(node.output) or any(each.HasField("g") for each in node.attribute):
            needed.update(node.input)
            kept.append(node)
    del graph.node[:]
    graph.node.extend(reversed(kept))
    for ends, shapes in ((graph.input, inputs), (graph.output, outputs)):
        del ends[:]
        ends.extend(
            helper.make_tensor_value_info(name + ROWS, kinds[name], [rows, int(np.prod(shape))])
            for name, shape in shapes.items()
        )
