"""The data set that a checkpoint was trained on, which alone has the rate and the joints' names."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.schema import Positive, parse
from simreal_deploy.importers.export import SEARCH_DEPTH, Export, ExportSection
from simreal_deploy.importers.lerobot.config import ActConfig, read_json
from simreal_deploy.recording.reading.lerobot_log import (
    INFO,
    data_files,
    data_set_folder,
    episode_starts,
    read_info,
)

_THIS_POLICYS = "give the data set that this policy was trained on as --dataset"


class _Rated(ExportSection):
    fps: Positive | None = None


class _Source(ExportSection):
    repo_id: str | list[str] | None = None
    root: str | None = None
    episodes: list[int] | None = None


class TrainConfig(ExportSection):
    dataset: _Source = _Source()
    env: _Rated | None = None
    rename_map: dict[str, str] | None = None
    """From the data set's keys to the policy's."""


class _Extremes(ExportSection):
    min: list[float]
    max: list[float]


class DataSet:
    def __init__(self, folder: Path, config: ActConfig, training: TrainConfig) -> None:
        self.folder = folder
        self.path = folder / INFO
        self.info = read_info(self.path)
        self.fps = parse(_Rated, self.info, self.path).fps
        self._episodes = training.dataset.episodes
        renamed = training.rename_map or {}
        features = {renamed.get(key, key): each for key, each in self.info["features"].items()}
        for key, wanted in config.features.items():
            feature = features.get(key)
            if not isinstance(feature, dict):
                problem = f"has no {key}, only {listed(features)}; {_THIS_POLICYS}"
                raise InputError(problem, file=self.path, field="features")
            with located(self.path, f"features.{key}"):
                details = feature.get("info")
                if isinstance(details, dict) and any(
                    details.get(flag) for flag in ("is_depth_map", "video.is_depth_map")
                ):
                    raise InputError("is a depth map, and only RGB cameras are imported")
                if key not in config.cameras and feature.get("shape") != wanted.shape:
                    problem = f"has the shape {feature.get('shape')}, not {wanted.shape}"
                    raise InputError(f"{problem}; {_THIS_POLICYS}")

    def extremes(self, key: str, width: int) -> Floats | None:
        """(2, width): the least and greatest values, where meta/stats.json has them."""
        path = self.folder / "meta/stats.json"
        if not path.is_file() or (stated := read_json(path).get(key)) is None:
            return None
        with located(path, key):
            found = parse(_Extremes, stated)
            if not len(found.min) == len(found.max) == width:
                raise InputError(f"does not have {width} values; download the data set again")
        return np.array([found.min, found.max])

    def starts(self, key: str, width: int) -> Floats:
        """(episodes, width): the first frame of each episode that training used."""
        if not (files := data_files(self.folder)):
            raise InputError("has no Parquet files", file=self.folder)
        starts = episode_starts(files, key, width)
        rows = [row for at, row in starts.items() if not self._episodes or at in self._episodes]
        if not rows or not np.isfinite(rows).all():
            raise InputError("has no first frames of training's episodes", file=self.folder)
        return np.array(rows)


class Training(NamedTuple):
    config: TrainConfig
    data_set: DataSet | None
    notes: list[str]


def find_training(origin: Path, export: Export, config: ActConfig) -> Training:
    """The data set is `--dataset`, or the one that train_config.json names, if it is here."""
    path = export.beside(origin, "train_config.json")
    training = parse(TrainConfig, read_json(path), path) if path else TrainConfig()
    if (given := export.overrides.take("dataset")) is not None:
        folder = data_set_folder(given.parent if given.name == "meta" else given)
        if folder is None:
            raise InputError(f"has no {INFO}; give the data set's folder", file=given)
        return Training(training, DataSet(folder, config, training), [])
    for folder in _places(training.dataset, origin):
        if os.access(folder / INFO, os.R_OK):  # another host's path may be closed to us
            note = f"it was trained on {folder}, as train_config.json says"
            return Training(training, DataSet(folder, config, training), [note])
    name = training.dataset.repo_id
    return Training(training, None, [f"its data set, {name}, is not on this host"] if name else [])


def _places(source: _Source, origin: Path) -> list[Path]:
    """Where LeRobot would look. A relative root is from where training ran, above its output."""
    above = origin.resolve().parents[: SEARCH_DEPTH + 2]
    places = [folder / source.root for folder in above] if source.root else []
    if source.repo_id and isinstance(source.repo_id, str):
        cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
        hub = Path(os.environ.get("HF_HOME", cache / "huggingface"))
        home = Path(os.environ.get("HF_LEROBOT_HOME", hub / "lerobot")).expanduser()
        snapshots = home / "hub" / f"datasets--{source.repo_id.replace('/', '--')}" / "snapshots"
        revisions = sorted(snapshots.glob("*"))
        places += [home / source.repo_id, *(revisions if len(revisions) == 1 else ())]
    return places
