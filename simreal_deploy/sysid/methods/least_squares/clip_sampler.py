"""Samples clips of one length from the logs, for training, for validation, or from both."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.recording.segment_batch import SegmentBatch, bin_centres
from simreal_deploy.recording.segments import Segment, segment_dataset
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.replayer import tick_period

TARGET_CLIPS = 24  # the jackknife needs many, as it measures how they disagree
MIN_DURATION = 0.4  # s: an error in the initial state has to decay well within a clip
SAMPLE_PERIOD = 0.01  # s: closer samples add no information


class ClipSampler:
    """Each method gives at most `limit` clips, spread over slow and fast motion."""

    def __init__(
        self,
        robot: Robot,
        segments: Sequence[Segment],
        max_delay: float,
        seed: int,
        max_duration: float,
    ) -> None:
        self._segments = segments
        self._max_delay = max_delay
        self._period = tick_period(robot)
        self._total = sum(segment.duration for segment in segments)
        wanted = np.clip(self._total / TARGET_CLIPS, MIN_DURATION, max_duration)
        self._dataset = segment_dataset(segments, float(wanted), seed=seed)
        self._parts = [*self._dataset.training, *self._dataset.validation]
        durations = np.array([part.duration for part in self._parts])
        weights = np.ceil(durations / MIN_DURATION).astype(int)
        self._duration = float(np.median(np.repeat(durations, weights)))
        sample_period = max(SAMPLE_PERIOD, min(segment.period for segment in segments))
        self._stride = max(1, round(sample_period / self._period))

    def __len__(self) -> int:
        return len(self._parts)

    def training(self, limit: int) -> SegmentBatch:
        return self._cut(self._dataset.training, limit)

    def validation(self, limit: int) -> SegmentBatch:
        return self._cut(self._dataset.validation, limit)

    def all(self, limit: int) -> SegmentBatch:
        return self._cut(self._parts, limit)

    def summary(self, training: SegmentBatch, validation: SegmentBatch) -> str:
        return (
            f"of {self._total:.3g} s of logs, {logged_seconds(training):.3g} s were fitted and "
            f"{logged_seconds(validation):.3g} s held out, in clips of {self._duration:.2g} s"
        )

    def _cut(self, parts: Sequence[Segment], limit: int) -> SegmentBatch:
        if len(parts) > limit:  # stratified by travel, so that both rest and fast motion are there
            travel = [np.nansum(np.abs(np.diff(p.measured["joint_pos"], axis=0))) for p in parts]
            ranks = bin_centres(len(parts), limit)
            parts = [parts[at] for at in np.sort(np.argsort(travel, kind="stable")[ranks])]
        # The whole segments have the delayed commands from before each part's start.
        starts = [(self._source_of(part), float(part.time[0])) for part in parts]
        clips = SegmentBatch.cut(
            self._segments, starts, self._duration, self._period, self._max_delay, self._stride
        )
        # A clip that outlasts its part would leak between training and validation data.
        times = self._period * self._stride * np.arange(clips.ticks // self._stride + 1)
        beyond = times > np.array([[part.duration + 1e-6] for part in parts])
        for values in clips.measured.values():
            values[beyond] = np.nan
        return clips

    def _source_of(self, part: Segment) -> int:
        """The index of the segment of which this part is a view."""
        return next(
            index
            for index, segment in enumerate(self._segments)
            if np.may_share_memory(segment.commands, part.commands)
        )


def logged_seconds(clips: SegmentBatch) -> float:
    """The total time over which the clips have joint positions."""
    logged = np.isfinite(clips.measured["joint_pos"][:, 1:]).any(axis=2)
    return float(logged.sum() * clips.stride * clips.period)
