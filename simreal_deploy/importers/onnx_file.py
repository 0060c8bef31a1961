"""What an ONNX file says about itself."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from simreal_deploy.common.errors import InputError


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    metadata: dict[str, str]
    inputs: dict[str, int]
    """The number of values in each, open dimensions counting as one; so too `outputs`."""
    outputs: dict[str, int]
    side_files: list[str]
    """Weights kept beside it."""

    @classmethod
    def read(cls, path: Path) -> "OnnxFile":
        try:
            model = onnx.load_model_from_string(path.read_bytes())
        except OSError as error:
            problem = f"cannot be read ({error.strerror}); check the path"
            raise InputError(problem, file=path) from None
        except DecodeError:
            model = onnx.ModelProto()
        graph = model.graph
        if not graph.node or not graph.output:
            problem = "is empty, cut short or not ONNX; copy or export it again (git lfs pull?)"
            raise InputError(problem, file=path)
        weights = {tensor.name for tensor in graph.initializer}
        side_files = {
            entry.value
            for tensor in graph.initializer
            for entry in tensor.external_data
            if entry.key == "location"
        }
        for name in side_files:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                problem = "is outside the network's folder; export it with its weights beside it"
                raise InputError(problem, file=path, field=name)
            if not (path.parent / name).is_file():
                problem = "holds the weights and is missing; copy it beside the network"
                raise InputError(problem, file=path, field=name)
        return cls(
            path,
            {entry.key: entry.value for entry in model.metadata_props},
            {tensor.name: _size(tensor) for tensor in graph.input if tensor.name not in weights},
            {tensor.name: _size(tensor) for tensor in graph.output},
            sorted(side_files),
        )

    @property
    def state(self) -> dict[str, str]:
        """Recurrent inputs and their outputs, which exporters name `x_in` and `x_out`."""
        pairs = {name: name.removesuffix("_in") + "_out" for name in self.inputs}
        return {given: taken for given, taken in pairs.items() if taken in self.outputs}

    @property
    def observation_input(self) -> str:
        return next(name for name in self.inputs if name not in self.state)

    @property
    def action_output(self) -> str:
        return next(name for name in self.outputs if name not in self.state.values())


def _size(tensor: onnx.ValueInfoProto) -> int:
    size = 1
    for dimension in tensor.type.tensor_type.shape.dim:
        size *= max(dimension.dim_value, 1)
    return size
