"""The YAML file of a LEAPP export."""

import json
import math
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from simreal_deploy.common.schema import Positive
from simreal_deploy.importers.export import ExportSection


class Port(ExportSection):
    name: str
    dtype: str = "float32"
    shape: list[Annotated[int, Field(ge=1)]]
    kind: str | None = None
    element_names: list[Any] | None = None
    """A list of names for each axis that has any."""
    isaaclab_connection: str | None = None
    """Such as `state:robot:joint_pos`, or `command:base_velocity`."""

    @field_validator("shape", mode="before")
    @classmethod
    def _from_text(cls, shape: Any) -> Any:
        return json.loads(shape) if isinstance(shape, str) else shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def names(self) -> list[str]:
        """One for each value, or else none."""
        stated = self.element_names or []
        axes = [each for each in stated if isinstance(each, list)] or [stated]
        return next(([str(name) for name in axis] for axis in axes if len(axis) == self.size), [])


class Parameters(ExportSection):
    model_path: str
    sha256sum: str | None = None
    backend: Literal["onnx", "jit", "pt2"]


class Node(ExportSection):
    inputs: list[Port]
    outputs: list[Port] = Field(min_length=1)
    parameters: Parameters


class Configs(ExportSection):
    frequency: Positive | None = None


class Pipeline(ExportSection):
    """A port is written `node/name`. Each flow leads from an output to its inputs."""

    configs: Configs | None = None
    data_flow: dict[str, list[str]] | None = None
    feedback_flow: dict[str, list[str]] | None = None
    initial_values: str | None = None
    outputs: dict[str, list[str]] = Field(min_length=1)


class Description(ExportSection):
    models: dict[str, Node] = Field(min_length=1)
    """In the order in which they run."""
    pipeline: Pipeline
