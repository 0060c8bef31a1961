"""A checkpoint's config.json: the policy's inputs, its output and its architecture."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import Number, parse
from simreal_deploy.common.text_file import read_text
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.recording.reading.lerobot_log import ACTION, STATE

AGAIN = "copy the checkpoint's whole pretrained_model folder again (git lfs pull?)"
MAX_CHUNK = 1000  # ticks, as in a bundle

Count = Annotated[int, Field(ge=1, le=1 << 16)]
Mode = Literal["IDENTITY", "MEAN_STD", "MIN_MAX", "QUANTILES", "QUANTILE10"]


class Feature(ExportSection):
    type: str
    shape: list[Count] = Field(min_length=1)


class ActConfig(ExportSection):
    """The defaults are LeRobot's."""

    input_features: dict[str, Feature]
    output_features: dict[str, Feature]
    n_obs_steps: Literal[1] = 1
    chunk_size: Annotated[Count, Field(le=MAX_CHUNK)] = 100
    n_action_steps: Count = 100
    temporal_ensemble_coeff: Annotated[Number, Field(ge=-0.5, le=0.5)] | None = None
    normalization_mapping: dict[str, Mode] = Field(
        default={"VISUAL": "MEAN_STD", "STATE": "MEAN_STD", "ACTION": "MEAN_STD"}
    )
    vision_backbone: Literal["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"] = (
        "resnet18"
    )
    replace_final_stride_with_dilation: bool = False
    pre_norm: bool = False
    dim_model: Count = 512
    n_heads: Count = 8
    dim_feedforward: Count = 3200
    feedforward_activation: Literal["relu", "gelu"] = "relu"
    """LeRobot also names `glu`, with which its own layers do not fit together."""
    n_encoder_layers: Annotated[int, Field(ge=0)] = 4
    n_decoder_layers: Annotated[int, Field(ge=0)] = 1
    latent_dim: Count = 32

    def _of_type(self, kind: str) -> list[str]:
        return [key for key, feature in self.input_features.items() if feature.type == kind]

    @property
    def vectors(self) -> dict[str, str]:
        """The key of the `robot` state and of the `env` state, where ACT reads them."""
        found = {
            "robot": [key for key in self._of_type("STATE") if key == STATE],
            "env": self._of_type("ENV"),
        }
        return {kind: keys[0] for kind, keys in found.items() if keys}

    @property
    def cameras(self) -> list[str]:
        return self._of_type("VISUAL")

    @property
    def features(self) -> dict[str, Feature]:
        """Those that ACT reads or gives. A data set's other features are but not read."""
        read = [*self.vectors.values(), *self.cameras]
        given = {ACTION: self.output_features[ACTION]}
        return {key: self.input_features[key] for key in read} | given

    @model_validator(mode="after")
    def _is_an_act(self) -> "ActConfig":
        if ACTION not in self.output_features:
            raise ValueError(f"output_features has no `{ACTION}`; {AGAIN}")
        if not self.cameras and "env" not in self.vectors:
            raise ValueError(f"input_features has no camera and no environment state; {AGAIN}")
        for key, feature in self.features.items():
            shape = feature.shape
            if key in self.cameras and (len(shape) != 3 or shape[0] != 3):
                raise ValueError(f"{key} has the shape {shape}; ACT takes RGB as [3, H, W]")
            if key not in self.cameras and len(shape) != 1:
                raise ValueError(f"{key} has the shape {shape}; ACT takes a flat vector")
        if self.dim_model % self.n_heads or (self.cameras and self.dim_model % 4):
            raise ValueError(f"dim_model is no multiple of n_heads, or of 4; {AGAIN}")
        if self.n_action_steps > self.chunk_size:
            raise ValueError("n_action_steps exceeds chunk_size; lower it")
        return self


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON ({error}); {AGAIN}", file=path) from None
    if not isinstance(content, dict):
        raise InputError(f"has no keys; {AGAIN}", file=path)
    return content


def read_config(path: Path) -> ActConfig:
    content = read_json(path)
    with located(path):
        if "input_features" not in content:
            raise InputError(
                "has `input_shapes`, as LeRobot wrote it before 2025; train the policy again with "
                "a current LeRobot"
            )
        if (kind := content.get("type")) != "act":
            raise InputError(
                f"is {str(kind)[:40]!r}, and only LeRobot's `act` policies are imported; train "
                "with --policy.type=act, or export this one to ONNX yourself and write its "
                "policy.yaml (docs/bundle.md)",
                field="type",
            )
        return parse(ActConfig, content)
