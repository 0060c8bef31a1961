"""Finds the mean and standard deviation that an export has baked into its ONNX graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from simreal_deploy.common.arrays import Floats

_KEEPS_VALUES = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
# Exports that do not fold constants compute `std + eps` or `sqrt(var + eps)` in the graph.
_FOLDED: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    **dict.fromkeys(_KEEPS_VALUES, lambda values, *_: values),
}


def find_normaliser(graph: onnx.GraphProto, name: str, size: int) -> tuple[Floats, Floats] | None:
    """Where the input `name` goes through `(x - mean) / std`, or `(x - mean) * (1 / std)`."""
    centring = _next(graph, name, ("Sub",))
    scaling = centring and _next(graph, centring[0].output[0], ("Div", "Mul"))
    if not (centring and scaling):
        return None
    mean = _constant(graph, centring[1])
    scale = _constant(graph, scaling[1])
    if mean is None or scale is None or mean.size != size or scale.size != size:
        return None
    with np.errstate(divide="ignore"):
        std = scale if scaling[0].op_type == "Div" else 1 / scale
    untrained = not mean.any() and np.allclose(std, 1, atol=0.02)
    return None if untrained or not (std > 0).all() else (mean, std)


def _next(
    graph: onnx.GraphProto, name: str, kinds: tuple[str, ...]
) -> tuple[onnx.NodeProto, str] | None:
    """The node of such a kind that works on a value, and its other operand."""
    names = {name}
    for node in graph.node:  # they are in the order of use
        first, second = [*node.input, "", ""][:2]
        if node.op_type == "Mul" and second in names:
            first, second = second, first
        if first in names and node.op_type in kinds:
            return node, second
        if first in names and node.op_type in (*_KEEPS_VALUES, "Clip"):
            names.add(node.output[0])
    return None


def _constant(graph: onnx.GraphProto, name: str) -> Floats | None:
    tensors = [each for each in graph.initializer if each.name == name]
    node = next((each for each in graph.node if name in each.output), None)
    if node is not None and node.op_type == "Constant":
        tensors = [each.t for each in node.attribute if each.name == "value"]
    if tensors:
        return numpy_helper.to_array(tensors[0]).astype(float).ravel()
    if node is None or node.op_type not in _FOLDED:
        return None
    operands = [_constant(graph, each) for each in node.input]
    return None if any(each is None for each in operands) else _FOLDED[node.op_type](*operands)
