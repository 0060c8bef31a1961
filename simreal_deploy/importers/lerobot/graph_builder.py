"""Collects the nodes and constants of an ONNX graph. A tensor is passed around as its name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 17  # the first with LayerNormalization
Shapes = Mapping[str, Sequence[int]]


class GraphBuilder:
    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "act", [], []),
            ir_version=8,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="simreal_deploy",
        )
        self._graph = self._model.graph

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"value_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def reshape(self, tensor: str, *shape: int, name: str = "") -> str:
        return self.node("Reshape", tensor, self.constant(shape, np.int64), name=name)

    def model(self, inputs: Shapes, outputs: Shapes) -> onnx.ModelProto:
        for ports, shapes in ((self._graph.input, inputs), (self._graph.output, outputs)):
            for name, shape in shapes.items():
                ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self._model
