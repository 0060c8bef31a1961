"""A batch of clips: segments of equal length, resampled to the simulator's ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.command import KP

VALIDATION_ONE_IN = 5  # a fit to clips holds out one in so many


@dataclass(frozen=True)
class SegmentBatch:
    """Each array has a row for each clip. Sample 0 is the state from which a clip starts."""

    period: float
    """s of a tick."""
    stride: int
    """Ticks between samples."""
    lead: int
    """Ticks of commands from before the start, which a delayed replay needs."""
    commands: Floats
    """(clips, lead + ticks, 5, joints): the mean command over each tick."""
    measured: dict[str, Floats]
    """(clips, samples, size) by signal. NaN where the log lacks a value, or has ended."""
    origins: Floats
    """(clips, 2): the index of the segment that a clip was cut from, and its start time in s."""
    base: Floats | None = None
    """(clips, 13) a floating base's initial qpos, then its qvel. Unset: the robot hangs."""
    gainless: bool = False
    """The segments command torque alone."""

    @classmethod
    def cut(
        cls,
        segments: Sequence[Segment],
        starts: Sequence[tuple[int, float]],
        duration: float,
        period: float,
        max_delay: float = 0.0,
        stride: int | None = None,
    ) -> "SegmentBatch":
        """A clip of `duration` s at each of `starts`, which are (segment index, time in s).

        By default, `stride` gives the sample period that is nearest to the logs' own.
        """
        stride = stride or max(1, round(min(segment.period for segment in segments) / period))
        samples = math.ceil(duration / (stride * period) - 1e-6)
        lead = int(max_delay / period) + 2
        edges = period * np.arange(-lead, samples * stride + 1)
        times = stride * period * np.arange(samples + 1)
        sources = [(segments[index], start) for index, start in starts]
        signals = set.intersection(*(set(segment.measured) for segment, _ in sources))
        commands = [_mean_commands(segment, start + edges) for segment, start in sources]
        measured = {
            name: np.array([_interpolate(each, name, start + times) for each, start in sources])
            for name in sorted(signals)
        }
        if "joint_vel" not in measured:
            measured["joint_vel"] = np.full_like(measured["joint_pos"], np.nan)
        for speeds, (segment, start) in zip(measured["joint_vel"][:, 0], sources, strict=True):
            np.copyto(speeds, _central_difference(segment, start), where=np.isnan(speeds))
        origins = np.array(starts, float)
        gainless = not any(segment.commands[:, KP:].any() for segment in segments)
        return cls(period, stride, lead, np.array(commands), measured, origins, None, gainless)

    def __len__(self) -> int:
        return len(self.commands)

    @property
    def ticks(self) -> int:
        """The length of a clip."""
        return int(self.commands.shape[1]) - self.lead

    def take(self, which: Indices | slice) -> "SegmentBatch":
        return replace(
            self,
            commands=self.commands[which],
            measured={name: values[which] for name, values in self.measured.items()},
            origins=self.origins[which],
            base=None if self.base is None else self.base[which],
        )


def tiling(segments: Sequence[Segment], duration: float) -> list[tuple[int, float]]:
    """The starts, each at a sample, of clips that cover the segments with little overlap."""
    starts = []
    for index, segment in enumerate(segments):
        count = max(1, round(segment.duration / duration))
        wanted = segment.time[0] + np.linspace(0.0, max(segment.duration - duration, 0.0), count)
        rows = np.searchsorted(segment.time, wanted - 1e-9)
        starts += [(index, float(segment.time[row])) for row in rows]
    return starts


def evenly_spaced(count: int, limit: int) -> Indices:
    """At most `limit` of `count` indices, from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)


def bin_centres(count: int, limit: int) -> Indices:
    """At most `limit` of `count` indices: the middle one of each of so many equal bins."""
    bins = min(count, limit)
    return ((np.arange(bins) + 0.5) * count / bins).astype(np.intp)


def _mean_commands(segment: Segment, edges: Floats) -> Floats:
    """(edges - 1, 5, joints) the mean of the zero-order-held command between each two edges.

    The first command also holds before the segment, and the last one after it.
    """
    first, last = np.searchsorted(segment.time, edges[[0, -1]], "right")
    rows = slice(max(first - 1, 0), max(last, 1))
    time = segment.time[rows]
    held = segment.commands[rows]
    area = np.zeros_like(held)
    np.cumsum(held[:-1] * np.diff(time)[:, None, None], axis=0, out=area[1:])
    at = np.maximum(np.searchsorted(time, edges, "right") - 1, 0)
    integral = area[at] + held[at] * (edges - time[at])[:, None, None]
    return np.asarray(np.diff(integral, axis=0) / np.diff(edges)[:, None, None])


def _interpolate(segment: Segment, signal: str, times: Floats) -> Floats:
    """(times, size) by linear interpolation; NaN after the segment's end."""
    time = segment.time
    values = segment.measured[signal]
    after = np.clip(np.searchsorted(time, times), 1, max(len(time) - 1, 1))
    after = np.minimum(after, len(time) - 1)
    before = np.maximum(after - 1, 0)
    interval = np.maximum(time[after] - time[before], 1e-12)
    fraction = np.clip((times - time[before]) / interval, 0.0, 1.0)[:, None]
    old, new = values[before], values[after]
    if signal == "base_quat":  # q and -q are the same rotation
        new = new * np.sign((old * new).sum(axis=1, keepdims=True))
    rows = old + fraction * (new - old)
    rows[times > time[-1] + 1e-6] = np.nan
    return np.asarray(rows)


def _central_difference(segment: Segment, time: float) -> Floats:
    """(joints,) speeds, from the positions on either side of `time`."""
    at = int(np.searchsorted(segment.time, time))
    first, last = max(at - 1, 0), min(at + 1, len(segment) - 1)
    pos = segment.measured["joint_pos"]
    interval = max(segment.time[last] - segment.time[first], 1e-9)
    return np.asarray((pos[last] - pos[first]) / interval)
