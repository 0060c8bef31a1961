"""What an ONNX file says about itself."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnx
import onnxruntime
from google.protobuf.message import DecodeError

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.policy.graph import Graph
from simreal_deploy.policy.memory_limit import require_bounded

MAX_BYTES = (1 << 31) - 1  # protobuf's own limit; larger weights go in a side file
_REMEDY = "copy or export it again (git lfs pull?)"


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    metadata: dict[str, str]
    inputs: dict[str, int]
    """The number of values in each tensor for one robot, here and in `outputs`."""
    outputs: dict[str, int]
    side_files: list[str]
    """Weights kept beside it."""
    operators: frozenset[str] = frozenset()
    lookups: dict[str, int] = field(default_factory=dict)
    """For each output that is a row of a constant table, the table's number of rows."""
    noise: Literal["remove"] | None = None
    """Set if it adds Gaussian noise or dropout, without which it draws nothing."""
    pairs: dict[str, str] | None = None
    result: str | None = None
    """`state` and `action_output`, where an export states them."""

    @classmethod
    def read(cls, path: Path, *, whole: bool = True) -> "OnnxFile":
        """One that is not `whole` is a part of a policy, and may have nothing but state."""
        with located(path):
            model = _model(path)
            _check_versions(model)
            graph = model.graph
            constants = _constants(model.graph)
            inputs = {each.name: _size(each) for each in graph.input if each.name not in constants}
            outputs = {tensor.name: _size(tensor) for tensor in graph.output}
            side_files = _side_files(path.parent, constants.values())
            require_bounded(path)
            noisy = False
            with contextlib.suppress(InputError):  # loading the bundle will say why it does not run
                running = Graph(path)
                inputs = {name: array.size for name, array in running.inputs.items()}
                outputs = {name: array.size for name, array in running.outputs.items()}
                if running.draws_at_random(outputs):
                    noisy = not Graph(path, mean=True).draws_at_random(outputs)
            file = cls(
                path,
                {entry.key: entry.value for entry in model.metadata_props},
                inputs,
                outputs,
                side_files,
                frozenset(node.op_type for node in graph.node),
                _lookups(graph, constants),
                "remove" if noisy else None,
            )
            if whole and len(file.state) in (len(file.inputs), len(file.outputs)):
                raise InputError("takes no observation, or gives no action; export the policy")
        return file

    @property
    def state(self) -> dict[str, str]:
        """Recurrent inputs and their outputs, which exporters name `x_in` and `x_out`."""
        if self.pairs is not None:
            return self.pairs
        pairs = {name: name.removesuffix("_in") + "_out" for name in self.inputs}
        return {given: taken for given, taken in pairs.items() if taken in self.outputs}

    @property
    def observation_input(self) -> str:
        return next(name for name in self.inputs if name not in self.state)

    @property
    def action_output(self) -> str:
        return self.result or next(n for n in self.outputs if n not in self.state.values())


def _size(tensor: onnx.ValueInfoProto) -> int:
    size = 1
    for dimension in tensor.type.tensor_type.shape.dim:
        size *= max(dimension.dim_value, 1)
    return size


def _model(path: Path) -> onnx.ModelProto:
    try:
        if not path.is_file():
            raise InputError("is no file; check the path")
        if path.stat().st_size > MAX_BYTES:
            raise InputError("is over 2 GiB; export it with its weights in a side file")
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path") from None
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise InputError(f"is empty, cut short or not ONNX; {_REMEDY}")
    return model


def _loads(ir_version: int, opset: int) -> bool:
    """onnxruntime does not publish its limits, so it is asked with a graph of one node."""
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy"]
    node = onnx.helper.make_node("Identity", ["x"], ["y"])
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], "probe", ends[:1], ends[1:]),
        ir_version=ir_version,
        opset_imports=[onnx.helper.make_opsetid("", opset)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception:  # onnxruntime's errors share no base class
        return False
    return True


def _check_versions(model: onnx.ModelProto) -> None:
    opsets = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    # Every onnxruntime of recent years reads IR version 7 with opset 13.
    checks: list[tuple[str, int, int, Callable[[int], bool]]] = [
        ("opset", max(opsets, default=0), 13, lambda version: _loads(7, version)),
        ("IR version", model.ir_version, 7, lambda version: _loads(version, 13)),
    ]
    for kind, version, newest, loads in checks:
        if version > newest and not loads(version):
            while newest < version and loads(newest + 1):
                newest += 1
            raise InputError(
                f"is too new: it has {kind} {version}, and onnxruntime {onnxruntime.__version__} "
                f"reads up to {newest}; upgrade onnxruntime, or export with an older {kind}"
            )


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    nodes = (node for node in graph.node if node.op_type == "Constant" and node.attribute)
    inline = {name: node.attribute[0].t for node in nodes for name in node.output}
    return {tensor.name: tensor for tensor in graph.initializer} | inline


def _side_files(folder: Path, tensors: Iterable[onnx.TensorProto]) -> list[str]:
    needed: dict[str, int] = {}
    taken = 0  # bytes, at least; any number of tensors may name one part of a file
    for tensor in tensors:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if name := entries.get("location"):
            taken += math.prod(tensor.dims)
            span = (entries.get(key, "") for key in ("offset", "length"))
            needed[name] = max(needed.get(name, 0), sum(int(n) for n in span if n.isdecimal()))
    for name, size in needed.items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            problem = "is outside the network's folder; export it with its weights beside it"
        elif not (folder / name).is_file():
            problem = "holds the weights and is missing; copy it beside the network"
        elif (folder / name).stat().st_size < size:
            problem = f"holds the weights and is cut short of {size} bytes; {_REMEDY}"
        else:
            continue
        raise InputError(problem, field=name)
    stored = sum((folder / name).stat().st_size for name in needed)
    UnpackLimit(stored, "export it again").spend(taken, ", ".join(needed))
    return sorted(needed)


def _lookups(graph: onnx.GraphProto, constants: dict[str, onnx.TensorProto]) -> dict[str, int]:
    """Follows each node's first input, which is its data, on from a Gather of a constant."""
    rows: dict[str, int] = {}
    for node in graph.node:
        source = node.input[0] if node.input else ""
        if node.op_type.startswith("Gather") and source in constants and constants[source].dims:
            rows |= dict.fromkeys(node.output, constants[source].dims[0])
        elif source in rows:
            rows |= dict.fromkeys(node.output, rows[source])
    return {each.name: rows[each.name] for each in graph.output if each.name in rows}
