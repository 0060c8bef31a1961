"""How LeRobot normalises each feature, by a checkpoint's processors or its old weights file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import InnerFile, NotNegative, parse
from simreal_deploy.importers.export import Export, ExportSection
from simreal_deploy.importers.lerobot.config import AGAIN, ActConfig, Mode, read_json
from simreal_deploy.importers.lerobot.tensors import Weights, read_tensors
from simreal_deploy.recording.reading.lerobot_log import ACTION

Statistics = dict[str, Singles]
EPS = 1e-8
_NEEDED = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
# They change no value. Renaming gives the robot's keys the names that config.json has.
_NEUTRAL = ("rename_observations_processor", "to_batch_processor", "device_processor")


class Affine(NamedTuple):
    """`normalised = (value - centre) / spread`, by column or channel."""

    centre: Floats
    spread: Floats


class _Step(ExportSection):
    registry_name: str = ""
    config: dict[str, Any] = Field(default_factory=dict)
    state_file: InnerFile | None = None


class _Pipeline(ExportSection):
    steps: list[_Step]


class _Settings(ExportSection):
    eps: NotNegative = EPS
    features: dict[str, Any]
    norm_map: dict[str, Mode]
    normalize_observation_keys: list[str] | None = None


class _Source(NamedTuple):
    file: Path
    modes: dict[str, Mode]
    """By feature."""
    statistics: dict[str, Statistics]
    eps: float = EPS


class Normalisation:
    """With MEAN_STD, the centre is the mean, and the spread is std + eps for an input and std for
    the action. The other modes map a range to -1..1: (low + high) / 2, and (high - low) / 2.
    """

    def __init__(self, origin: Path, export: Export, config: ActConfig, weights: Weights) -> None:
        self.in_weights = export.beside(origin, "policy_preprocessor.json") is None and any(
            name.startswith(("normalize_", "unnormalize_")) for name in weights.left
        )
        """As before LeRobot 0.4."""
        if self.in_weights:
            before = after = _from_weights(config, weights)
        else:
            before = _from_processor(origin, export, config, "pre", "normalizer_processor")
            after = _from_processor(origin, export, config, "post", "unnormalizer_processor")
        self.statistics: dict[str, Statistics] = {}
        """By feature, all that the checkpoint has: `mean`, `min` and so on."""
        self.affine: dict[str, Affine] = {}
        """For each feature that is normalised."""
        for key, feature in config.features.items():
            source = after if key == ACTION else before
            self.statistics[key] = {
                name: values.ravel()
                for name, values in source.statistics.get(key, {}).items()
                if values.size == feature.shape[0] and np.isfinite(values).all()
            }
            if source.modes[key] != "IDENTITY":
                self.affine[key] = _affine(key, source, self.statistics[key])


def _affine(key: str, source: _Source, statistics: Statistics) -> Affine:
    mode = source.modes[key]
    if lacking := [name for name in _NEEDED[mode] if name not in statistics]:
        raise InputError(
            f"has no finite {' or '.join(lacking)} of the feature's size, which {mode} needs; "
            f"{AGAIN}, or save the policy with its data set's statistics",
            file=source.file,
            field=key,
        )
    first, second = (statistics[name].astype(float) for name in _NEEDED[mode])
    if mode == "MEAN_STD":
        return Affine(first, second if key == ACTION else second + source.eps)
    span = np.where(second == first, source.eps, second - first)
    return Affine(first + span / 2, span / 2)


def _from_weights(config: ActConfig, weights: Weights) -> _Source:
    statistics: dict[str, Statistics] = {}
    for key in config.features:
        # Where these two shared their memory, safetensors kept only one.
        owners = ("normalize_targets", "unnormalize_outputs") if key == ACTION else ()
        for owner in owners or ("normalize_inputs",):
            prefix = f"{owner}.buffer_{key.replace('.', '_')}."
            for name, values in weights.left.items():
                if name.startswith(prefix):
                    statistics.setdefault(key, {})[name.removeprefix(prefix)] = values
    mapping = config.normalization_mapping
    modes = {key: mapping.get(each.type, "IDENTITY") for key, each in config.features.items()}
    return _Source(weights.path, modes, statistics)


def _from_processor(
    origin: Path, export: Export, config: ActConfig, when: str, name: str
) -> _Source:
    if (path := export.beside(origin, f"policy_{when}processor.json")) is None:
        raise InputError(f"has no policy_{when}processor.json beside it; {AGAIN}", file=origin)
    steps = parse(_Pipeline, read_json(path), path).steps
    found = [(at, step) for at, step in enumerate(steps) if step.registry_name not in _NEUTRAL]
    for place, (at, step) in enumerate(found):
        if place or step.registry_name != name:
            raise InputError(
                f"is {step.registry_name or 'a class of its own'}, which is no step of a plain "
                "ACT; such a policy needs its own export to ONNX",
                file=path,
                field=f"steps[{at}]",
            )
    modes: dict[str, Mode] = dict.fromkeys(config.features, "IDENTITY")
    if not found:
        return _Source(path, modes, {})
    at, step = found[0]
    with located(path, f"steps[{at}].config"):
        settings = parse(_Settings, step.config)
    chosen = settings.normalize_observation_keys
    for key, feature in config.features.items():
        if key == ACTION or (key in settings.features and (chosen is None or key in chosen)):
            modes[key] = settings.norm_map.get(feature.type, "IDENTITY")
    statistics: dict[str, Statistics] = {}
    if step.state_file:
        if (stored := export.beside(path, step.state_file)) is None:
            raise InputError(f"{step.state_file} is missing; {AGAIN}", file=path)
        path = stored
        for full_name, values in read_tensors(path).items():
            key, _, statistic = full_name.rpartition(".")
            statistics.setdefault(key, {})[statistic] = values
    return _Source(path, modes, statistics, settings.eps)
