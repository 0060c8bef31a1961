"""Open-loop replays of the validation clips, without the correction and with it."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Score
from simreal_deploy.sysid.core.parameters import Space

SCORED = {
    "joint_pos": ("joint position RMSE", "mrad"),
    "base_ang_vel": ("angular velocity RMSE", "mrad/s"),
}
SHOWN = 6  # clips in a plot, and joints

Errors = dict[str, Floats]
"""By signal, (clips, samples, size): NaN if the log lacks it, infinite if a replay diverged."""


def replay_errors(work: FitContext, space: Space, clips: SegmentBatch) -> Errors:
    signals = ["joint_pos"] if clips.base is None else list(SCORED)
    found = work.play(space, np.zeros((1, 0)), clips, signals)
    return {
        name: np.where(np.isnan(rows[0]), np.inf, rows[0]) - clips.measured[name]
        for name, rows in found.items()
    }


def rms(errors: Floats) -> float:
    """A clip's first sample is where its replay starts, so it does not count."""
    return float(np.sqrt(np.nanmean(np.square(errors[:, 1:]))))


def scores(before: Errors, after: Errors) -> list[Score]:
    return [
        Score(*SCORED[name], 1e3 * rms(before[name]), 1e3 * rms(after[name])) for name in before
    ]


def comparisons(
    robot: Robot, clips: SegmentBatch, before: Errors, after: Errors
) -> list[Comparison]:
    """The joints that were furthest off, over clips from all parts of the logs."""
    shown = slice(None, None, -(-len(clips) // SHOWN))
    measured = clips.measured["joint_pos"][shown]
    curves = measured, *(measured + errors["joint_pos"][shown] for errors in (before, after))
    sizes = np.nansum(np.square(before["joint_pos"]), axis=(0, 1))
    time = clips.period * clips.stride * np.arange(measured[..., 0].size, dtype=float)
    return [
        Comparison(
            f"{robot.joint_names[at]}, clips end to end",
            "m" if robot.slides[at] else "rad",
            time,
            *(np.where(np.isinf(each), np.nan, each)[..., at].ravel() for each in curves),
        )
        for at in np.argsort(-sizes, kind="stable")[:SHOWN]
        if sizes[at]
    ]
