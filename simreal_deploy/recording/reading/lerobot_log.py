"""A LeRobot data set as a log: `observation.state` is the position, and `action` the target.

Version 2 has a Parquet file for each episode and version 3 several episodes in each. Both keep
them under data/, with the same columns, and describe those in meta/info.json.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import InputError, listed, located, one_line
from simreal_deploy.common.names import repeated
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.text_file import read_text, readable
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.table import Columns, Log

INFO = "meta/info.json"
STATE = "observation.state"
ACTION = "action"
EPISODE = "episode_index"
TIME = "timestamp"
PAUSE = 1.0  # s that the log's time skips between episodes
ROWS = 20_000


def data_set_folder(path: Path) -> Path | None:
    """Of the data set that this path is, or is the info.json or a Parquet file of."""
    folders = [path] if path.is_dir() else []
    if path.suffix.lower() == ".parquet" or path.name == Path(INFO).name:
        folders = list(path.absolute().parents)[:3]
    return next((folder for folder in folders if (folder / INFO).is_file()), None)


def stream_lerobot(
    path: Path, folder: Path, options: LogOptions, progress: Progress | None
) -> Iterator[Log]:
    # Only here are the serial drivers' tables needed.
    from simreal_deploy.recording.reading.lerobot_units import LerobotUnits, unit_of

    notes: list[str] = []
    info = read_info(folder / INFO)
    with located(folder / INFO):
        names = feature_names(info, STATE, options.joint_order)
        acts = ACTION in info["features"]
        actions = feature_names(info, ACTION, options.joint_order) if acts else []
    joints = _positions(names, notes)
    targets = _positions(actions, notes)
    if lacking := [name for name in joints if name not in targets]:
        notes.append(
            f"`action` has no position of {listed(lacking)}, only {listed(actions) or 'none'}"
        )
    widths = {STATE: len(names)} | ({ACTION: len(actions)} if actions else {})
    one_file = path.suffix.lower() == ".parquet"
    files = [path] if one_file else data_files(folder)
    if not files:
        raise InputError("has no data/chunk-*/*.parquet; download the data set's data folder too")
    with readable(folder):
        stored = sum(file.stat().st_size for file in files)
    limit = UnpackLimit(stored, "if it is right, name one of its files")
    for file in files:
        limit.spend(_unpacked_size(file, [*widths, EPISODE, TIME]))
    largest = np.zeros(len(joints))
    present: set[int] = set()
    count = 0
    for rows in _batches(files, {STATE: len(names)}):
        largest = np.maximum(largest, np.abs(rows[STATE][:, list(joints.values())]).max(axis=0))
        present.update(np.unique(rows[EPISODE]).tolist())
        count += len(rows[EPISODE])
    _require_episodes(present, options)
    if not one_file and isinstance(total := info.get("total_frames"), int) and count < total:
        notes.append(f"has {count} frames, though {INFO} counts {total}")
    unit = unit_of(list(joints), largest, options.lerobot_units, notes)
    units = LerobotUnits(list(joints), unit, options.robot, notes)
    if not (known := np.isfinite(units.scale)).any():
        raise InputError(f"has no joint whose position can be converted ({'; '.join(notes)})")
    notes.append(
        f"time is LeRobot's nominal one; each episode is a segment, {PAUSE:g} s after the last"
    )
    clock = _Clock()
    done = 0
    for rows in _batches(files, widths):
        done += len(rows[EPISODE])
        if progress:
            progress(done / count)
        if options.lerobot_episodes:
            episodes = rows[EPISODE]
            chosen = [(episodes >= r.start) & (episodes < r.stop) for r in options.lerobot_episodes]
            rows = {key: values[np.any(chosen, axis=0)] for key, values in rows.items()}
        if not len(rows[EPISODE]):
            continue
        values = {"joint_pos": rows[STATE][:, list(joints.values())]}
        if len(lacking) < len(joints):
            commanded = rows[ACTION][:, [targets.get(name, 0) for name in joints]]
            values["target_pos"] = np.where([name in targets for name in joints], commanded, np.nan)
        columns = {key: (units.offset + units.scale * v)[:, known] for key, v in values.items()}
        yield Log(
            path=path,
            time=clock.times(rows[EPISODE], rows[TIME]),
            joint_names=[name for name, kept in zip(joints, known, strict=True) if kept],
            columns=columns | {"segment": rows[EPISODE]},
            assumptions=notes,
        )


def data_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/*/*.parquet"))


def episode_starts(files: list[Path], key: str, width: int) -> dict[int, NDArray[Any]]:
    """By episode, this vector in its first frame."""
    with readable(files[0].parent):
        limit = UnpackLimit(sum(file.stat().st_size for file in files), "download it again")
    starts: dict[int, NDArray[Any]] = {}
    for file in files:
        limit.spend(_unpacked_size(file, [key, EPISODE, TIME]))
        for rows in _batches([file], {key: width}):
            for episode, row in zip(*np.unique(rows[EPISODE], return_index=True), strict=True):
                starts.setdefault(int(episode), rows[key][row].copy())
    return starts


class _Clock:
    """Puts the episodes, which each start at 0, one after another."""

    def __init__(self) -> None:
        self._episode: int | None = None
        self._offset = 0.0
        self._last = -PAUSE

    def times(self, episodes: NDArray[Any], stamps: NDArray[Any]) -> NDArray[Any]:
        times = stamps.copy()
        for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(episodes)) + 1):
            if episodes[rows[0]] != self._episode:
                self._episode = episodes[rows[0]]
                self._offset = self._last + PAUSE - stamps[rows[0]]
            times[rows] += self._offset
            self._last = times[rows[-1]]
        return times


def read_info(path: Path) -> dict[str, Any]:
    try:
        info = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON ({error}); download it again", file=path) from None
    if not isinstance(info, dict) or not isinstance(info.get("features"), dict):
        problem = "has no `features`; convert the data set to LeRobot's version 2 or 3"
        raise InputError(problem, file=path)
    return info


def feature_names(info: dict[str, Any], key: str, otherwise: Sequence[str]) -> list[str]:
    """LeRobot gives them as a list, as lists in a mapping, or as a mapping to indices."""
    field = f"features.{key}"
    if not isinstance(feature := info["features"].get(key), dict):
        problem = f"is missing among {listed(info['features'])}; give a data set of joint positions"
        raise InputError(problem, field=field)
    shape = feature.get("shape")
    if not (isinstance(shape, list) and len(shape) == 1 and isinstance(shape[0], int)):
        raise InputError(f"has the shape {shape}; it must be one value a joint", field=field)
    names = feature.get("names")
    if isinstance(names, dict):
        indexed = all(isinstance(each, int) for each in names.values())
        names = sorted(names, key=names.__getitem__) if indexed else list(names.values())
    parts = names if isinstance(names, list) else []
    names = [name for part in parts for name in (part if isinstance(part, list) else [part])]
    if len(names) != shape[0] or not all(isinstance(name, str) for name in names):
        names = list(otherwise)
    if not names or len(names) != shape[0]:
        problem = f"has {shape[0]} values without names; list them with --joint-order A,B,..."
        raise InputError(problem, field=field)
    if twice := repeated(name.removesuffix(".pos") for name in names):
        raise InputError(f"names {twice!r} twice; fix it", field=field)
    return names


def _positions(names: list[str], notes: list[str]) -> dict[str, int]:
    """The place of each joint's position. Where names end in `.pos`, no other is one."""
    marked = any(name.endswith(".pos") for name in names)
    others = [name for name in names if marked and not name.endswith(".pos")]
    if others and (note := f"ignored, as they are no positions: {listed(others)}") not in notes:
        notes.append(note)
    return {name.removesuffix(".pos"): at for at, name in enumerate(names) if name not in others}


