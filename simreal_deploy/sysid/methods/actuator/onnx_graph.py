"""Writes a trained network as ONNX."""

from onnx import NodeProto, TensorProto, helper, numpy_helper

from simreal_deploy.sim.joint_net import OUTPUT, JointLayout, NetKind
from simreal_deploy.sim.net_file import ACTUATOR
from simreal_deploy.sysid.methods.actuator.perceptron import Perceptron

IR_VERSION, OPSET = 7, 12  # which every onnxruntime of recent years reads


def to_onnx(net: Perceptron, layout: JointLayout, kind: NetKind = ACTUATOR) -> bytes:
    constants = {"linear": net.linear}
    last = kind.input
    nodes: list[NodeProto] = []

    def add(operator: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operator, inputs, [name := f"step{len(nodes)}"]))
        return name

    for at, (weights, bias) in enumerate(net.layers):
        constants |= {f"weights{at}": weights, f"bias{at}": bias}
        last = add("Softsign", last) if at else last
        last = add("Add", add("MatMul", last, f"weights{at}"), f"bias{at}")
    last = add("Add", last, add("MatMul", kind.input, "linear"))
    nodes.append(helper.make_node("Squeeze", [last], [OUTPUT], axes=[2]))
    shape: list[int | str] = [len(layout.joints), "batch", layout.width]
    graph = helper.make_graph(
        nodes,
        kind.method,
        [helper.make_tensor_value_info(kind.input, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, shape[:2])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
    helper.set_model_props(model, {kind.key: layout.model_dump_json()})
    return bytes(model.SerializeToString())
