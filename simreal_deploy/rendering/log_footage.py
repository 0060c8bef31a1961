"""The frames of a log."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.recording.segments import split_at_gaps
from simreal_deploy.rendering.caption import status
from simreal_deploy.rendering.footage import Footage, Frame
from simreal_deploy.rendering.scenery import scenery
from simreal_deploy.rendering.video_file import RATE
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.modes import Mode

MAX_LENGTH = 1200.0  # s of video, which take most of an hour to draw without a GPU


def unbroken(log: Log) -> list[slice]:
    return split_at_gaps(log.time, labels=log.columns.get("segment"))


def between(log: Log, start: float | None, end: float | None) -> Log:
    """The rows between two times, which count from the first row."""
    time = log.time - log.time[0]
    kept = (time >= (-math.inf if start is None else start)) & (
        time <= (math.inf if end is None else end)
    )
    if not kept.any():
        problem = f"has nothing between --start and --end; give times from 0 to {time.max():.2f} s"
        raise InputError(problem, file=log.path)
    return log.rows(np.flatnonzero(kept))


def frame_rows(log: Log, speed: float) -> Indices:
    """The row in force at each frame. Gaps take no time, and the last row is always shown."""
    parts = unbroken(log)
    length = sum(float(np.ptp(log.time[part])) for part in parts) / speed
    if length > MAX_LENGTH:
        problem = (
            f"would make a video of {length:.0f} s, and {MAX_LENGTH:.0f} is the most; "
            "choose a part with --start and --end, or raise --speed"
        )
        raise InputError(problem, file=log.path)
    rows = []
    step = speed / RATE
    for part in parts:
        time = log.time[part] - log.time[part.start]
        moments = step * np.arange(math.ceil(time[-1] / step - 1e-6) + 1)
        rows.append(part.start + np.searchsorted(time, moments + 1e-6, "right") - 1)
    return np.concatenate(rows)


def log_footage(
    robot: Robot,
    log: Log,
    rows: Indices,
    qpos: Floats,
    *,
    origin: float,
    remarks: Sequence[str],
    ghost: Floats | None = None,
) -> Footage:
    """`qpos`, `remarks` and `ghost` have an entry for each of `rows`. NaN is no ghost."""
    modes = log.columns.get("mode", np.full(len(log), ""))
    commands = log.columns.get("command", np.zeros((len(log), 0)))
    frames = []
    for at, row in enumerate(rows):
        text = status(log.time[row] - origin, str(modes[row]), (), commands[row])
        second = None if ghost is None or np.isnan(ghost[at]).any() else ghost[at]
        faulted = modes[row] == Mode.FAULT.value
        frames.append(Frame(qpos[at], text, remarks[at], alert=faulted, ghost=second))
    return Footage(robot, scenery(robot), frames)