def _require_episodes(present: set[int], options: LogOptions) -> None:
    if not present:
        raise InputError("has no frames; record some")
    for wanted in options.lerobot_episodes:
        if (absent := next((each for each in wanted if each not in present), None)) is not None:
            problem = f"there is no episode {absent}; choose from {min(present)} to {max(present)}"
            raise InputError(problem, field="--lerobot-episodes")


def _unpacked_size(path: Path, keys: list[str]) -> int:
    """Of these columns, in bytes."""
    with _parquet(path) as file:
        groups = [file.metadata.row_group(at) for at in range(file.metadata.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        own = [each for each in chunks if each.path_in_schema.partition(".list.")[0] in keys]
        return sum(max(8 * each.num_values, each.total_uncompressed_size) for each in own)


def _batches(files: list[Path], widths: dict[str, int]) -> Iterator[Columns]:
    """The episode, the time, and these vectors."""
    keys = [EPISODE, TIME, *widths]
    for path in files:
        with _parquet(path) as file:
            if missing := [key for key in keys if key not in file.schema_arrow.names]:
                raise InputError("is missing; give a file under data/", field=missing[0])
            for batch in file.iter_batches(ROWS, columns=keys, use_threads=False):
                rows = {key: _numbers(batch[key], key, widths.get(key, 1)) for key in keys}
                for key in (EPISODE, TIME, STATE):
                    if key in rows and not np.isfinite(rows[key]).all():
                        raise InputError("is not finite in some frame; fix it", field=key)
                yield rows | {EPISODE: rows[EPISODE][:, 0].astype(int), TIME: rows[TIME][:, 0]}


def _numbers(column: Any, key: str, width: int) -> NDArray[Any]:
    """(rows, width). LeRobot stores a vector of one value as a plain number."""
    nested = hasattr(column, "value_lengths")
    lengths = column.value_lengths().to_numpy(zero_copy_only=False) if nested else np.ones(1)
    values = (column.flatten() if nested else column).to_numpy(zero_copy_only=False)
    if (lengths != width).any() or values.dtype.kind not in "fiu":
        raise InputError(f"must have {width} numbers in each frame, as {INFO} says", field=key)
    return np.asarray(values, float).reshape(-1, width)


@contextlib.contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError("needs pyarrow; pip install 'simreal_deploy[lerobot]'") from None
    try:
        with located(path), path.open("rb") as file:
            yield pyarrow.parquet.ParquetFile(file)
    except (pyarrow.ArrowException, OSError) as error:
        problem = f"is no whole Parquet file ({one_line(error)[:120]})"
        raise InputError(
            f"{problem}; download it again, or run `git lfs pull`", file=path
        ) from None
