"""Logs as segments of load and temperature, in time bins of half a second or more."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segments import (
    Dataset,
    Holdout,
    Segment,
    split_at_gaps,
    train_validation_split,
)
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.trend import JUMP
from simreal_deploy.sysid.core.replayable import replayable_segments

BIN_WIDTH = 0.5  # s
MAX_BINS = 2000  # a longer segment gets wider bins
MIN_BINS = 8
MAX_GAP = 10.0  # s: a motor's heat outlasts a gap up to this long
OUTLIER_WINDOW = 11  # bins, against whose median a reading is an outlier
VALIDATION_ONE_IN = 4


def binned_segment(width: float, torque: Floats, temperature: Floats) -> Segment:
    """A segment with one sample a bin of `width` s, and time from its own start.

    `torque` is (bins, joints) N m, each bin's RMS. `temperature` is (bins, joints) C, each bin's
    median, or NaN without a reading.
    """
    measured = {
        "joint_torque": torque,
        "joint_temperature": temperature,
        "bin_width": np.full((len(torque), 1), width),
    }
    return Segment.of_signals(Path(), width * np.arange(len(torque), dtype=float), measured)


def bin_width(segment: Segment) -> float:
    """s. Differences of `time` would give it only to rounding."""
    return float(segment.measured["bin_width"][0, 0])


def temperatures(segments: Sequence[Segment]) -> Floats:
    """(bins, joints) C, of these segments end to end."""
    return np.concatenate([segment.measured["joint_temperature"] for segment in segments])


def of_joints(segment: Segment, joints: Sequence[int]) -> Segment:
    chosen = {
        name: segment.measured[name][:, joints] for name in ("joint_torque", "joint_temperature")
    }
    return replace(segment, measured=segment.measured | chosen)


def binned_segments(logs: Sequence[Log], robot: Robot, say: Callable[[str], None]) -> list[Segment]:
    segments = [segment for log in logs for segment in _segments_of_log(log, robot, say)]
    if max(map(len, segments), default=0) < MIN_BINS:
        problem = "is too short for a motor to warm; record some minutes under load"
        raise InputError(problem, file=logs[0].path)
    return segments


def forecast_dataset(segments: Sequence[Segment]) -> Dataset[list[Segment]]:
    """Hold out the end of each segment, since the guard uses the model to predict ahead."""
    dataset: Dataset[list[Segment]] = Dataset([], [])
    for segment in segments:
        cut = len(train_validation_split(len(segment), VALIDATION_ONE_IN, Holdout.LAST).training)
        dataset.training.append(segment.part(0, cut))
        dataset.validation.append(segment.part(cut, len(segment)))
    return dataset


def _segments_of_log(log: Log, robot: Robot, say: Callable[[str], None]) -> Iterator[Segment]:
    if "joint_temperature" not in log.columns:
        log.require("joint_temperature")
    own = log.for_robot(robot)
    for note in own.assumptions:
        say(note)
    joints = [robot.index(name) for name in own.joint_names]
    torque = np.full((len(log), len(robot.joint_names)), np.nan)
    temperature = torque.copy()
    temperature[:, joints] = _readings(own)
    temperature[:, ~robot.thermal.sensor] = np.nan
    if "joint_torque" in own.columns:
        torque[:, joints] = own.columns["joint_torque"]
    else:
        say("the log has no joint_torque, so torques are the motors' law on its commands")
        _fill_from_commands(torque, log, robot, say)
    for rows in split_at_gaps(log.time, max_gap=MAX_GAP):
        time = log.time[rows]
        if time[-1] - time[0] >= VALIDATION_ONE_IN * BIN_WIDTH:
            segment = _binned(time, torque[rows], temperature[rows], say)
            yield replace(segment, path=log.path)


def _readings(log: Log) -> Floats:
    """(T, joints) C. NaN replaces zeros, and the last reading where it is held with no policy."""
    temperature: Floats = np.array(log.columns["joint_temperature"], dtype=float)
    temperature[(temperature == 0) | np.isinf(temperature)] = np.nan
    if "mode" in log.columns:
        modes = log.columns["mode"]
        for start, end in _spans(modes == "stopping"):
            # The policy leaves at some time within a stop, so the last reading may be held.
            fresh = np.flatnonzero(
                (np.abs(np.diff(temperature[start:end], axis=0)) > 0).any(axis=1)
            )
            temperature[start + (fresh[-1] + 2 if fresh.size else 0) : end] = np.nan
        for start, end in _spans(~np.isin(modes, ("run", "stopping"))):
            # The policy's last tick may be logged just after the change of mode.
            middle = temperature[start + (end - start) // 10 : end - (end - start) // 10]
            if np.array_equal(middle[1:], middle[:-1], equal_nan=True):
                temperature[start:end] = np.nan
    return temperature


def _spans(flags: Flags) -> Indices:
    """(spans, 2) the start and the end of each run of set flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _fill_from_commands(torque: Floats, log: Log, robot: Robot, say: Callable[[str], None]) -> None:
    """Set `torque`, (T, joints), in place to the PD law's, within the model's limits."""
    segments, notes = replayable_segments(log, robot)
    for note in notes:
        say(note)
    for segment in segments:
        state = RobotState.zeros(robot, (len(segment.time),))
        state.joint_pos = segment.measured["joint_pos"]
        state.joint_vel = np.nan_to_num(segment.measured.get("joint_vel", 0.0))
        commanded = MotorCommand(segment.commands.swapaxes(0, 1)).total_torque(state)
        torque[segment.rows] = np.clip(commanded, -robot.model_max_torque, robot.model_max_torque)


def _binned(
    time: Floats, torque: Floats, temperature: Floats, say: Callable[[str], None]
) -> Segment:
    span = float(time[-1] - time[0])
    count = min(round(span / BIN_WIDTH), MAX_BINS)
    cuts = np.searchsorted(time, time[0] + span * np.arange(1, count) / count)
    squares = np.square(np.where(np.isfinite(torque), torque, np.nan))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a bin may be empty
        mean_squares = np.array([np.nanmean(part, axis=0) for part in np.split(squares, cuts)])
        readings = np.array([_median(part) for part in np.split(temperature, cuts)])
        padded = np.pad(readings, ((OUTLIER_WINDOW // 2,) * 2, (0, 0)), constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, OUTLIER_WINDOW, axis=0)
        readings[np.abs(readings - np.nanmedian(windows, axis=-1)) > JUMP] = np.nan
    for joint, known in enumerate(np.isfinite(mean_squares).T):
        if not known.any():
            mean_squares[:, joint] = 0.0
            readings[:, joint] = np.nan
        elif not known.all():
            say(f"in gaps of up to {MAX_GAP:g} s, and where it is not known, the load is as nearby")
            mean_squares[:, joint] = np.interp(
                np.arange(count), np.flatnonzero(known), mean_squares[known, joint]
            )
    return binned_segment(span / count, np.sqrt(mean_squares), readings)


def _median(rows: Floats) -> Floats:
    """Each column's median, ignoring NaN. NumPy's `nanmedian` is many times slower."""
    if not len(rows):
        return np.full(rows.shape[1], np.nan)
    known = np.isfinite(rows).sum(axis=0)
    ordered = np.sort(rows, axis=0)
    return np.asarray(np.take_along_axis(ordered, known[None] // 2, axis=0)[0])
