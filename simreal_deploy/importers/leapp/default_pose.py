"""Finds training's default pose inside a LEAPP graph, since the YAML file does not state it."""

from pathlib import Path

import onnx

from simreal_deploy.policy.session import Tensor, open_session, run_once, zero_inputs

_LAYERS = {"Gemm", "MatMul", "Conv", "LSTM", "GRU"}
MARK = 1000.0  # far from any angle, so that a joint's column is known by its value


def subtracted_from(path: Path, port: str, joints: list[str]) -> dict[str, float]:
    """By joint, the first constant that the graph subtracts from its position in this input."""
    model = onnx.load(str(path))
    measured = _downstream(model, {port})
    varying = _downstream(model, _inputs(model))
    pairs = [
        list(node.input)
        for node in model.graph.node
        if node.op_type == "Sub" and node.input[0] in measured and node.input[1] not in varying
    ]
    marks = {MARK + place: name for place, name in enumerate(joints)}
    values = _evaluate(model, [name for pair in pairs for name in pair], {port: list(marks)}, path)
    pose: dict[str, float] = {}
    for position, default in pairs:
        seen = values[position].ravel().tolist()
        if set(seen) <= set(marks) and values[default].size == len(seen):
            pose = (
                dict(zip(map(marks.__getitem__, seen), _plain(values[default]), strict=True)) | pose
            )
    return pose


def added_to(path: Path, port: str, joints: list[str]) -> dict[str, float]:
    """By joint, the constant that the graph adds to the scaled action, to give this output."""
    model = onnx.load(str(path))
    varying = _downstream(model, _inputs(model))
    makers = {name: node for node in model.graph.node for name in node.output}
    name = port
    while (node := makers.get(name)) and node.op_type not in _LAYERS:
        live = [each for each in node.input if each in varying]
        if len(live) != 1:
            break
        name = live[0]
        # An addition straight after a product of matrices is a layer's bias.
        if node.op_type == "Add" and (name not in makers or makers[name].op_type != "MatMul"):
            (offset,) = set(node.input) - {name}
            values = _evaluate(model, [offset], {}, path)[offset]
            fits = values.size == len(joints)
            return dict(zip(joints, _plain(values), strict=True)) if fits else {}
    return {}


def _plain(values: Tensor) -> list[float]:
    return [float(str(value)) for value in values.ravel()]  # 0.1, not 0.10000000149


def _inputs(model: onnx.ModelProto) -> set[str]:
    return {each.name for each in model.graph.input} - {e.name for e in model.graph.initializer}


def _downstream(model: onnx.ModelProto, sources: set[str]) -> set[str]:
    """The tensors whose values depend on these. Shapes are fixed, so they do not count."""
    reached = set(sources)
    for node in model.graph.node:
        if node.op_type != "Shape" and reached.intersection(node.input):
            reached.update(node.output)
    return reached


def _evaluate(
    model: onnx.ModelProto, names: list[str], inputs: dict[str, list[float]], path: Path
) -> dict[str, Tensor]:
    """Tensors inside the graph, with its other inputs at zero."""
    if not names:
        return {}
    names = list(dict.fromkeys(names))
    probes = [f"probe/{name}" for name in names]
    for name, probe in zip(names, probes, strict=True):
        model.graph.node.append(onnx.helper.make_node("Identity", [name], [probe]))
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(probe))
    session = open_session(path, data=model.SerializeToString())
    given = zero_inputs(session)
    for name, values in inputs.items():
        given[name].flat[:] = values
    outputs = run_once(session, given)
    return {name: outputs[probe] for name, probe in zip(names, probes, strict=True)}
