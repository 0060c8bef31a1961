"""A log as one table, whichever kind of file it came from."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.text_file import readable
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.bag_files import METADATA, SUFFIXES
from simreal_deploy.recording.reading.bag_log import stream_bag
from simreal_deploy.recording.reading.csv_log import CSV_SUFFIXES, stream_csv
from simreal_deploy.recording.reading.csv_topics import CsvTopics, topic_files
from simreal_deploy.recording.reading.lerobot_log import data_set_folder, stream_lerobot
from simreal_deploy.recording.reading.npz_log import stream_npz
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.safety.modes import Mode

__all__ = ["Log", "LogOptions", "is_bag", "read_log", "stream_log"]

MAX_UNKNOWN_MODES = 3  # that get a note each


def is_bag(path: Path) -> bool:
    """Whether a log is to be opened as a `Bag`."""
    if not path.is_dir():
        return path.is_file() and path.name.endswith(SUFFIXES)
    with readable(path):
        if any(each.name.endswith(SUFFIXES) for each in path.iterdir()):
            return True
    return not data_set_folder(path) and not topic_files(path)


def stream_log(
    path: str | Path, options: LogOptions | None = None, progress: Progress | None = None
) -> Iterator[Log]:
    """Pieces in order, none empty. A column joins them once its topic has begun.

    All share one list of `assumptions`, which is complete after the last.
    """
    path = Path(path)
    options = options or LogOptions()
    path = path.parent if path.name == METADATA else path
    with located(path):
        if not path.exists():
            raise InputError("does not exist; check the path")
        if is_bag(path):
            yield from stream_bag(Bag.open(path, options.namespace), options, progress)
        elif files := topic_files(path):
            yield from stream_bag(CsvTopics(path, files, options), options, progress)
        elif folder := data_set_folder(path):
            unused = replace(options, lerobot_units=None, lerobot_episodes=(), joint_order=())
            yield from _checked(stream_lerobot(path, folder, options, progress), unused)
        elif path.suffix.lower() == ".npz":
            yield from _checked(stream_npz(path, progress), options)
        elif path.suffix.lower() in CSV_SUFFIXES:
            yield from _checked(stream_csv(path, progress), options)
        elif path.suffix.lower() == ".bag":
            raise InputError("is a ROS 1 bag; convert it with rosbags-convert")
        elif path.suffix.lower() == ".parquet":
            problem = "has no meta/info.json above it to name its joints"
            raise InputError(f"{problem}; give the whole of a LeRobot data set")
        else:
            remedy = "give a bag, a .csv or .npz file, or a LeRobot data set"
            raise InputError(f"is no kind of log; {remedy}")


def _checked(pieces: Iterator[Log], options: LogOptions) -> Iterator[Log]:
    """Checks for the mistakes that a hand-made file can have."""
    before: tuple[float, int] | None = None
    for log in pieces:
        time = log.time
        notes = log.assumptions
        segment = log.columns.get("segment", np.zeros(len(log), int))
        last_time, last_segment = before or (-np.inf, segment[0])
        steps = np.diff(time, prepend=last_time)
        within = np.diff(segment, prepend=last_segment) == 0
        if (wrong := np.flatnonzero(within & (steps <= 0))).size:
            at = wrong[0]
            problem = f"{time[at]:.12g} follows {time[at - 1] if at else last_time:.12g}"
            remedy = "sort the rows, drop repeats, or number each run in `segment`"
            raise InputError(f"{problem}; {remedy}", field="time")
        if before is None:
            if within[1:].any() and (step := np.median(steps[1:][within[1:]])) >= 1:
                problem = f"has {step:g} between samples; give it in seconds"
                raise InputError(f"{problem}, or in a CSV file as `time [ms]`", field="time")
            if replace(options, robot=None) != LogOptions():
                notes.append("the options for other kinds of log have no effect on this one")
        before = time[-1], segment[-1]
        if "mode" in log.columns:
            log = replace(log, columns=log.columns | {"mode": _spelt(log.columns["mode"])})
        notes += [note for note in _warnings(log) if note not in notes]
        yield log


def _spelt(modes: NDArray[np.str_]) -> NDArray[np.str_]:
    """With each of our own modes in lower case."""
    lower = np.char.lower(np.asarray(modes, str))
    return np.where(np.isin(lower, [mode.value for mode in Mode]), lower, modes)


def _warnings(log: Log) -> Iterator[str]:
    for name, values in log.columns.items():
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            yield f"{name} is not known, or not finite, in some samples"
    if np.abs(log.columns["joint_pos"]).max() > 2 * np.pi:
        yield "joint_pos is in rad, though it passes a full turn"
    quat = log.columns.get("base_quat")
    if quat is not None and (np.abs(np.linalg.norm(quat, axis=1) - 1) > 0.05).any():
        yield "base_quat is w x y z, though it is not always of length 1"
    if "mode" in log.columns:
        known = [mode.value for mode in Mode]
        others = sorted(set(log.columns["mode"].tolist()) - {"", *known})
        for name in others[:MAX_UNKNOWN_MODES]:
            yield f"the mode {name[:30]!r} does not count as running; the modes are {listed(known)}"


def read_log(
    path: str | Path, options: LogOptions | None = None, progress: Progress | None = None
) -> Log:
    return Log.join(list(stream_log(path, options, progress)))
